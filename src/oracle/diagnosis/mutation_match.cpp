#include "oracle/diagnosis/mutation_match.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <iterator>
#include <limits>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "operator/rounding.hpp"
#include "oracle/acceptance.hpp"
#include "simd/elements.hpp"

namespace npuref::diagnosis {
namespace {

/// Elements that share a sum's rounding error form a group. Groups are folded into this many slots.
constexpr std::int64_t kSlotCount = 64;

/// A mutation is rejected by a residual above both 1 and this fraction of the formula's.
constexpr double kMaxResidualRatio = 1.0 / 8;
/// A slot is evidence if the formula's residual reaches the first, and the mutation's is at most
/// the second times that.
constexpr double kMinEvidenceResidual = 1.5;
constexpr double kEvidenceRatio = 1.0 / 4;
/// For a group of several elements, a smaller residual is chance and not a better match.
constexpr double kMinResidual = 1.0 / 16;
/// Limits on the product of the evidence's ratios, which estimates the probability that rounding
/// errors match the mutation by coincidence.
constexpr double kMaxConclusiveProduct = 1.0 / 64;
constexpr double kMaxReportedProduct = 1.0 / 16;

struct Slot {
  /// The largest error beyond the output's rounding, in units of the element's typical bound.
  double residual = 0;
  double max_bound = 0;
};
/// For each checked output.
using Residuals = std::vector<std::array<Slot, kSlotCount>>;

struct LimitExceeded : std::exception {};

double compute_residual(const Acceptance& acceptance, double actual, double value, double bound) {
  if (!std::isfinite(actual - value) || !std::isnormal(bound) || actual == 0) {
    return acceptance.admits(actual, value, bound) ? 0 : std::numeric_limits<double>::infinity();
  }
  return (std::abs(actual - value) - acceptance.get_half_ulp(actual)) / bound;
}

/// The residuals against `reference`. Empty as soon as `baseline`, if given, rejects one.
Residuals compute_residuals(const DiagnosisRequest& request, const Reference& reference,
                            const Residuals* baseline = nullptr) {
  Residuals residuals(request.subjects.size());
  std::mutex mutex;
  const auto add_block = [&](const ReferenceBlock& block) {
    const auto output = std::ranges::find(request.subjects, block.output, &CheckedOutput::output);
    if (output == request.subjects.end() || block.bounds == nullptr) return;
    const auto position = output - request.subjects.begin();
    const DType dtype = output->got.dtype();
    const Acceptance acceptance(dtype);
    std::vector<double> actual(block.count);
    read_elements(dtype, output->got.data() + block.first * size_bytes(dtype), actual.data(),
                  block.count);
    for (std::int64_t offset = 0; offset < block.count;) {
      const std::int64_t group = (block.first + offset) / block.group_size;
      const std::int64_t end = std::min((group + 1) * block.group_size - block.first, block.count);
      // A lone f32 value cannot match more closely than its own resolution.
      double residual = kMinResidual;
      if (block.group_size == 1 && std::isnormal(block.bounds[offset])) {
        residual =
            npuref::Rounding().relative * std::abs(block.values[offset]) / block.bounds[offset];
      }
      const std::int64_t slot = group % kSlotCount;
      // A mutation must match by its values, not by having a wider bound than the formula's.
      const double bound_limit = baseline != nullptr ? 2 * (*baseline)[position][slot].max_bound
                                                     : std::numeric_limits<double>::infinity();
      double max_bound = 0;
      for (; offset < end; ++offset) {
        const double bound = std::min(block.bounds[offset], bound_limit);
        max_bound = std::max(max_bound, bound);
        residual = std::max(
            residual, compute_residual(acceptance, actual[offset], block.values[offset], bound));
      }
      if (baseline != nullptr && residual > 1 &&
          (std::isinf(residual) ||
           residual > kMaxResidualRatio * (*baseline)[position][slot].residual)) {
        throw LimitExceeded();
      }
      const std::scoped_lock lock(mutex);
      Slot& total = residuals[position][slot];
      total = {std::max(total.residual, residual), std::max(total.max_bound, max_bound)};
    }
  };
  try {
    reference.stream(request.options, add_block);
  } catch (const LimitExceeded&) {
    return {};
  }
  return residuals;
}

/// Of the output with the strongest evidence: outputs share sums, so they are not independent.
double compute_ratio_product(const Residuals& formula, const Residuals& mutated) {
  double min_product = 1;
  for (std::size_t output = 0; output < mutated.size(); ++output) {
    double product = 1;
    std::set<double> counted;  // Equal residuals come from equal data, which rounds alike.
    for (std::int64_t slot = 0; slot < kSlotCount; ++slot) {
      const double residual = formula[output][slot].residual;
      const double ratio = mutated[output][slot].residual / residual;
      if (residual >= kMinEvidenceResidual && std::isfinite(residual) && ratio <= kEvidenceRatio &&
          counted.insert(residual).second) {
        product *= ratio;
      }
    }
    min_product = std::min(min_product, product);
  }
  return min_product;
}

}  // namespace

std::optional<MutationMatch> match_mutation(const DiagnosisRequest& request,
                                            const Outputs& suspects) {
  DiagnosisRequest sampled = request;
  sampled.options.got = &suspects;
  sampled.options.sum_allowance = SumAllowance::typical;
  sampled.options.allows_sampling = true;
  Residuals formula = compute_residuals(sampled, *request.reference);
  const auto has_evidence = [&] {
    return compute_ratio_product(formula, Residuals(formula.size())) == 0;
  };
  if (!has_evidence()) return std::nullopt;
  // A mutation must be far better than either correct result.
  const std::unique_ptr<Reference> variant = request.reference->make_running_sum_variant();
  if (variant) {
    const Residuals running = compute_residuals(sampled, *variant);
    for (std::size_t output = 0; output < formula.size(); ++output) {
      for (std::int64_t slot = 0; slot < kSlotCount; ++slot) {
        double& residual = formula[output][slot].residual;
        residual = std::min(residual, running[output][slot].residual);
      }
    }
    if (!has_evidence()) return std::nullopt;
  }
  std::vector<Mutation> mutations = request.reference->make_mutations(suspects);
  if (variant) std::ranges::move(variant->make_mutations(suspects), std::back_inserter(mutations));

  std::optional<MutationMatch> best;
  double min_product = kMaxReportedProduct;
  for (const Mutation& mutation : mutations) {
    const Residuals mutated = compute_residuals(sampled, *mutation.reference, &formula);
    const double product =
        compute_ratio_product(formula, mutated) * static_cast<double>(mutation.candidate_count);
    if (product >= min_product) continue;
    min_product = product;
    best = {.cause = mutation.cause,
            .description = mutation.description,
            .is_conclusive = product <= kMaxConclusiveProduct};
  }
  return best;
}

}  // namespace npuref::diagnosis
