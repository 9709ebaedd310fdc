#include <algorithm>

#include "oracle/rules/comparator.hpp"
#include "oracle/rules/error_statistics.hpp"
#include "oracle/rules/tolerance.hpp"

namespace npuref::rules {
namespace {

struct RatioLimits {
  double mare;
  double mere_and_rmse;
};

RatioLimits get_ratio_limits(Rule level) {
  if (level == Rule::l0) return {.mare = 10, .mere_and_rmse = 2};
  if (level == Rule::l1) return {.mare = 5, .mere_and_rmse = 1.5};
  return {.mare = 2, .mere_and_rmse = 1.2};
}

/// L0 to L2, as TTK computes them: the output's errors over those of a baseline.
///
/// The levels set no limit for one element. The elements reported are those that fail beside a NaN
/// or an infinity, and the gross errors that the rule exempts from its ratios.
class LevelComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    ErrorStatistics::Part actual_part;
    ErrorStatistics::Part baseline_part;
    for (std::int64_t offset = 0; offset < sample.count; ++offset) {
      const double actual = sample.got[offset];
      const double golden = sample.golden[offset];
      const double baseline = sample.baseline[offset];
      if (!std::isfinite(actual) || !std::isfinite(golden) || !std::isfinite(baseline)) {
        if (!std::isfinite(actual) && matches_with_overflow(actual, golden, task().got.dtype))
          continue;
        if (!agree(actual, baseline)) ++non_finite_count_;
        mismatches.add(bad_element(sample, offset, golden, 0));
      } else if (std::abs(golden) >= figures_.small_value) {
        actual_part.add(actual, golden);
        baseline_part.add(baseline, golden);
      } else {
        const double error = std::abs(actual - golden);
        const double baseline_error = std::abs(baseline - golden);
        if (error > figures_.small_value_error) ++actual_small_errors_;
        if (baseline_error > figures_.small_value_error) ++baseline_small_errors_;
        if (error > std::max(figures_.small_value, baseline_error)) {
          mismatches.add(bad_element(sample, offset, golden, figures_.small_value_error));
        }
      }
    }
    actual_.add(actual_part);
    baseline_.add(baseline_part);
  }

  [[nodiscard]] double ratio(double actual, double baseline) const {
    if (actual == baseline && (actual == 0 || std::isinf(actual))) return 1;
    return actual / std::max(baseline, figures_.small_value);
  }

  void decide(RuleVerdict& verdict) const override {
    const RatioLimits limits = get_ratio_limits(task().rule);
    const double small_ratio = static_cast<double>(actual_small_errors_) /
                               std::max(static_cast<double>(baseline_small_errors_), 1.0);
    verdict.figures = {
        {"mare_ratio", ratio(actual_.mare(), baseline_.mare()), limits.mare},
        {"mere_ratio", ratio(actual_.mere(), baseline_.mere()), limits.mere_and_rmse},
        {"rmse_ratio", ratio(actual_.rmse(), baseline_.rmse()), limits.mere_and_rmse},
        {"small_value_ratio", small_ratio, 2},
        {"non_finite", static_cast<double>(non_finite_count_), 0}};
    verdict.passed = within_limits(verdict.figures);
    if (verdict.passed && verdict.mismatches > 0 &&
        verdict.mismatches == task().got.shape.elements()) {
      set_inconclusive(
          verdict,
          "the rule exempts every element; use a baseline that is finite where the golden is");
    }
  }

  TypeFigures figures_ = figures_for(task().got.dtype);
  ErrorStatistics actual_;
  ErrorStatistics baseline_;
  Count non_finite_count_ = 0;
  Count actual_small_errors_ = 0;
  Count baseline_small_errors_ = 0;
};

}  // namespace

std::unique_ptr<Comparator> make_level_comparator(const Task& task) {
  return std::make_unique<LevelComparator>(task);
}

}  // namespace npuref::rules
