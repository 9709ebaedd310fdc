#pragma once

#include "ops/dynamic_scatter_grad/inputs.hpp"
#include "ops/dynamic_scatter_grad/plan.hpp"
#include "tiling/tile_core.hpp"

// Each element is computed on its own, so no order of work can change a bit. The device goes voxel
// by voxel and scatters rows; `run` goes point by point and gathers them. Both call the same
// kernel.
namespace npuref::ops::dynamic_scatter_grad {

/// For a call whose offsets and order are known to be valid.
void launch_tile_loops(const VoxelPlan& plan, sim::Launch& launch, const Call& call,
                       const MutableTensorView& grad_feats);

/// Writes `grad_feats` from start to end, in one stretch for each task.
void run_kernel(const Inputs& inputs, const MutableTensorView& grad_feats);

}  // namespace npuref::ops::dynamic_scatter_grad
