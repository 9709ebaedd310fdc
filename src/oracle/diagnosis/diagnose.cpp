#include "oracle/diagnosis/diagnose.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "oracle/diagnosis/error_map.hpp"
#include "oracle/diagnosis/mismatch_statistics.hpp"
#include "oracle/diagnosis/patterns.hpp"
#include "oracle/diagnosis/recompute.hpp"

namespace npuref::diagnosis {
namespace {

void append(std::vector<Diagnosis> more, std::vector<Diagnosis>& causes) {
  std::ranges::move(more, std::back_inserter(causes));
}

Diagnosis make_unknown_diagnosis(const MismatchStatistics& statistics) {
  const bool are_sums = statistics.shared == statistics.contents.mismatch_count &&
                        2 * statistics.shared > statistics.subject->got.elements();
  return make_diagnosis(statistics, Cause::unknown,
                        are_sums
                            ? "no known pattern or mistake accounts for them; cores add to this "
                              "output, so first see that it is cleared before the launch"
                            : "no known pattern or mistake accounts for them");
}

/// A mutation that reproduces the outputs is the only cause. Otherwise each output is read on
/// its own, and only what that leaves open is put down to precision, which would excuse much.
std::vector<Diagnosis> rank_causes(const DiagnosisRequest& request, Failures failed) {
  std::vector<Diagnosis> causes = test_mutations(request, failed);
  if (!causes.empty()) return causes;

  std::vector<const MismatchStatistics*> open;
  for (const MismatchStatistics* statistics : failed) {
    const auto rounding = test_rounding(request, *statistics);
    std::vector<Diagnosis> found = rounding ? std::vector{*rounding} : match_patterns(*statistics);
    if (found.empty()) open.push_back(statistics);
    append(std::move(found), causes);
  }
  if (open.empty()) return causes;

  for (const MismatchStatistics* statistics : failed) {
    if (const auto precision = match_narrow_values(*statistics)) return {*precision};
  }
  const auto is_non_finite = [](const MismatchStatistics* each) {
    return each->contents.non_finite > 0;
  };
  if (std::ranges::none_of(failed, is_non_finite)) {
    if (const auto precision = test_low_precision(request, open)) return {*precision};
  }
  for (const MismatchStatistics* statistics : open) {
    if (is_non_finite(statistics))
      causes.insert(causes.begin(), make_non_finite_diagnosis(*statistics));
  }
  for (const MismatchStatistics* statistics : open) {
    if (!is_non_finite(statistics)) causes.push_back(make_unknown_diagnosis(*statistics));
  }
  return causes;
}

}  // namespace

void diagnose(const DiagnosisRequest& request, Verdict& verdict) {
  std::map<std::size_t, MismatchCollector> collectors;  // By output index.
  std::int64_t longest_row = 1;
  for (const CheckedOutput& subject : request.subjects) {
    longest_row = std::max(longest_row, get_row_length(subject.got.shape()));
  }
  for (const CheckedOutput& subject : request.subjects) {
    const OutputVerdict& output = verdict.output(subject.name);
    if (!output.passed && !output.inconclusive) {
      collectors.try_emplace(subject.output, subject, request.locator, longest_row);
    }
  }
  if (collectors.empty()) return;
  request.reference->stream(request.options, [&](const ReferenceBlock& block) {
    const auto found = collectors.find(block.output);
    if (found != collectors.end()) found->second.add(block);
  });

  std::vector<const MismatchStatistics*> failed;
  std::vector<Diagnosis> within_bounds;
  for (const auto& [output, collector] : collectors) {
    const MismatchStatistics& statistics = collector.get_statistics();
    const CheckedOutput& subject = *statistics.subject;
    if (statistics.contents.mismatch_count == 0) {
      within_bounds.push_back({.output = subject.name,
                               .message = "every element passes the default rule, bound, so the "
                                          "chosen rule may ask more than a correct kernel gives"});
      continue;
    }
    failed.push_back(&statistics);
    ErrorMap& map = std::ranges::find(verdict.outputs, subject.name, &OutputVerdict::name)->map;
    map = statistics.map;
    if (request.locator) draw_boundaries(request.locator, subject.output, map);
  }
  // The largest output has the most to show.
  std::ranges::sort(failed, {}, [](const MismatchStatistics* each) {
    return std::pair(-each->subject->got.elements(), each->subject->output);
  });
  if (!failed.empty()) append(rank_causes(request, failed), verdict.diagnosis);
  append(std::move(within_bounds), verdict.diagnosis);
}

}  // namespace npuref::diagnosis
