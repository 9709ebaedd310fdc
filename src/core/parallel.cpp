#include "core/parallel.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <npuref/limits.hpp>
#include <npuref/runtime.hpp>

#include "core/fail.hpp"
#include "core/float_environment.hpp"
#include "core/interruption.hpp"
#include "core/system_limits.hpp"

namespace npuref {
namespace {

// Tuned on an Ice Lake Xeon: with less than this for each thread, waking one costs more than it
// saves.
constexpr std::int64_t kMinBytesPerThread = std::int64_t{192} << 10;

// A forked child has oneTBB's locks and bookkeeping but none of its threads, so it stays serial.
std::atomic<bool> is_forked_child = false;

constexpr auto kPoolSize = tbb::global_control::max_allowed_parallelism;

/// oneTBB aborts if it cannot start a worker, so workers get at most half of `ulimit -v`.
std::int64_t get_max_thread_count() {
  constexpr std::int64_t kWorkerBytes = std::int64_t{72}
                                        << 20;  // A stack and glibc's malloc arena.
  return 1 + get_address_space_limit() / 2 / kWorkerBytes;
}

bool may_use_threads() {
  [[maybe_unused]] static const bool is_initialized = [] {
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
    if (get_max_thread_count() < tbb::info::default_concurrency()) {
      static const tbb::global_control smaller_pool(kPoolSize, get_max_thread_count());
    }
    return true;
  }();
  return !is_forked_child;
}

/// `count`, or fewer if the limits on this process require it. It starts and joins the threads,
/// since a limit on processes shows in no other way.
std::int64_t limit_thread_count(std::int64_t count) {
  static std::atomic<std::int64_t> verified_count = 1;
  count = std::min(count, get_max_thread_count());
  if (count <= verified_count) return count;
  std::latch finished(1);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  try {
    while (std::ssize(threads) + 1 < count) threads.emplace_back([&] { finished.wait(); });
    verified_count = count;
  } catch (const std::system_error&) {
    count = 1 + std::ssize(threads) / 2;  // Other processes share the limit.
  }
  finished.count_down();
  return count;
}

}  // namespace

std::int64_t thread_count() {
  return may_use_threads() ? tbb::this_task_arena::max_concurrency() : 1;
}

void with_threads(std::int64_t threads, const std::function<void()>& work) {
  if (threads < 1 || threads > limits::kThreads) {
    fail("{} threads were asked for; give a count from 1 to {}", threads, limits::kThreads);
  }
  if (!may_use_threads()) return work();
  // The pool's size is process-wide, so it is only ever raised; the arena does the limiting.
  std::optional<tbb::global_control> larger_pool;
  if (static_cast<std::size_t>(threads) > tbb::global_control::active_value(kPoolSize)) {
    threads = limit_thread_count(threads);
    larger_pool.emplace(kPoolSize, static_cast<std::size_t>(threads));
  }
  tbb::task_arena(static_cast<int>(threads)).execute(work);
}

std::int64_t choose_thread_count(std::int64_t work_bytes) {
  const std::int64_t useful_count = work_bytes / kMinBytesPerThread;
  return useful_count < 2 ? 1 : std::min(useful_count, thread_count());
}

void parallel_for(std::int64_t count, std::int64_t work_bytes,
                  FunctionRef<void(std::int64_t)> task) {
  Interruption* const interruption = get_current_interruption();
  const auto run_range = [task, interruption](std::int64_t begin, std::int64_t end) {
    const DefaultFloatEnvironment environment;
    for (std::int64_t index = begin; index < end; ++index) {
      if (interruption != nullptr) poll_interruption();
      task(index);
    }
  };
  if (count < 2 || choose_thread_count(work_bytes) < 2) return run_range(0, count);
  // A context that is not bound to the caller's, whose cancellation would skip some indices.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  // Isolated, or a thread that waits here could start an outer task, such as a user's kernel, on
  // top of the one that it is in.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(
        tbb::blocked_range<std::int64_t>(0, count),
        [&](const tbb::blocked_range<std::int64_t>& range) {
          const InterruptionScope scope(interruption);
          run_range(range.begin(), range.end());
        },
        context);
  });
  if (context.is_group_execution_cancelled()) {
    fail(
        "a callback cancelled npuref's oneTBB context, so its results are incomplete; throw an "
        "exception from the callback instead");
  }
}

}  // namespace npuref
