#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "core/format.hpp"
#include "operator/reference.hpp"
#include "oracle/acceptance.hpp"
#include "oracle/rules/comparator.hpp"

namespace npuref::rules {
namespace {

/// Fails an element outside its bound and one rounding; bit for bit where the golden has no bound.
/// It is inconclusive if the bounds admit an output that is not near the golden.
class BoundComparator final : public Comparator {
 public:
  explicit BoundComparator(const Task& task) : Comparator(task), acceptance_(task.got.dtype) {}

 private:
  /// One thread's part.
  struct Counters {
    ExactSum magnitude_sum;  ///< Of the finite expected values.
    std::int64_t finite_count = 0;
    std::int64_t nonzero_count = 0;
    std::int64_t flushed_count = 0;
    std::int64_t unbounded_count = 0;
    double max_error = 0;
    /// The admitted element with the largest `Acceptance::get_distance`, which is its severity.
    BadElement furthest;

    void update_furthest(const BadElement& element) {
      if (std::pair(-element.severity, element.index) <
          std::pair(-furthest.severity, furthest.index)) {
        furthest = element;
      }
    }
  };

  void examine(const Sample& sample, BadElements& mismatches) override {
    if (sample.bounds == nullptr) return find_inexact(task(), sample, mismatches);
    examine_range(sample, counters_.local(), mismatches);
  }

  void examine_range(const Sample& sample, Counters& counters, BadElements& mismatches) const {
    const auto sweep = acceptance_.sweep(sample.got, sample.golden, sample.bounds, sample.count);
    if (!sweep.all_admitted && sample.count > Acceptance::kRetrySize) {
      for (std::int64_t offset = 0; offset < sample.count; offset += Acceptance::kRetrySize) {
        examine_range({.first = sample.first + offset,
                       .count = std::min(Acceptance::kRetrySize, sample.count - offset),
                       .got = sample.got + offset,
                       .golden = sample.golden + offset,
                       .bounds = sample.bounds + offset,
                       .uncancelled_magnitude = sample.uncancelled_magnitude},
                      counters, mismatches);
      }
      return;
    }
    if (!sweep.all_admitted) {
      if (mismatches.count() == 0) add_magnitudes(sample, counters);
      return examine_elements(sample, counters, mismatches);
    }
    counters.magnitude_sum.add(sweep.magnitude_sum);
    counters.finite_count += sample.count;
    // Only a new maximum of the distance, or a flushed subnormal, needs the scalar loop.
    if (sweep.max_distance > kNearFraction * sample.uncancelled_magnitude &&
        (sweep.max_distance >= counters.furthest.severity || sweep.zero_count > 0)) {
      return examine_elements(sample, counters, mismatches);
    }
    counters.nonzero_count += sample.count - sweep.zero_count;
    counters.max_error = std::max(counters.max_error, sweep.max_error);
  }

  static void add_magnitudes(const Sample& sample, Counters& counters) {
    double sum = 0;
    std::int64_t finite_count = 0;
    for (const double value : std::span(sample.golden, sample.count)) {
      if (!std::isfinite(value)) continue;
      sum += std::abs(value);
      ++finite_count;
    }
    counters.magnitude_sum.add(sum);
    counters.finite_count += finite_count;
  }

  void examine_elements(const Sample& sample, Counters& counters, BadElements& mismatches) const {
    const double negligible = kNearFraction * sample.uncancelled_magnitude;
    for (std::int64_t offset = 0; offset < sample.count; ++offset) {
      const double actual = sample.got[offset];
      const double expected = sample.golden[offset];
      const double bound = sample.bounds[offset];
      const double error = std::abs(actual - expected);
      if (std::isfinite(error)) counters.max_error = std::max(counters.max_error, error);
      if (!acceptance_.admits(actual, expected, bound)) {
        BadElement element = bad_element(sample, offset, expected, bound);
        // Ranked by the bound alone, a small error with a tiny bound would precede a gross one.
        element.severity =
            severity_of(actual, expected, bound + acceptance_.get_half_ulp(expected));
        mismatches.add(element);
        continue;
      }
      if (std::isinf(bound)) ++counters.unbounded_count;
      if (mismatches.count() > 0) continue;  // The rest cannot change a failure.
      if (actual != 0) ++counters.nonzero_count;
      if (acceptance_.is_flushed(actual, expected, std::min(bound, negligible))) {
        ++counters.flushed_count;
      }
      const double distance = acceptance_.get_distance(actual, expected);
      if (distance > negligible || std::isinf(distance)) {
        counters.update_furthest({.index = sample.first + offset,
                                  .got = actual,
                                  .expected = expected,
                                  .allowed = bound,
                                  .severity = distance});
      }
    }
  }

  void decide(RuleVerdict& verdict) const override {
    if (counters_.empty()) {
      verdict.note = "exact";
      return;
    }
    Counters total;
    for (const Counters& part : counters_) {
      total.magnitude_sum.merge(part.magnitude_sum);
      total.finite_count += part.finite_count;
      total.nonzero_count += part.nonzero_count;
      total.flushed_count += part.flushed_count;
      total.unbounded_count += part.unbounded_count;
      total.max_error = std::max(total.max_error, part.max_error);
      total.update_furthest(part.furthest);
    }
    verdict.figures.push_back({"max_error", total.max_error});
    if (total.unbounded_count > 0) {
      verdict.figures.push_back({"unbounded", static_cast<double>(total.unbounded_count)});
    }
    if (!verdict.passed) return;

    const double mean_magnitude =
        total.magnitude_sum.get_value() /
        static_cast<double>(std::max<std::int64_t>(total.finite_count, 1));
    if (task().has_derived_bounds && (total.furthest.severity > kNearFraction * mean_magnitude ||
                                      std::isinf(total.furthest.severity))) {
      verdict.worst = {make_mismatch(total.furthest)};
      set_inconclusive(verdict, describe_distant_element(verdict.worst.front()));
    } else if (total.flushed_count > total.nonzero_count) {
      set_inconclusive(
          verdict, fmt::format("{} of {} elements are zero and pass only as flushed {} subnormals; "
                               "scale the inputs up until the output is in the normal range",
                               total.flushed_count, task().got.shape.elements(),
                               to_string(task().got.dtype)));
    }
  }

  [[nodiscard]] static std::string describe_distant_element(const Mismatch& element) {
    const std::string values = fmt::format("element {} is {} where {} is expected", element.index,
                                           element.got_text, element.expected_text);
    if (std::isinf(element.allowed)) {
      return values +
             ", but a correct kernel's intermediates may overflow or divide by zero there; use "
             "inputs of smaller magnitude, and an epsilon above 0 where the operator has one";
    }
    return fmt::format(
        "{}, but rounding alone may give an error of {:.3g} there; use inputs of ordinary "
        "magnitude whose mean is small "
        "relative to their spread, shorter sums, or f32 intermediates",
        values, element.allowed);
  }

  Acceptance acceptance_;
  tbb::enumerable_thread_specific<Counters> counters_;
};

}  // namespace

std::unique_ptr<Comparator> make_bound_comparator(const Task& task) {
  return std::make_unique<BoundComparator>(task);
}

}  // namespace npuref::rules
