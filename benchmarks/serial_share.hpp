#pragma once

#include "benchmarks/operands.hpp"

namespace npuref::bench {

inline constexpr std::int64_t kManyThreads = 64;

struct Parallelism {
  /// The share of the work that lies outside every `parallel_for`.
  double outside_share = 0;
  /// The most that `kManyThreads` could gain, if no region ends before its longest task does.
  /// Memory bandwidth and shared cache lines are left out.
  double speedup = 0;

  /// The serial share that would give this speedup by Amdahl's law.
  [[nodiscard]] double serial_share() const {
    return (kManyThreads / speedup - 1) / (kManyThreads - 1);
  }
};

/// Has `work` split itself as for `kManyThreads`, and times its tasks one by one on this thread.
[[nodiscard]] Parallelism measure_parallelism(const Work& work);

}  // namespace npuref::bench
