#pragma once

#include "benchmarks/operands.hpp"

namespace npuref::bench {

/// Makes all freed memory returnable, at some cost in speed. Call it before any thread starts.
void prepare_to_measure_memory();

/// How far resident memory rises during `work`, as in a process's first call: on new threads, which
/// have no scratch from earlier calls, and with nothing left over in the allocator.
[[nodiscard]] double peak_growth_mib(const Work& work);

}  // namespace npuref::bench
