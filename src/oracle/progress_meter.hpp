#pragma once

#include <cstdint>
#include <mutex>

#include <npuref/oracle/progress.hpp>

namespace npuref {

/// Turns elements finished on any thread into a few hundred calls of a `Progress`, one at a time.
class ProgressMeter {
 public:
  ProgressMeter(const Progress& progress, std::int64_t total)
      : progress_(&progress), total_(total), step_(total / kReports + 1) {}

  /// `first` is the place of these elements in their tensor. Only those that pass a multiple of the
  /// step count, each for a whole step, so that threads seldom meet at the lock.
  void advance(std::int64_t first, std::int64_t elements) {
    if (!*progress_) return;
    const std::int64_t steps = (first + elements) / step_ - first / step_;
    if (steps == 0) return;
    const std::scoped_lock lock(mutex_);
    done_ += steps * step_;
    if (done_ < total_) (*progress_)(done_, total_);
  }

  /// Undefined elements are never counted, so only this reaches the total.
  void finish() const {
    if (*progress_) (*progress_)(total_, total_);
  }

 private:
  static constexpr std::int64_t kReports = 256;

  const Progress* progress_;
  std::int64_t total_;
  std::int64_t step_;
  std::mutex mutex_;
  std::int64_t done_ = 0;
};

}  // namespace npuref
