#pragma once

#include <npuref/run.hpp>

#include "ops/dynamic_scatter/plan.hpp"
#include "tiling/tile_core.hpp"

// Both functions take outputs that already hold the grouping. A voxel's points are accumulated in
// that order, so the partition of the voxels does not affect the result.
namespace npuref::ops::dynamic_scatter {

void launch_tile_loops(const VoxelPlan& plan, sim::Launch& launch, const TensorView& feats,
                       const Outputs& outputs);

/// A task is a run of the plan's cores.
void run_kernel(const VoxelPlan& plan, const voxel::Groups& groups, const TensorView& feats,
                const Outputs& outputs);

}  // namespace npuref::ops::dynamic_scatter
