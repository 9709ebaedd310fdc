#include <algorithm>

#include "oracle/rules/comparator.hpp"
#include "oracle/rules/tolerance.hpp"

namespace npuref::rules {
namespace {

/// Mixed tolerance: 99 % of the elements close, none past a hard limit, NaN and infinity agreeing.
class MixedComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    double largest = 0;
    std::int64_t non_finite = 0;
    for (std::int64_t offset = 0; offset < sample.count; ++offset) {
      const double actual = sample.got[offset];
      const double golden = sample.golden[offset];
      if (std::isfinite(actual) && std::isfinite(golden)) {
        const double error = std::abs(actual - golden);
        largest = std::max(largest, error);
        if (error > figures_.mixed_limit && error <= tolerance_.get_allowed_error(golden)) {
          ++close_but_past_limit_;
          mismatches.add(bad_element(sample, offset, golden, figures_.mixed_limit));
        }
      } else if (!matches_with_overflow(actual, golden, task().got.dtype)) {
        ++non_finite;
      }
    }
    largest_error_.add(largest);
    non_finite_ += non_finite;
    tolerance_.find_mismatches(task(), sample, sample.golden, mismatches);
  }

  void decide(RuleVerdict& verdict) const override {
    const auto distant = static_cast<double>(verdict.mismatches - close_but_past_limit_);
    verdict.figures = {{"ratio", per_element(distant), task().options->ratio.value_or(0.01)},
                       {"max_error", largest_error_.value(), figures_.mixed_limit},
                       {"non_finite", static_cast<double>(non_finite_), 0},
                       {"rtol", tolerance_.rtol},
                       {"atol", tolerance_.atol}};
    verdict.passed = within_limits(verdict.figures);
  }

  TypeFigures figures_ = figures_for(task().got.dtype);
  Tolerance tolerance_ =
      Tolerance{.rtol = figures_.mixed_rtol, .atol = figures_.mixed_atol}.override_from(
          *task().options);
  Largest largest_error_;
  Count close_but_past_limit_ = 0;
  Count non_finite_ = 0;
};

}  // namespace

std::unique_ptr<Comparator> make_mixed_comparator(const Task& task) {
  return std::make_unique<MixedComparator>(task);
}

}  // namespace npuref::rules
