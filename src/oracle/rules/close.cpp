#include "oracle/rules/comparator.hpp"
#include "oracle/rules/tolerance.hpp"

namespace npuref::rules {
namespace {

/// Closeness with an error ratio, as in the vendor's sample scripts, with TTK's figures.
class CloseComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    tolerance_.find_mismatches(task(), sample, sample.stored, mismatches);
  }

  void decide(RuleVerdict& verdict) const override {
    const double share = per_element(static_cast<double>(verdict.mismatches));
    const double ratio = task().options->ratio.value_or(default_figure_);
    // TTK's test rounds differently at its own ratio: it fails 1 mismatch in exactly 1000.
    const auto count = static_cast<double>(task().got.shape.elements());
    const double matched_share = per_element(count - static_cast<double>(verdict.mismatches));
    verdict.passed =
        share <= ratio && (task().options->ratio || share == 0 || 1 - matched_share <= ratio);
    verdict.figures = {
        {"ratio", share, ratio}, {"rtol", tolerance_.rtol}, {"atol", tolerance_.atol}};
  }

  double default_figure_ =
      task().got.dtype == DType::f16 || task().got.dtype == DType::bf16 ? 1e-3 : 1e-4;
  Tolerance tolerance_ =
      Tolerance{.rtol = default_figure_, .atol = 1e-8}.override_from(*task().options);
};

}  // namespace

std::unique_ptr<Comparator> make_close_comparator(const Task& task) {
  return std::make_unique<CloseComparator>(task);
}

}  // namespace npuref::rules
