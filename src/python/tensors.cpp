#include "python/tensors.hpp"

namespace npuref::python {

Borrowed borrow(nb::handle tensor, std::string_view name, Access access) {
  const bool is_torch = !is_numpy_array(tensor) && is_torch_tensor(tensor);
  return is_torch ? borrow_torch(tensor, name, access) : borrow_numpy(tensor, name, access);
}

nb::object share(const Tensor& tensor, Framework framework) {
  return framework == Framework::torch ? share_torch(tensor) : share_numpy(tensor);
}

DType dtype_from(nb::handle dtype) {
  // A scalar type, such as numpy.float32, has its name in `__name__`; the rest print theirs.
  if (!PyType_Check(dtype.ptr())) return parse_dtype(nb::str(dtype).c_str());
  return dtype_from(nb::module_::import_("numpy").attr("dtype")(dtype));
}

}  // namespace npuref::python
