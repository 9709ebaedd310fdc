#pragma once

#include "core/function_ref.hpp"

// Cooperative cancellation of long calls, as by Ctrl-C in Python.
namespace npuref {

/// Thrown by `poll_interruption`. It is no `std::exception`, so handlers of errors let it pass.
struct Interrupted {};

/// Runs `work`, and calls `is_requested` on this thread about ten times a second while `work`
/// polls. Returns false, after unwinding `work`, if `is_requested` returned true.
[[nodiscard]] bool run_interruptibly(FunctionRef<void()> work, FunctionRef<bool()> is_requested);

/// `parallel_for` calls this before each task; call it too in a loop that can run for a second
/// without one. It takes a few nanoseconds. @throws Interrupted once an interruption is requested.
void poll_interruption();

class Interruption;

/// The innermost `run_interruptibly` of this thread, or null.
[[nodiscard]] Interruption* get_current_interruption();

/// Makes a worker thread observe the interruption of the thread that it works for.
class InterruptionScope {
 public:
  explicit InterruptionScope(Interruption* interruption);
  ~InterruptionScope();
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;

 private:
  Interruption* previous_;
};

}  // namespace npuref
