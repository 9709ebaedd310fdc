// Measures `run`, `sim`, `golden` and `check` on each cell. docs/performance.md explains the
// columns.

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include <benchmark/benchmark.h>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>

#include "benchmarks/cells.hpp"
#include "benchmarks/memory.hpp"
#include "benchmarks/operands.hpp"
#include "benchmarks/serial_share.hpp"
#include "benchmarks/streaming_loop.hpp"
#include "benchmarks/timing.hpp"
#include "benchmarks/user_kernels.hpp"
#include "core/fail.hpp"

namespace npuref::bench {
namespace {

struct Task {
  std::string name;
  void (*work)(Operands&);
};

const std::array<Task, 4>& tasks() {
  static const std::array<Task, 4> all = {{
      {"run", [](Operands& on) { run(on.call, on.outputs); }},
      {"sim", [](Operands& on) { benchmark::DoNotOptimize(simulate(on.call, on.outputs)); }},
      {"golden", [](Operands& on) { golden(on.call, on.outputs); }},
      {"check", [](Operands& on) { benchmark::DoNotOptimize(check(on.call, on.outputs)); }},
  }};
  return all;
}

/// Only the latest are kept, so that memory holds one cell at a time.
Operands& operands_of(const Cell& cell, std::int64_t scale = 1) {
  static std::optional<Operands> latest;
  static std::pair<std::string, std::int64_t> latest_key;
  if (const std::pair key(cell.name, scale); !latest || latest_key != key) {
    latest.reset();
    latest_key = key;
    return latest.emplace(cell.make_call(scale));
  }
  return *latest;
}

double best_seconds(int turns, const Work& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int turn = 0; turn < turns; ++turn) best = std::min(best, seconds(work));
  return best;
}

/// 50 ns a copy, plus three times the time to stream the bytes that the walk moves.
double sim_budget_seconds(Operands& on) {
  const sim::Traffic traffic = simulate(on.call, on.outputs).traffic;
  const double streaming = best_seconds(5, [&] { stream_through(on.read, on.written); });
  const double moved_share =
      static_cast<double>(traffic.moved_bytes) / static_cast<double>(on.bytes);
  return 50e-9 * static_cast<double>(traffic.copies) + 3 * streaming * moved_share;
}

void time_task(State& state, const Task& task, Operands& on) {
  const Work work = [&] { task.work(on); };
  if (task.name == "run") {
    return time_beside(state, work, [&] { stream_through(on.read, on.written); }, "x_stream");
  }
  time_beside(state, work, [&] { run(on.call, on.outputs); }, "x_run");
  if (task.name == "sim") {
    state.counters["x_budget"] = state.counters["best_us"] / 1e6 / sim_budget_seconds(on);
  }
}

/// `npuref test` without a kernel, on 5,000 seeded cases of up to 64K elements.
void time_case_list(State& state, std::string_view op) {
  constexpr std::int64_t kCases = 5000;
  const std::vector<Case> all = derive_cases(op, {.max_elements = 1 << 16, .random_cases = kCases});
  while (state.KeepRunning()) {
    TestReport report;
    state.SetIterationTime(seconds([&] { report = test_cases(std::span(all).last(kCases)); }));
    if (report.passed != kCases) fail("{}", to_text(report));
  }
}

void count_serial_share(State& state, const Task& task, Operands& on) {
  Parallelism best;
  for (int turn = 0; turn < 3; ++turn) {
    const Parallelism found = measure_parallelism([&] { task.work(on); });
    if (found.speedup > best.speedup) best = found;
  }
  state.counters["outside_pct"] = 100 * best.outside_share;
  state.counters["serial_pct"] = 100 * best.serial_share();
  state.counters["speedup_64"] = best.speedup;
}

/// The memory beyond inputs and outputs, and its target.
void count_memory(State& state, Operands& on) {
  for (const Task& task : tasks()) {
    state.counters[task.name + "_mib"] = peak_growth_mib([&] { task.work(on); });
  }
  const double operand_mib = static_cast<double>(on.bytes) / (1 << 20);
  state.counters["target_mib"] = 64 + 0.05 * operand_mib;
  state.counters["target_sim_mib"] = 64 + 0.25 * operand_mib;
}

/// The time for each element at ten times the cell's size over that at its own, and the memory. On
/// the way, the scatters' random accesses leave the cache, so they go on to thirty times.
void count_tenfold(State& state, const Cell& cell) {
  std::map<std::string, double> before;
  const auto step_to = [&](std::int64_t scale) {
    Operands& on = operands_of(cell, scale);
    for (const Task& task : tasks()) {
      const double each = best_seconds(3, [&] { task.work(on); }) / static_cast<double>(scale);
      const double earlier = std::exchange(before[task.name], each);
      if (scale > 1) state.counters[fmt::format("x{}_{}", scale, task.name)] = each / earlier;
    }
  };
  step_to(1);
  step_to(10);
  count_memory(state, operands_of(cell, 10));
  if (cell.problem.attributes.contains("reduce")) step_to(30);
}

/// One whose results are its counters alone.
void add_count(const std::string& name, const std::function<void(State&)>& count) {
  add_benchmark(name, [=](State& state) {
    while (state.KeepRunning()) state.SetIterationTime(seconds([&] { count(state); }));
  })->Iterations(1);
}

void add_timings() {
  add_user_kernel_benchmarks();
  for (const Cell& cell : standard_cells()) {
    for (const Task& task : tasks()) {
      add_benchmark(task.name + "/" + cell.name,
                    [=](State& state) { time_task(state, task, operands_of(cell)); });
      if (!cell.is_large()) continue;
      add_count("serial/" + task.name + "/" + cell.name,
                [=](State& state) { count_serial_share(state, task, operands_of(cell)); });
    }
  }
  for (const OperatorInfo* op : operators()) {
    if (op->planner_only) continue;
    add_benchmark("test/" + std::string(op->name),
                  [op](State& state) { time_case_list(state, op->name); });
  }
}

void add_benchmarks(std::string_view mode) {
  if (mode == "time") return add_timings();
  if (mode != "memory" && mode != "tenfold") {
    fail("there is no mode '{}'; give time, memory or tenfold", mode);
  }
  prepare_to_measure_memory();
  for (const Cell& cell : standard_cells()) {
    if (!cell.is_large()) continue;
    if (mode == "memory") {
      add_count("memory/" + cell.name,
                [=](State& state) { count_memory(state, operands_of(cell)); });
    } else if (cell.problem.dtype == DType::f32) {
      add_count("tenfold/" + cell.name, [=](State& state) { count_tenfold(state, cell); });
    }
  }
}

}  // namespace
}  // namespace npuref::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (argc > 2) npuref::fail("{} arguments are not options; give one mode at most", argc - 1);
  benchmark::SetDefaultTimeUnit(benchmark::kMicrosecond);
  npuref::bench::add_benchmarks(argc == 2 ? argv[1] : "time");
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
