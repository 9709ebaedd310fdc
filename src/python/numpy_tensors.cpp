// NumPy's C API is used directly, since neither DLPack nor the buffer protocol carries bf16 for it.
#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "core/fail.hpp"
#include "python/tensors.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace npuref::python {
namespace {

constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::hif8) + 1;

/// NumPy's descriptor of each dtype that has been met. They are never released.
std::array<PyArray_Descr*, kDTypeCount> descriptors = {};

PyArrayObject* array_of(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

bool is_dense(PyArrayObject* array) { return PyArray_ISCARRAY_RO(array); }

/// Importing ml_dtypes is what teaches NumPy the names of bf16 and the 8-bit floats.
bool import_ml_dtypes() {
  try {
    return nb::module_::import_("ml_dtypes").is_valid();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    return false;
  }
}

nb::object find_descriptor(DType dtype) {
  std::string name(numpy_name(dtype));
  if (dtype == DType::bf16 || dtype > DType::c64) {
    // Without ml_dtypes, bf16 is two raw bytes, as `numpy.load` gives it.
    if (!import_ml_dtypes() && dtype == DType::bf16) name = "V2";
  }
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter(nb::str(name.c_str()).ptr(), &descriptor) == NPY_FAIL) {
    PyErr_Clear();
    fail<TypeError>("NumPy has no dtype {}; install a package that adds it, or use u8 for its bits",
                    name);
  }
  return checked(descriptor);
}

PyArray_Descr* descriptor_of(DType dtype) {
  PyArray_Descr*& descriptor = descriptors.at(static_cast<std::size_t>(dtype));
  if (descriptor == nullptr) {
    descriptor = reinterpret_cast<PyArray_Descr*>(find_descriptor(dtype).release().ptr());
  }
  return descriptor;
}

DType dtype_of_array(PyArrayObject* array, std::string_view name) {
  PyArray_Descr* descriptor = PyArray_DESCR(array);
  if (descriptor->type_num == NPY_VOID) {
    if (PyArray_ITEMSIZE(array) == 2 && PyDataType_NAMES(descriptor) == nullptr) return DType::bf16;
  } else {
    for (std::size_t index = 0; index < kDTypeCount; ++index) {
      const PyArray_Descr* known = descriptors[index];
      if (known != nullptr && known->typeobj == descriptor->typeobj) {
        return static_cast<DType>(index);
      }
    }
  }
  try {
    const DType dtype = dtype_from(nb::handle(reinterpret_cast<PyObject*>(descriptor)));
    descriptor_of(dtype);
    return dtype;
  } catch (const TypeError& error) {
    fail<TypeError>("{} must be an array of numbers: {}", name, error.what());
  }
}

nb::object dense_array(nb::handle tensor, std::string_view name) {
  // This flag is obeyed by PyArray_CheckFromAny only.
  constexpr int kDense = NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED;
  if (nb::cast<bool>(nb::module_::import_("numpy.ma").attr("is_masked")(tensor))) {
    fail<TypeError>("{} has masked elements, which would count; fill or remove them first", name);
  }
  return checked(PyArray_CheckFromAny(tensor.ptr(), nullptr, 0, 0, kDense, nullptr));
}

void require_writable(nb::handle tensor, std::string_view name) {
  if (!is_numpy_array(tensor)) {
    fail<TypeError>("output {} is a {}; give a NumPy array or a PyTorch tensor", name,
                    Py_TYPE(tensor.ptr())->tp_name);
  }
  if (!PyArray_ISWRITEABLE(array_of(tensor))) {
    fail("output {} is read-only; give a writable array", name);
  }
  if (!is_dense(array_of(tensor))) {
    fail("output {} is strided, misaligned or byte-swapped; give an array as numpy.empty makes it",
         name);
  }
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool is_numpy_array(nb::handle object) { return PyArray_Check(object.ptr()); }
bool is_numpy_scalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

Borrowed borrow_numpy(nb::handle tensor, std::string_view name, Access access) {
  if (access == Access::write) require_writable(tensor, name);
  const bool is_ready =
      access == Access::write || (PyArray_CheckExact(tensor.ptr()) && is_dense(array_of(tensor)));
  nb::object owner = is_ready ? nb::borrow(tensor) : dense_array(tensor, name);
  PyArrayObject* array = array_of(owner);
  const Shape shape({PyArray_DIMS(array), static_cast<std::size_t>(PyArray_NDIM(array))});
  return {{PyArray_DATA(array), dtype_of_array(array, name), shape}, std::move(owner)};
}

nb::object share_numpy(const Tensor& tensor) {
  using Owner = std::shared_ptr<void>;
  PyArray_Descr* descriptor = descriptor_of(tensor.dtype());
  nb::capsule owner(new Owner(tensor.owner()),
                    [](void* held) noexcept { delete static_cast<Owner*>(held); });
  Py_INCREF(descriptor);  // The array takes this reference, and below it takes the owner's.
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor, static_cast<int>(tensor.shape().rank()),
      tensor.shape().extents().data(), nullptr, tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(array_of(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace npuref::python
