#include "oracle/diagnosis/recompute.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <utility>

#include "core/fail.hpp"
#include "oracle/diagnosis/patterns.hpp"

namespace npuref::diagnosis {
namespace {

/// An explanation may leave one mismatch in this many, for a second and smaller fault.
constexpr std::int64_t kLeftOverDivisor = 50;

/// Ends a pass as soon as its outcome is known, so that a false mutation costs little.
struct MutationRejected : std::exception {};

struct Trial {
  const Reference* reference = nullptr;
  ReferenceOptions options = {};
  std::span<const CheckedOutput> subjects = {};
  Rounding rounding = Rounding::nearest;
  std::int64_t max_mismatch_count = 0;
  bool requires_near = false;
};

/// The elements that still mismatch, unless they are more than `max_mismatch_count`.
std::optional<std::int64_t> count_remaining_mismatches(const Trial& trial) {
  std::atomic<std::int64_t> count = 0;
  try {
    trial.reference->stream(trial.options, [&](const ReferenceBlock& block) {
      const auto subject = std::ranges::find(trial.subjects, block.output, &CheckedOutput::output);
      if (subject == trial.subjects.end()) return;
      find_mismatches(
          *subject, block, trial.rounding,
          [&](std::span<const MismatchedElement> mismatches) {
            count += std::ssize(mismatches);
            if (count > trial.max_mismatch_count) throw MutationRejected();
          },
          trial.requires_near);
    });
  } catch (const MutationRejected&) {
    return std::nullopt;
  }
  return count.load();
}

std::int64_t count_mismatches(Failures failed) {
  std::int64_t total = 0;
  for (const MismatchStatistics* statistics : failed) total += statistics->contents.mismatch_count;
  return total;
}

const MismatchStatistics& find_largest_failure(Failures failed) {
  return **std::ranges::max_element(
      failed, {}, [](const MismatchStatistics* each) { return each->contents.mismatch_count; });
}

std::string format_outcome(std::int64_t left) {
  return left == 0 ? "every element matches" : fmt::format("all but {} match", left);
}

/// Rounding errors are everywhere, and follow no one factor or offset.
bool looks_like_noise(const MismatchStatistics* statistics) {
  if (statistics->contents.factor.exists() || statistics->contents.offset.exists()) return false;
  return statistics->rows > 1 ? statistics->count_affected_rows() > 1 &&
                                    20 * statistics->count_affected_rows() >= statistics->rows
                              : statistics->contents.mismatch_count > 3;
}

}  // namespace

std::vector<Diagnosis> test_mutations(const DiagnosisRequest& request, Failures failed) {
  if (request.options.got == nullptr) return {};
  std::vector<Diagnosis> causes;
  std::int64_t fewest = count_mismatches(failed) / kLeftOverDivisor;
  for (const Mutation& mutation : request.reference->make_mutations(*request.options.got)) {
    const auto left =
        count_remaining_mismatches({.reference = mutation.reference.get(),
                                    .options = request.options,
                                    .subjects = request.subjects,
                                    .max_mismatch_count = fewest,
                                    // A mutation that merely widens the bounds explains nothing.
                                    .requires_near = true});
    if (!left) continue;
    if (*left < fewest) causes.clear();
    fewest = *left;
    if (std::ranges::count(causes, mutation.cause, &Diagnosis::cause) != 0) continue;
    causes.push_back(make_diagnosis(
        find_largest_failure(failed), mutation.cause,
        fmt::format("{} a kernel that {}", format_outcome(*left), mutation.description)));
  }
  return causes;
}

std::optional<Diagnosis> test_rounding(const DiagnosisRequest& request,
                                       const MismatchStatistics& statistics) {
  constexpr std::array<std::pair<Rounding, std::string_view>, 3> kModes = {
      {{Rounding::toward_zero, "toward zero"}, {Rounding::down, "down"}, {Rounding::up, "up"}}};
  const Contents& contents = statistics.contents;
  if (contents.near < contents.mismatch_count || contents.mismatch_count < 2) return std::nullopt;
  for (const auto& [rounding, name] : kModes) {
    const auto left = count_remaining_mismatches(
        {.reference = request.reference,
         .options = request.options,
         .subjects = {statistics.subject, 1},
         .rounding = rounding,
         .max_mismatch_count = contents.mismatch_count / kLeftOverDivisor});
    if (!left) continue;
    return make_diagnosis(
        statistics, Cause::rounding_mode,
        fmt::format("{} a cast to {} that rounds {}; round to nearest even", format_outcome(*left),
                    to_string(statistics.subject->got.dtype()), name));
  }
  return std::nullopt;
}

std::optional<Diagnosis> test_low_precision(const DiagnosisRequest& request, Failures failed) {
  if (std::ranges::none_of(failed, looks_like_noise)) return std::nullopt;
  for (const DType narrow : {DType::f16, DType::bf16}) {
    if (narrow == request.options.intermediates) continue;
    ReferenceOptions options = request.options;
    options.intermediates = narrow;
    const auto left = count_remaining_mismatches(
        {.reference = request.reference,
         .options = options,
         .subjects = request.subjects,
         .max_mismatch_count = count_mismatches(failed) / kLeftOverDivisor});
    if (!left) continue;
    return make_diagnosis(find_largest_failure(failed), Cause::low_precision,
                          fmt::format("the errors are of the size that {} intermediates give; keep "
                                      "sums and products in f32",
                                      to_string(narrow)));
  }
  return std::nullopt;
}

}  // namespace npuref::diagnosis
