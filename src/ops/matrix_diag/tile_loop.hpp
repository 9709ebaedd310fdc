#pragma once

#include <npuref/tensor.hpp>

#include "ops/matrix_diag/plan.hpp"
#include "tiling/tile_core.hpp"

namespace npuref::ops::matrix_diag {

void launch_tile_loops(const DiagPlan& plan, sim::Launch& launch, const TensorView& x,
                       const MutableTensorView& y);

/// Writes `y` with the same kernel. A task is a run of the plan's cores, with adjacent tiles
/// merged.
void run_kernel(const Sizes& sizes, const Platform& platform, const TensorView& x,
                const MutableTensorView& y);

}  // namespace npuref::ops::matrix_diag
