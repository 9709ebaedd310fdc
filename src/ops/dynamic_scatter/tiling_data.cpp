#include <array>

#include <npuref/ops/dynamic_scatter.hpp>

#include "ops/dynamic_scatter/plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref {

RecordLayout DynamicScatterRecord::layout() {
  using Record = DynamicScatterRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(points, "points, dropped ones included"),
      NPUREF_FIELD(channels, "floats per row"),
      NPUREF_FIELD(voxels, "voxels"),
      NPUREF_FIELD(used_cores, "cores with work"),
      NPUREF_FIELD(voxels_per_core, "voxels on each core but the last"),
      NPUREF_FIELD(voxels_last_core, "voxels on the last core"),
  };
  return kFields;
}

namespace ops::dynamic_scatter {

Tiling encode_tiling(const VoxelPlan& plan) {
  return Tiling::of(DynamicScatterRecord{.points = plan.sizes.points,
                                         .channels = plan.sizes.channels,
                                         .voxels = plan.sizes.voxels,
                                         .used_cores = plan.cores.chunk_count,
                                         .voxels_per_core = plan.cores.size,
                                         .voxels_last_core = plan.cores.last});
}

VoxelPlan decode_tiling(const VoxelPlan& planned, TilingDataValidator& validator) {
  validator.expect_equal("points", planned.sizes.points, "the inputs");
  validator.expect_equal("channels", planned.sizes.channels, "the inputs");
  validator.expect_equal("voxels", planned.sizes.voxels, "the cells in coors");
  return voxel::decode_core_partition(
      planned, {"used_cores", "voxels_per_core", "voxels_last_core"}, validator);
}

}  // namespace ops::dynamic_scatter
}  // namespace npuref
