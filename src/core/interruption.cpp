#include "core/interruption.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <utility>

namespace npuref {

class Interruption {
 public:
  explicit Interruption(FunctionRef<bool()> is_requested) : is_requested_(is_requested) {}

  void poll() {
    if (!was_requested() && pthread_equal(pthread_self(), owner_) != 0 && has_period_elapsed() &&
        is_requested_()) {
      was_requested_ = true;
    }
    if (was_requested()) throw Interrupted();
  }

  [[nodiscard]] bool was_requested() const {
    return was_requested_.load(std::memory_order_relaxed);
  }

 private:
  bool has_period_elapsed() {
    constexpr std::int64_t kPeriodMilliseconds = 100;
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);  // Several times faster than `steady_clock`.
    const std::int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
    if (now < deadline_milliseconds_) return false;
    return std::exchange(deadline_milliseconds_, now + kPeriodMilliseconds) != 0;
  }

  FunctionRef<bool()> is_requested_;
  pthread_t owner_ = pthread_self();
  std::int64_t deadline_milliseconds_ = 0;  ///< Zero until the first poll.
  std::atomic<bool> was_requested_ = false;
};

namespace {
thread_local Interruption* current_interruption = nullptr;
}  // namespace

Interruption* get_current_interruption() { return current_interruption; }

InterruptionScope::InterruptionScope(Interruption* interruption)
    : previous_(std::exchange(current_interruption, interruption)) {}

InterruptionScope::~InterruptionScope() { current_interruption = previous_; }

void poll_interruption() {
  if (current_interruption != nullptr) current_interruption->poll();
}

bool run_interruptibly(FunctionRef<void()> work, FunctionRef<bool()> is_requested) {
  Interruption interruption(is_requested);
  const InterruptionScope scope(&interruption);
  try {
    work();
  } catch (...) {
    // A handler within `work` may have replaced `Interrupted` by another exception.
    if (!interruption.was_requested()) throw;
  }
  return !interruption.was_requested();
}

}  // namespace npuref
