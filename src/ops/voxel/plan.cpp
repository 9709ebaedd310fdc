#include "ops/voxel/plan.hpp"

#include "core/fail.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops::voxel {

Plan explain(const VoxelPlan& plan, Plan described, std::span<const UbBuffer> buffers,
             const Platform& platform) {
  described.tiling.tiling_key = plan.tiling_key();
  described.tiling.block_dim = plan.block_dim();
  described.tiling.workspace_bytes = 0;
  described.strategy = to_string(plan.reduce);
  described.unit = "voxels";
  described.split = make_core_groups(plan.cores, [](std::int64_t voxels) { return voxels; });
  add_buffers(described, buffers, platform.ub_bytes);
  return described;
}

VoxelPlan decode_core_partition(const VoxelPlan& planned, const CoreFields& fields,
                                TilingDataValidator& validator) {
  const std::int64_t min_count = std::min<std::int64_t>(planned.sizes.voxels, 1);
  VoxelPlan plan = planned;
  plan.cores = {.chunk_count = validator.get_bounded(fields.cores, min_count, limits::kCores),
                .size = validator.get_bounded(fields.voxels_per_core, min_count, kTwoTo32),
                .last = validator.get_bounded(fields.voxels_last_core, 0, kTwoTo32)};
  validator.expect_equal("tiling_key", plan.tiling_key(), "the attribute reduce");
  if (!validator.is_executable()) return plan;
  validator.expect_equal("block_dim", plan.block_dim(), fields.cores);
  if (plan.cores.total() != plan.sizes.voxels) {
    validator.report_error(
        fields.voxels_last_core,
        fmt::format("{}, {} and {} cover {} voxels, but there are {}", fields.cores,
                    fields.voxels_per_core, fields.voxels_last_core, plan.cores.total(),
                    plan.sizes.voxels));
  }
  return plan;
}

ElementLocation locate_in_voxel_rows(const VoxelPlan& plan, std::int64_t width,
                                     std::int64_t index) {
  const std::int64_t voxel = index / width;
  if (voxel >= plan.cores.total()) return {};
  const std::int64_t core = plan.cores.find_chunk(voxel);
  return {.core = core,
          .tile = voxel - plan.cores[core].begin,
          .core_begin = plan.cores[core].begin * width,
          .burst_begin = voxel * width,
          .burst_end = (voxel + 1) * width};
}

PointLocator::PointLocator(const VoxelPlan& plan, const Groups& groups, std::int64_t width)
    : plan_(plan), width_(width), map_(groups), contiguous_starts_(groups.order.size()) {
  for (std::int32_t point = 1; point < std::ssize(contiguous_starts_); ++point) {
    const bool continues = locate_point(point).core == locate_point(point - 1).core;
    contiguous_starts_[point] = continues ? contiguous_starts_[point - 1] : point;
  }
}

ElementLocation PointLocator::operator()(std::int64_t index) const {
  const std::int64_t point = index / width_;
  ElementLocation location = locate_point(point);
  location.core_begin = contiguous_starts_[point] * width_;
  location.burst_begin = point * width_;
  location.burst_end = (point + 1) * width_;
  return location;
}

ElementLocation PointLocator::locate_point(std::int64_t point) const {
  const std::int32_t voxel = map_.voxels()[point];
  return voxel == Groups::kDropped ? ElementLocation{} : locate_in_voxel_rows(plan_, 1, voxel);
}

}  // namespace npuref::ops::voxel
