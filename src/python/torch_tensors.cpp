// PyTorch is reached through DLPack alone, so one build serves every release of it.
#include <algorithm>
#include <array>
#include <optional>

#include "core/fail.hpp"
#include "python/dlpack.hpp"
#include "python/tensors.hpp"

namespace npuref::python {
namespace {

using Code = nb::dlpack::dtype_code;
constexpr const char* kCapsuleName = "dltensor";

struct TypeCode {
  DType dtype;
  Code code;

  [[nodiscard]] nb::dlpack::dtype packed() const {
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_bytes(dtype)), 1};
  }
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {DType::f32, Code::Float},
    {DType::f16, Code::Float},
    {DType::bf16, Code::Bfloat},
    {DType::f64, Code::Float},
    {DType::i8, Code::Int},
    {DType::u8, Code::UInt},
    {DType::i16, Code::Int},
    {DType::u16, Code::UInt},
    {DType::i32, Code::Int},
    {DType::u32, Code::UInt},
    {DType::i64, Code::Int},
    {DType::u64, Code::UInt},
    {DType::boolean, Code::Bool},
    {DType::c64, Code::Complex},
    {DType::f8e4m3, Code::Float8_E4M3FN},
    {DType::f8e5m2, Code::Float8_E5M2},
});

/// What is used of PyTorch. The references are never released.
struct Torch {
  nb::handle tensor_type;
  nb::handle is_neg;
  nb::handle untyped_storage;
  nb::handle storage_data_ptr;
  nb::handle storage_nbytes;
  nb::handle requires_grad_name;
  /// Several times faster than the capsules below, which serve a PyTorch without it.
  const dlpack::ExchangeApi* exchange = nullptr;
  nb::handle to_capsule;
  nb::handle from_capsule;
};

// Not a function's static: an import may release the GIL, which would deadlock under its guard.
std::optional<Torch> loaded_torch;

const dlpack::ExchangeApi* find_exchange_api(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->version.major == 1 && api->view_from_object != nullptr ? api : nullptr;
}

const Torch& torch() {
  if (!loaded_torch) {
    const nb::handle type = nb::getattr(nb::module_::import_("torch"), "Tensor").release();
    const nb::object capsules = nb::module_::import_("torch.utils.dlpack");
    const nb::object storage_type = nb::module_::import_("torch").attr("UntypedStorage");
    loaded_torch = {.tensor_type = type,
                    .is_neg = nb::getattr(type, "is_neg").release(),
                    .untyped_storage = nb::getattr(type, "untyped_storage").release(),
                    .storage_data_ptr = nb::getattr(storage_type, "data_ptr").release(),
                    .storage_nbytes = nb::getattr(storage_type, "nbytes").release(),
                    .requires_grad_name = PyUnicode_InternFromString("requires_grad"),
                    .exchange = find_exchange_api(type),
                    .to_capsule = nb::getattr(capsules, "to_dlpack").release(),
                    .from_capsule = nb::getattr(capsules, "from_dlpack").release()};
  }
  return *loaded_torch;
}

bool is_true(const nb::object& flag) { return flag.ptr() == Py_True; }

[[noreturn]] void throw_unsupported_tensor(nb::handle tensor, std::string_view name) {
  const auto text = [&](const char* property) { return nb::str(nb::getattr(tensor, property)); };
  if (!is_true(tensor.attr("is_cpu"))) {
    fail("{} is on device {}, but npuref computes on the CPU; move it there with .cpu()", name,
         text("device").c_str());
  }
  fail<TypeError>(
      "{} has dtype {} and layout {}; give a plain dense tensor of a dtype in npuref list", name,
      text("dtype").c_str(), text("layout").c_str());
}

/// Fills `view`, and gives the object that keeps what it points to alive; none if PyTorch refuses.
nb::object export_view(nb::handle tensor, dlpack::View& view) {
  if (torch().exchange != nullptr) {
    return torch().exchange->view_from_object(tensor.ptr(), &view) == 0 ? nb::borrow(tensor)
                                                                        : nb::object();
  }
  nb::object capsule = nb::steal(PyObject_CallOneArg(torch().to_capsule.ptr(), tensor.ptr()));
  if (capsule.is_valid()) {
    view = static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName))->view;
  }
  return capsule;
}

bool is_row_major(const dlpack::View& view, const Shape& shape) {
  if (view.strides == nullptr || shape.elements() == 0) return true;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] != 1 && view.strides[axis] != stride) return false;
  }
  return true;
}

/// The storage that holds every element of `view`. A tensor does not keep its storage alive once
/// another thread calls `set_`, and its storage may be absent or have been shrunk.
nb::object get_valid_storage(nb::handle tensor, std::string_view name, const dlpack::View& view,
                             const TensorSpec& spec) {
  if (spec.shape.elements() == 0) return nb::borrow(tensor);
  std::int64_t span_elements = view.strides == nullptr ? spec.shape.elements() : 1;
  for (std::size_t axis = 0; view.strides != nullptr && axis < spec.shape.rank(); ++axis) {
    span_elements += (spec.shape[axis] - 1) * view.strides[axis];
  }
  const auto begin = reinterpret_cast<std::uintptr_t>(view.data) + view.byte_offset;
  const auto span_bytes = static_cast<std::uintptr_t>(span_elements * size_bytes(spec.dtype));
  const auto call = [](nb::handle method, nb::handle self) {
    return checked(PyObject_CallOneArg(method.ptr(), self.ptr()));
  };
  try {
    nb::object storage = call(torch().untyped_storage, tensor);
    const auto address = nb::cast<std::uintptr_t>(call(torch().storage_data_ptr, storage));
    const auto size = nb::cast<std::uintptr_t>(call(torch().storage_nbytes, storage));
    if (address != 0 && address <= begin && begin + span_bytes <= address + size) return storage;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
  }
  fail(
      "{} is {}, but its storage is absent or smaller than its {} bytes; give a tensor that holds "
      "its data",
      name, to_string(spec), span_bytes);
}

/// PyTorch may leave a negation or conjugation pending, and DLPack does not say so.
bool has_pending_sign(nb::handle tensor, DType dtype) {
  return is_true(checked(PyObject_CallOneArg(torch().is_neg.ptr(), tensor.ptr()))) ||
         (dtype == DType::c64 && is_true(tensor.attr("is_conj")()));
}

/// A DLPack tensor that owns a share of npuref's, and frees itself from any thread.
template <class Managed>
Managed* make_managed_tensor(const Tensor& tensor) {
  struct ManagedTensor {
    Managed managed;
    std::shared_ptr<void> owner;
    std::array<std::int64_t, limits::kRank> extents;
    std::array<std::int64_t, limits::kRank> strides;
  };
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype);
  if (type == kTypeCodes.end()) {
    fail<TypeError>("PyTorch has no dtype {}; use u8 for its bits", to_string(tensor.dtype()));
  }
  auto* holder = new ManagedTensor{{}, tensor.owner(), {}, {}};
  std::int64_t stride = 1;
  for (std::size_t axis = tensor.shape().rank(); axis-- > 0;) {
    holder->extents[axis] = tensor.shape()[axis];
    holder->strides[axis] = stride;
    stride *= std::max<std::int64_t>(tensor.shape()[axis], 1);
  }
  holder->managed.view = {.data = tensor.data(),
                          .device = {nb::device::cpu::value, 0},
                          .ndim = static_cast<std::int32_t>(tensor.shape().rank()),
                          .dtype = type->packed(),
                          .shape = holder->extents.data(),
                          .strides = holder->strides.data()};
  holder->managed.context = holder;
  holder->managed.deleter = [](Managed* self) {
    delete static_cast<ManagedTensor*>(self->context);
  };
  return &holder->managed;
}

/// A consumer renames the capsule once the tensor is its to free.
void free_unless_consumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kCapsuleName) == 0) return;
  auto* managed = static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule, kCapsuleName));
  managed->deleter(managed);
}

}  // namespace

bool is_torch_tensor(nb::handle object) {
  if (!loaded_torch && !nb::hasattr(object, "__torch_function__")) return false;
  return PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject*>(torch().tensor_type.ptr())) != 0;
}

Borrowed borrow_torch(nb::handle tensor, std::string_view name, Access access) {
  dlpack::View view;
  const nb::object owner = export_view(tensor, view);
  if (!owner.is_valid()) PyErr_Clear();
  const auto* type = std::ranges::find(kTypeCodes, view.dtype, &TypeCode::packed);
  if (!owner.is_valid() || view.device.device_type != nb::device::cpu::value ||
      type == kTypeCodes.end()) {
    throw_unsupported_tensor(tensor, name);
  }
  if (access == Access::write && is_true(nb::getattr(tensor, torch().requires_grad_name))) {
    fail("output {} tracks gradients, which npuref cannot record; give its .detach()", name);
  }
  const Shape shape({view.shape, static_cast<std::size_t>(view.ndim)});
  // `view` points into the tensor's metadata, so it is read before any call can release the GIL.
  const bool is_dense = is_row_major(view, shape);
  nb::object storage = get_valid_storage(tensor, name, view, {type->dtype, shape});
  if (is_dense && !has_pending_sign(tensor, type->dtype)) {
    std::byte* data = static_cast<std::byte*>(view.data) + view.byte_offset;
    return {{data, type->dtype, shape}, std::move(storage), Framework::torch};
  }
  if (access == Access::write) {
    fail("output {} is a strided or lazy view; give a tensor as torch.empty makes it", name);
  }
  const nb::object resolved = tensor.attr("detach")().attr("resolve_conj")().attr("resolve_neg")();
  return borrow_torch(resolved.attr("contiguous")(), name, access);
}

nb::object share_torch(const Tensor& tensor) {
  if (const dlpack::ExchangeApi* exchange = torch().exchange) {
    PyObject* object = nullptr;
    exchange->object_from_managed(make_managed_tensor<dlpack::Versioned>(tensor), &object);
    return checked(object);
  }
  return torch().from_capsule(checked(PyCapsule_New(make_managed_tensor<dlpack::Managed>(tensor),
                                                    kCapsuleName, free_unless_consumed)));
}

}  // namespace npuref::python
