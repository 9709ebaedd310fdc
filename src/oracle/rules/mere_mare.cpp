#include "oracle/rules/comparator.hpp"
#include "oracle/rules/error_statistics.hpp"
#include "oracle/rules/tolerance.hpp"

namespace npuref::rules {
namespace {

/// The mean relative error below T and the maximum below 10 T; NaN and infinity agreeing.
class MereMareComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    ErrorStatistics::Part part;
    for (std::int64_t offset = 0; offset < sample.count; ++offset) {
      const double actual = sample.got[offset];
      const double golden = sample.golden[offset];
      if (std::isfinite(actual) && std::isfinite(golden)) {
        if (part.add(actual, golden) < 10 * threshold_) continue;
      } else if (matches_with_overflow(actual, golden, task().got.dtype)) {
        continue;
      } else {
        ++non_finite_;
      }
      mismatches.add(bad_element(sample, offset, golden, 10 * threshold_ * relative_scale(golden)));
    }
    errors_.add(part);
  }

  void decide(RuleVerdict& verdict) const override {
    verdict.passed = verdict.mismatches == 0 && errors_.mere() < threshold_;
    verdict.figures = {{"mere", errors_.mere(), threshold_},
                       {"mare", errors_.mare(), 10 * threshold_},
                       {"non_finite", static_cast<double>(non_finite_), 0}};
  }

  double threshold_ = figures_for(task().got.dtype).threshold;
  ErrorStatistics errors_;
  Count non_finite_ = 0;
};

}  // namespace

std::unique_ptr<Comparator> make_mere_mare_comparator(const Task& task) {
  return std::make_unique<MereMareComparator>(task);
}

}  // namespace npuref::rules
