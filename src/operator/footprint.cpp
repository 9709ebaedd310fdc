#include "operator/footprint.hpp"

#include <algorithm>
#include <limits>

namespace npuref {
namespace {

std::int64_t saturating_sum(std::int64_t a, std::int64_t b) {
  return a + std::min(b, std::numeric_limits<std::int64_t>::max() - a);
}

}  // namespace

std::int64_t input_bytes(const Call& call) {
  std::int64_t total = 0;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    if (call.input(index).present()) total = saturating_sum(total, call.input(index).bytes());
  }
  return total;
}

std::int64_t missing_bytes(const Outputs& outputs, const OutputSpecs& specs) {
  std::int64_t total = 0;
  for (std::size_t index = 0; index < outputs.op().outputs.size(); ++index) {
    const std::optional<TensorSpec>& spec = specs[index];
    if (spec && !outputs[index].present()) total = saturating_sum(total, spec->bytes());
  }
  return total;
}

std::int64_t tensor_bytes(const Call& call) {
  return saturating_sum(input_bytes(call), missing_bytes(Outputs(call.op()), infer_outputs(call)));
}

}  // namespace npuref
