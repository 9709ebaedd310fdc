#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include <benchmark/benchmark.h>

#include "benchmarks/operands.hpp"

namespace npuref::bench {

using benchmark::State;

/// Machines are noisy, so the two take turns, and the best time of each counts.
inline void time_beside(State& state, const Work& work, const Work& baseline,
                        const char* ratio_name) {
  double best = std::numeric_limits<double>::infinity();
  double best_baseline = best;
  while (state.KeepRunning()) {
    const double taken = seconds(work);
    state.SetIterationTime(taken);
    best = std::min(best, taken);
    best_baseline = std::min(best_baseline, seconds(baseline));
  }
  state.counters["best_us"] = 1e6 * best;
  state.counters[ratio_name] = best / best_baseline;
}

inline auto* add_benchmark(const std::string& name, const std::function<void(State&)>& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime();
}

}  // namespace npuref::bench
