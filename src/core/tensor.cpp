#include <npuref/tensor.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "core/memory.hpp"

namespace npuref {

std::string to_string(const TensorSpec& spec) {
  return fmt::format("{} {}", to_string(spec.dtype), to_string(spec.shape));
}

void detail::require_dtype(DType actual, DType requested) {
  if (actual != requested) {
    fail<TypeError>("the tensor holds {}, but its values were asked for as {}; ask for {}",
                    to_string(actual), to_string(requested), to_string(actual));
  }
}

void detail::require_element_count(std::size_t count, const Shape& shape) {
  if (std::cmp_not_equal(count, shape.elements())) {
    fail("the container holds {} elements, but shape {} has {}; make them agree", count,
         to_string(shape), shape.elements());
  }
}

Tensor::Tensor(DType dtype, const Shape& shape)
    : owner_(allocate(TensorSpec{dtype, shape}.bytes(), "a tensor")) {
  MutableTensorView::operator=({owner_.get(), dtype, shape});
}

Tensor Tensor::copy_of(const TensorView& source) {
  Tensor copy(source.spec());
  std::copy_n(source.data(), source.bytes(), copy.data());
  return copy;
}

}  // namespace npuref
