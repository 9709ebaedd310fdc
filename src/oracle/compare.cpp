#include <npuref/oracle/compare.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "core/float_environment.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "core/partition.hpp"
#include "oracle/diagnosis/diagnose.hpp"
#include "oracle/progress_meter.hpp"
#include "oracle/rules/selection.hpp"
#include "oracle/rules/tolerance.hpp"
#include "oracle/tensor_comparator.hpp"
#include "simd/elements.hpp"
#include "simd/sum.hpp"

namespace npuref {
namespace {

constexpr std::int64_t kBlockElements = 4096;

/// A complex tensor is compared by its parts, which form one more axis.
TensorView view_as_real(const TensorView& tensor) {
  if (!tensor.present() || tensor.dtype() != DType::c64) return tensor;
  return {tensor.data(), DType::f32, tensor.shape().appended(2)};
}

/// Calls `visit` on each block of a golden, with its values and a scratch array of the same length.
void for_each_block(const TensorView& golden,
                    FunctionRef<void(const ReferenceBlock& block, double* scratch)> visit) {
  const Partition blocks = Partition::by_size(golden.elements(), kBlockElements);
  parallel_for(blocks.chunk_count, capped_product(golden.elements(), 32), [&](std::int64_t index) {
    const Scratch scratch(2 * kBlockElements * sizeof(double));
    auto* values = scratch.data<double>();
    const auto [first, count] = blocks[index];
    ReferenceBlock block{.first = first,
                         .count = count,
                         .bytes = golden.data() + first * size_bytes(golden.dtype())};
    if (is_real_float(golden.dtype())) {
      read_elements(golden.dtype(), block.bytes, values, count);
      block.values = values;
    }
    visit(block, values + kBlockElements);
  });
}

double get_finite_magnitude(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

/// The magnitudes that say nothing about the scale of a golden's other elements.
struct MagnitudeLimits {
  double mask = 256;     ///< Elements that reach this are omitted.
  double outlier = 256;  ///< The others are clamped to this.
};

/// From a sample. A maximum far above every other magnitude is a mask's, even under the default
/// limit; outliers exceed eight times the 90th percentile of the remaining non-zero magnitudes.
MagnitudeLimits estimate_magnitude_limits(const TensorView& golden) {
  constexpr std::int64_t kMaxSampleCount = 256;
  constexpr double kMinMask = 8;
  constexpr double kMinMaskRatio = 64;
  MagnitudeLimits limits;
  const Partition strata = Partition::over_cores(golden.elements(), kMaxSampleCount);
  std::vector<double> magnitudes;
  for (std::int64_t index = 0; index < strata.chunk_count; ++index) {
    // The offset varies, so that the sample does not follow one column.
    const std::int64_t offset = strata[index].begin + index * 7919 % strata[index].count;
    const double magnitude = std::abs(read_element(golden.dtype(), golden.data(), offset));
    if (magnitude < limits.mask) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return limits;
  std::ranges::sort(magnitudes);
  auto end = std::ranges::lower_bound(magnitudes, magnitudes.back());
  if (*end >= kMinMask && end != magnitudes.begin() && *end >= kMinMaskRatio * *(end - 1)) {
    limits.mask = *end;
  } else {
    end = magnitudes.end();
  }
  const auto begin = std::upper_bound(magnitudes.begin(), end, 0.0);
  if (begin != end) limits.outlier = 8 * begin[(end - begin - 1) * 9 / 10];
  return limits;
}

/// The magnitude below which errors count as absolute, since sums that cancel end near zero. It is
/// a mean that masks and outliers cannot raise, and at most 1.
double compute_typical_magnitude(const TensorView& golden) {
  if (golden.elements() == 0) return 0;
  const MagnitudeLimits limits = estimate_magnitude_limits(golden);
  rules::Total total;
  rules::Count count = 0;
  for_each_block(golden, [&](const ReferenceBlock& block, double* magnitudes) {
    std::int64_t block_count = 0;
    for (std::int64_t index = 0; index < block.count; ++index) {
      const double magnitude = std::abs(block.values[index]);
      magnitudes[index] = magnitude < limits.mask ? std::min(magnitude, limits.outlier) : 0;
      block_count += magnitude < limits.mask ? 1 : 0;
    }
    total.add(simd::sum(magnitudes, block.count));
    count += block_count;
  });
  return count == 0 ? 1 : std::min(total.value() / static_cast<double>(count), 1.0);
}

/// The user's golden, with a bound that is assumed and not derived.
class StoredGolden final : public Reference {
 public:
  StoredGolden(const TensorView& golden, DType actual_dtype)
      : golden_(golden), actual_dtype_(actual_dtype) {}

  /// The tolerance of the coarsest of the dtypes and `intermediates`.
  [[nodiscard]] rules::Tolerance get_tolerance(DType intermediates) const {
    double rtol = std::max(rules::figures_for(actual_dtype_).threshold,
                           rules::figures_for(golden_.dtype()).threshold);
    if (intermediates != DType::f32) {
      rtol = std::max(rtol, kNarrowSteps * rules::figures_for(intermediates).threshold);
    }
    if (!typical_magnitude_) typical_magnitude_ = compute_typical_magnitude(golden_);
    return {rtol, rtol * *typical_magnitude_};
  }

  void stream(const ReferenceOptions& options,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    const bool with_bounds = options.with_bounds && is_real_float(golden_.dtype());
    const auto assumed = with_bounds ? get_tolerance(options.intermediates) : rules::Tolerance{};
    for_each_block(golden_, [&](ReferenceBlock block, double* bounds) {
      if (with_bounds) {
        std::transform(block.values, block.values + block.count, bounds, [&](double value) {
          return assumed.get_allowed_error(get_finite_magnitude(value));
        });
        block.bounds = bounds;
      }
      sink(block);
    });
  }

 private:
  /// A threshold allows for one step in its type; a kernel that works in it takes several.
  static constexpr double kNarrowSteps = 4;

  TensorView golden_;
  DType actual_dtype_;
  mutable std::optional<double> typical_magnitude_;
};

Verdict compare_conformed(const TensorView& got, const TensorView& golden,
                          const TensorView& baseline, bool is_complex,
                          const CompareOptions& options) {
  const RuleOptions rule_options = rules::resolved(options.rules, baseline.present());
  TensorComparator comparator({.name = "got",
                               .got = got,
                               .golden_dtype = golden.dtype(),
                               .baseline = baseline,
                               .is_complex = is_complex},
                              rule_options);
  const StoredGolden reference(golden, got.dtype());
  const bool with_bounds = std::ranges::count(rules::applied(rule_options), Rule::bound) != 0;

  ProgressMeter meter(options.progress, golden.elements());
  reference.stream({.with_bounds = with_bounds}, [&](const ReferenceBlock& block) {
    comparator.add(block);
    meter.advance(block.first, block.count);
  });
  meter.finish();

  Verdict verdict;
  comparator.report(verdict);
  for (RuleVerdict& rule : verdict.outputs.front().rules) {
    if (rule.rule != Rule::bound || rule.figures.empty()) continue;
    const rules::Tolerance assumed = reference.get_tolerance(DType::f32);
    rule.figures.insert(rule.figures.end(), {{"rtol", assumed.rtol}, {"atol", assumed.atol}});
  }
  // A diagnosis so far is of the dtype, and then there are no elements to compare.
  if (!verdict.passed && !verdict.inconclusive && verdict.diagnosis.empty()) {
    diagnosis::diagnose({.reference = &reference,
                         .options = {.with_bounds = true},
                         .subjects = {{.name = "got", .got = got, .golden_dtype = golden.dtype()}}},
                        verdict);
  }
  return verdict;
}

}  // namespace

Verdict compare(const TensorView& got, const TensorView& golden, const CompareOptions& options) {
  const DefaultFloatEnvironment environment;
  const bool golden_is_flat = golden.shape().rank() == 1 && got.elements() == golden.elements();
  const Shape& shape = golden_is_flat ? got.shape() : golden.shape();
  const TensorView expected = conformed("the golden", golden, shape);
  const TensorView actual = conformed("got", got, shape);
  const TensorView baseline = options.baseline.present()
                                  ? conformed_baseline("got", options.baseline, actual.spec())
                                  : TensorView();
  if (actual.dtype() == DType::c64 && expected.dtype() == DType::c64) {
    return compare_conformed(view_as_real(actual), view_as_real(expected), view_as_real(baseline),
                             true, options);
  }
  return compare_conformed(actual, expected, baseline, false, options);
}

}  // namespace npuref
