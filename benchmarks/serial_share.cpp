#include "benchmarks/serial_share.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include <npuref/runtime.hpp>

#include "core/fail.hpp"
#include "core/parallel.hpp"

namespace npuref::bench {

using Task = FunctionRef<void(std::int64_t)>;

// The two ends of the linker's --wrap.
void real_parallel_for(std::int64_t count, std::int64_t work_bytes,
                       Task task) asm("__real_" NPUREF_PARALLEL_FOR);
void diverted_parallel_for(std::int64_t count, std::int64_t work_bytes,
                           Task task) asm("__wrap_" NPUREF_PARALLEL_FOR);

namespace {

/// The time in parallel regions.
struct Regions {
  double seconds_on_one = 0;
  double seconds_on_many = 0;
};
Regions* measured = nullptr;

/// Unlike wall time, it stands still while another process has the core.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

void diverted_parallel_for(std::int64_t count, std::int64_t work_bytes, Task task) {
  if (measured == nullptr) return real_parallel_for(count, work_bytes, task);
  Regions& outer = *measured;
  const auto threads = static_cast<double>(choose_thread_count(work_bytes));
  const double start = thread_seconds();
  double task_start = start;
  double longest = 0;
  real_parallel_for(count, /*work_bytes=*/0, [&](std::int64_t index) {
    Regions nested;
    measured = &nested;
    task(index);
    const double now = thread_seconds();
    const double taken = now - std::exchange(task_start, now);
    longest = std::max(longest, taken - nested.seconds_on_one + nested.seconds_on_many);
  });
  measured = &outer;
  outer.seconds_on_one += task_start - start;
  outer.seconds_on_many += std::max(longest, (task_start - start) / threads);
}

Parallelism measure_parallelism(const Work& work) {
  Regions regions;
  double total = 0;
  with_threads(kManyThreads, [&] {
    measured = &regions;
    const double start = thread_seconds();
    work();
    total = thread_seconds() - start;
    measured = nullptr;
  });
  if (regions.seconds_on_one == 0) fail("no parallel region was seen; link npuref statically");
  const double outside = total - regions.seconds_on_one;
  return {outside / total, total / (outside + regions.seconds_on_many)};
}

}  // namespace npuref::bench
