#pragma once

#include <cstddef>
#include <cstdint>

#include "core/function_ref.hpp"

namespace npuref::testing {

/// Calls `task` for each index below `task_count`, `job_count` at a time. After an exception no
/// further task starts, and one exception reaches the caller.
///
/// Users' code may block, and may need more stack than oneTBB's threads have. So if
/// `runs_user_code`, or if the caller's arena has too few threads, each job has a dedicated thread.
void run_jobs(std::size_t task_count, std::int64_t job_count, bool runs_user_code,
              FunctionRef<void(std::size_t index)> task);

}  // namespace npuref::testing
