#pragma once

#include <atomic>
#include <cstdint>

#include "core/parallel.hpp"
#include "core/partition.hpp"

namespace npuref {

/// Partitions work whose results do not depend on its order: one task if `work_bytes` needs a
/// single thread, else `tasks_per_thread` for each. All but the last have a multiple of `multiple`
/// items.
[[nodiscard]] inline Partition partition_into_tasks(std::int64_t item_count,
                                                    std::int64_t work_bytes,
                                                    std::int64_t multiple = 1,
                                                    std::int64_t tasks_per_thread = 4) {
  const std::int64_t threads = choose_thread_count(work_bytes);
  if (threads == 1) return Partition::by_size(item_count, item_count);
  return Partition::by_size(item_count,
                            align_up(ceil_div(item_count, tasks_per_thread * threads), multiple));
}

/// Calls `body(range)` in parallel for each task of `partition_into_tasks`.
template <class Body>
void for_each_task(std::int64_t item_count, std::int64_t work_bytes, const Body& body,
                   std::int64_t multiple = 1) {
  const Partition tasks = partition_into_tasks(item_count, work_bytes, multiple);
  parallel_for(tasks.chunk_count, work_bytes, [&](std::int64_t task) { body(tasks[task]); });
}

/// Whether `predicate` holds for an index below `count`. No early exit, so that the loop
/// vectorizes.
template <class Predicate>
[[nodiscard]] bool any_of(std::int64_t count, const Predicate& predicate) {
  std::atomic<bool> found = false;
  for_each_task(count, 4 * count, [&](IndexRange task) {
    int matched = 0;
    for (std::int64_t index = task.begin; index < task.end(); ++index) {
      matched |= predicate(index) ? 1 : 0;
    }
    if (matched != 0) found = true;
  });
  return found;
}

}  // namespace npuref
