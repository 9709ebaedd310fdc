#include "oracle/rules/comparator.hpp"
#include "oracle/rules/tolerance.hpp"

namespace npuref::rules {
namespace {

Tolerance get_default_torch_tolerance(DType dtype) {
  switch (dtype) {
    case DType::f16:
      return {.rtol = 1e-3, .atol = 1e-5};
    case DType::bf16:
      return {.rtol = 1.6e-2, .atol = 1e-5};
    case DType::f32:
      return {.rtol = 1.3e-6, .atol = 1e-5};
    case DType::f64:
      return {.rtol = 1e-7, .atol = 1e-7};
    default:
      return {};
  }
}

/// `torch.testing.assert_close`: no element is forgiven, and NaN matches nothing.
class TorchComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    tolerance_.find_mismatches(task(), sample, sample.stored, mismatches);
  }

  void decide(RuleVerdict& verdict) const override {
    verdict.figures = {{"rtol", tolerance_.rtol}, {"atol", tolerance_.atol}};
  }

  Tolerance tolerance_ =
      get_default_torch_tolerance(task().got.dtype).override_from(*task().options);
};

}  // namespace

std::unique_ptr<Comparator> make_torch_comparator(const Task& task) {
  return std::make_unique<TorchComparator>(task);
}

}  // namespace npuref::rules
