#include "python/interpreter.hpp"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include <oneapi/tbb/task_arena.h>

#include <npuref/error.hpp>
#include <npuref/runtime.hpp>

#include "core/interruption.hpp"
#include "python/tensors.hpp"

namespace npuref::python {
namespace {

std::atomic<std::int64_t> thread_limit = 0;
nb::handle no_plan_error;
thread_local PyThreadState* released_state = nullptr;

/// A daemon thread that asks for the GIL while Python exits is unwound, which would abort the
/// process at the first destructor. It waits for the exit instead, as it does from Python 3.14 on.
void take_gil() noexcept {
  try {
    PyEval_RestoreThread(std::exchange(released_state, nullptr));
  } catch (...) {
    while (true) pause();
  }
}

void release_gil() noexcept { released_state = PyEval_SaveThread(); }

struct ReleasedGil {
  ReleasedGil() { release_gil(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { take_gil(); }
};

void run_within_thread_limit(FunctionRef<void()> work) {
  const std::int64_t limit = thread_limit.load(std::memory_order_relaxed);
  // In a forked child the count is 1, so it never touches an arena of its parent's.
  if (limit == 0 || limit >= thread_count()) return work();
  // Cached between calls, since making an arena costs more than a small call.
  thread_local std::optional<tbb::task_arena> arena;
  if (!arena || arena->max_concurrency() != limit) arena.emplace(static_cast<int>(limit));
  arena->execute(work);
}

/// A message may quote bytes that are not UTF-8, such as a file's name.
void set_error(nb::handle type, std::string_view message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
      message.data(), static_cast<Py_ssize_t>(message.size()), "backslashreplace"));
  if (text.is_valid()) PyErr_SetObject(type.ptr(), text.ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, error.what());
  } catch (const NoPlanError& error) {
    set_error(no_plan_error, error.what());
  } catch (const Error& error) {
    set_error(PyExc_ValueError, error.what());
  }
}

}  // namespace

HeldGil::HeldGil() { take_gil(); }
HeldGil::~HeldGil() { release_gil(); }

void compute(FunctionRef<void()> work) {
  std::exception_ptr signal_error;
  const auto has_signal = [&] {
    if (released_state == nullptr) return false;
    const HeldGil held;
    if (PyErr_CheckSignals() != 0) signal_error = std::make_exception_ptr(nb::python_error());
    return signal_error != nullptr;
  };
  const ReleasedGil released;
  if (!run_interruptibly([&] { run_within_thread_limit(work); }, has_signal)) {
    std::rethrow_exception(signal_error);
  }
}

void limit_threads(std::int64_t threads) { thread_limit = threads; }

nb::handle add_exception(nb::module_& module, const char* name, const char* doc, PyObject* base) {
  const std::string full_name = std::string("npuref.") + name;
  nb::object type = checked(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, base, nullptr));
  module.attr(name) = type;
  return type.release();
}

void bind_errors(nb::module_& module) {
  no_plan_error = add_exception(module, "NoPlanError",
                                "A valid problem that the device cannot plan.", PyExc_ValueError);
  nb::register_exception_translator(translate);
}

void set_python_error() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

}  // namespace npuref::python
