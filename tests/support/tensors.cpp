#include "support/tensors.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include <npuref/half.hpp>

#include "core/arithmetic.hpp"

namespace npuref::test {
namespace {

template <class Visitor>
void with_scalar_type(DType dtype, const Visitor& visit) {
  const auto tried = [&]<class... T>(T... scalars) {
    return ((dtype_of<T>() == dtype && (visit(scalars), true)) || ...);
  };
  if (!tried(float{}, double{}, half{}, bfloat16{}, std::int8_t{}, std::uint8_t{}, std::int16_t{},
             std::uint16_t{}, std::int32_t{}, std::uint32_t{}, std::int64_t{}, std::uint64_t{})) {
    throw std::logic_error("not a real dtype");
  }
}

}  // namespace

Tensor guarded(const TensorSpec& spec) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t usable = align_up(spec.bytes(), page);
  void* mapping =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  std::byte* guard = static_cast<std::byte*>(mapping) + usable;
  mprotect(guard, page, PROT_NONE);
  return {{guard - spec.bytes(), spec.dtype, spec.shape},
          {mapping, [bytes = usable + page](void* start) { munmap(start, bytes); }}};
}

Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  detail::require_element_count(values.size(), shape);
  Tensor tensor = guarded({dtype, shape});
  with_scalar_type(dtype, [&]<class T>(T) {
    std::ranges::transform(values, tensor.values<T>().begin(),
                           [](double value) { return static_cast<T>(value); });
  });
  return tensor;
}

std::vector<double> doubles_of(const TensorView& tensor) {
  std::vector<double> values(tensor.elements());
  with_scalar_type(tensor.dtype(), [&]<class T>(T) {
    std::ranges::transform(tensor.values<T>(), values.begin(),
                           [](T value) { return static_cast<double>(value); });
  });
  return values;
}

Call with_guarded_inputs(const Call& call) {
  Call copy = call;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    if (const TensorView& input = call.input(index); input.present()) {
      const Tensor tensor = guarded(input.spec());
      std::copy_n(input.data(), input.bytes(), tensor.data());
      copy.set_input(index, tensor);
    }
  }
  return copy;
}

Outputs guarded_outputs(const Call& call) {
  return Outputs(call.op(), [](std::size_t /*index*/, const TensorSpec& spec) {
    Tensor tensor = guarded(spec);
    std::fill_n(tensor.data(), tensor.bytes(), std::byte{0x5A});
    return tensor;
  });
}

bool same_bits(const TensorView& a, const TensorView& b) {
  if (!a.present() || !b.present()) return a.present() == b.present();
  return a.spec() == b.spec() && std::equal(a.data(), a.data() + a.bytes(), b.data());
}

bool same_bits(const Outputs& a, const Outputs& b) {
  for (std::size_t index = 0; index < a.op().outputs.size(); ++index) {
    if (!same_bits(a[index], b[index])) return false;
  }
  return true;
}

}  // namespace npuref::test
