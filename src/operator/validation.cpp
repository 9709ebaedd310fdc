#include "operator/validation.hpp"

#include <algorithm>
#include <cstdint>

#include "core/fail.hpp"

namespace npuref {

void require_addressable(std::string_view name, const TensorView& tensor) {
  if (tensor.elements() == 0) return;
  if (tensor.data() == nullptr) {
    fail("{} is {} but has no data; give it memory, or generate the inputs", name,
         to_string(tensor.spec()));
  }
  const std::int64_t alignment = tensor.dtype() == DType::c64 ? 4 : size_bytes(tensor.dtype());
  if ((reinterpret_cast<std::intptr_t>(tensor.data()) & (alignment - 1)) != 0) {
    fail(
        "{} starts at an address that is not a multiple of {}, as {} needs; copy it to aligned "
        "memory",
        name, alignment, to_string(tensor.dtype()));
  }
}

void require_spec(std::string_view name, const TensorSpec& actual, const TensorSpec& expected,
                  std::string_view rule) {
  if (actual.dtype != expected.dtype) {
    fail<TypeError>("{} has dtype {}, but must be {} {}; convert it", name, to_string(actual.dtype),
                    to_string(expected.dtype), rule);
  }
  if (actual.shape != expected.shape) {
    fail("{} has shape {}, but must be {} {}; {}", name, to_string(actual.shape),
         to_string(expected.shape), rule,
         actual.shape.elements() == expected.shape.elements() ? "reshape it"
                                                              : "pass a tensor of that shape");
  }
}

void require_planner(const Call& call) {
  call.op().require_part(Part::planner);
  const auto& families = call.op().families;
  if (std::ranges::count(families, call.platform().family) == 0) {
    fail<NoPlanError>(
        "no tiling is specified for {}; plan for {}, or go without one, as run, golden and check "
        "can",
        call.platform().name, listed(families, [](SocFamily family) { return to_string(family); }));
  }
}

}  // namespace npuref
