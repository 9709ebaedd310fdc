#pragma once

#include <cstdint>

#include "core/function_ref.hpp"

// All of npuref's parallelism, on oneTBB and within the caller's arena.
namespace npuref {

/// How many threads are worth waking for work that takes as long as moving `work_bytes` in cache.
[[nodiscard]] std::int64_t choose_thread_count(std::int64_t work_bytes);

/// Calls `task` once for each index below `count`, in the default floating-point environment, and
/// returns when all are done. It stays on this thread, in index order, unless more are useful.
/// Cancelling the caller's oneTBB task group has no effect on it. @throws Interrupted
void parallel_for(std::int64_t count, std::int64_t work_bytes,
                  FunctionRef<void(std::int64_t index)> task);

}  // namespace npuref
