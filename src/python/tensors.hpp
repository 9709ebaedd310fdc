#pragma once

#include <cstdint>
#include <string_view>

#include <nanobind/nanobind.h>

#include <npuref/tensor.hpp>

// Python's tensors as npuref's, and back. Every function here needs the GIL.
namespace npuref::python {

namespace nb = nanobind;

enum class Framework : std::uint8_t { numpy, torch };
enum class Access : std::uint8_t { read, write };

/// A view of a Python object's memory, which `owner` keeps alive.
struct Borrowed {
  MutableTensorView view;
  nb::object owner;
  Framework framework = Framework::numpy;
};

/// Views a dense tensor in place. One that is not dense is copied to be read, and refused if it is
/// to be written. `name` is for error messages.
[[nodiscard]] Borrowed borrow(nb::handle tensor, std::string_view name, Access access);

/// A tensor of that framework which shares the memory and its ownership.
[[nodiscard]] nb::object share(const Tensor& tensor, Framework framework);

/// Reads a name, or a dtype or scalar type of NumPy or PyTorch.
[[nodiscard]] DType dtype_from(nb::handle dtype);

// The two frameworks' halves of the above.
void import_numpy();
[[nodiscard]] bool is_numpy_array(nb::handle object);
[[nodiscard]] bool is_numpy_scalar(nb::handle object);
[[nodiscard]] Borrowed borrow_numpy(nb::handle tensor, std::string_view name, Access access);
[[nodiscard]] nb::object share_numpy(const Tensor& tensor);

/// It never imports PyTorch: whoever holds a tensor has done so.
[[nodiscard]] bool is_torch_tensor(nb::handle object);
[[nodiscard]] Borrowed borrow_torch(nb::handle tensor, std::string_view name, Access access);
[[nodiscard]] nb::object share_torch(const Tensor& tensor);

/// Takes over the result of a call into Python's C API. @throws nb::python_error if it failed.
template <class Object>
[[nodiscard]] nb::object checked(Object* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject*>(result));
}

}  // namespace npuref::python
