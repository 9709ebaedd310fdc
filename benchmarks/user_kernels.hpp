#pragma once

namespace npuref::bench {

/// Registers `direct/...`, `dry_run/...` and `sweep/...`, which docs/test-your-tiling.md explains.
void add_user_kernel_benchmarks();

}  // namespace npuref::bench
