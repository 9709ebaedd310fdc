#pragma once

#include <cstdint>

#include <nanobind/nanobind.h>

#include "core/function_ref.hpp"

// Python's GIL, threads, signals and exceptions.
namespace npuref::python {

/// Runs `work` without the GIL, on no more threads than `limit_threads` allows. An exception from a
/// signal handler, such as Ctrl-C's, ends it.
void compute(FunctionRef<void()> work);

/// Holds the GIL for a while inside `compute`, on the thread that called it.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();
};

/// For all later calls from any thread; 0 lifts the limit.
void limit_threads(std::int64_t threads);

/// Adds an exception class to the module. It is never released.
nanobind::handle add_exception(nanobind::module_& module, const char* name, const char* doc,
                               PyObject* base);

/// Adds NoPlanError to the module, and has npuref's exceptions become Python's.
void bind_errors(nanobind::module_& module);

/// Sets Python's error from the exception in flight, for code that nanobind does not call.
void set_python_error() noexcept;

}  // namespace npuref::python
