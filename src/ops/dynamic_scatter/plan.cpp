#include "ops/dynamic_scatter/plan.hpp"

#include "ops/dynamic_scatter/kernel.hpp"

namespace npuref::ops::dynamic_scatter {

Buffers::Buffers(const VoxelPlan& plan)
    : point{"point row", plan.sizes.row_bytes()},
      accumulator{"running row", Accumulator::padded(plan.sizes.channels) * voxel::kFloatBytes} {
  if (plan.reduce == Reduce::max) {
    argmax = {"winners", accumulator.bytes};
    mask = {"mask row", plan.sizes.mask_row_bytes()};
  }
}

Plan explain(const VoxelPlan& plan, const Platform& platform) {
  return voxel::explain(plan,
                        {.tiling = encode_tiling(plan), .strategy = {}, .is_vendor_tiling = false},
                        Buffers(plan).all(), platform);
}

}  // namespace npuref::ops::dynamic_scatter
