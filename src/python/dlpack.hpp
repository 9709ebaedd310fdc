#pragma once

#include <cstdint>

#include <nanobind/ndarray.h>

// The parts of DLPack's binary interface that nanobind does not declare.
namespace npuref::python::dlpack {

using View = nanobind::dlpack::dltensor;

struct Version {
  std::uint32_t major = 1;
  std::uint32_t minor = 1;
};

/// DLManagedTensor, which travels in a capsule named "dltensor".
struct Managed {
  View view;
  void* context = nullptr;
  void (*deleter)(Managed*) = nullptr;
};

/// DLManagedTensorVersioned.
struct Versioned {
  Version version;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  View view;
};

/// DLPackExchangeAPI. Its functions give 0, or else set a Python error.
struct ExchangeApi {
  Version version;
  void* previous_api;
  void* allocate;
  void* managed_from_object;
  int (*object_from_managed)(Versioned* tensor, PyObject** object);
  int (*view_from_object)(PyObject* object, View* view);
};

}  // namespace npuref::python::dlpack
