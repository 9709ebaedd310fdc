#include "testing/runner/jobs.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <limits>
#include <vector>

#include <oneapi/tbb/task_arena.h>

#include <npuref/runtime.hpp>

#include "core/interruption.hpp"
#include "core/parallel.hpp"

namespace npuref::testing {
namespace {

/// The main thread's limit, so that a kernel which runs with one job also runs with several.
std::size_t get_stack_bytes() {
  constexpr rlim_t kMinStackBytes = rlim_t{8} << 20;
  constexpr rlim_t kUnlimitedStackBytes = rlim_t{256} << 20;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? kUnlimitedStackBytes
                                         : std::max(limit.rlim_cur, kMinStackBytes);
}

/// Runs `job`, which must not throw, on this thread and on up to `job_count - 1` new ones: fewer if
/// the system has no more to give, since results do not depend on the count. `std::thread` cannot
/// set a stack size.
void run_on_dedicated_threads(std::int64_t job_count, std::function<void()> job) {
  std::vector<pthread_t> threads;
  threads.reserve(job_count);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, get_stack_bytes());
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  for (pthread_t thread{}; std::ssize(threads) + 1 < job_count &&
                           pthread_create(&thread, &attributes, start, &job) == 0;) {
    threads.push_back(thread);
  }
  pthread_attr_destroy(&attributes);
  job();
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

}  // namespace

void run_jobs(std::size_t task_count, std::int64_t job_count, bool runs_user_code,
              FunctionRef<void(std::size_t)> task) {
  std::atomic<std::size_t> next_index = 0;
  const std::function<void()> run_tasks = [&] {
    for (std::size_t index = next_index++; index < task_count; index = next_index++) task(index);
  };
  job_count = std::min(job_count, static_cast<std::int64_t>(task_count));
  if (job_count <= 1) return run_tasks();

  std::atomic_flag has_thrown;
  std::exception_ptr first_exception;
  const auto catch_exception = [&](FunctionRef<void()> job) {
    try {
      job();
    } catch (...) {
      next_index = task_count;
      if (!has_thrown.test_and_set()) first_exception = std::current_exception();
    }
  };
  if (runs_user_code || job_count > thread_count()) {
    const std::int64_t threads_per_job = std::max<std::int64_t>(thread_count() / job_count, 1);
    Interruption* const interruption = get_current_interruption();
    run_on_dedicated_threads(job_count, [&] {
      const InterruptionScope scope(interruption);
      catch_exception([&] { with_threads(threads_per_job, run_tasks); });
    });
  } else {
    // Threads without a task help with a large one. A job is isolated, so that a thread which waits
    // within one task never starts another job on top of it.
    parallel_for(job_count, std::numeric_limits<std::int64_t>::max(), [&](std::int64_t) {
      catch_exception([&] { tbb::this_task_arena::isolate(run_tasks); });
    });
  }
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace npuref::testing
