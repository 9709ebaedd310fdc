#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "operator/operator.hpp"
#include "ops/voxel/point_map.hpp"
#include "ops/voxel/problem.hpp"

namespace npuref {
class TilingDataValidator;
}

namespace npuref::ops::voxel {

/// The point indices that a core holds at a time. The vendor's kernels fail on a larger voxel.
inline constexpr std::int64_t kIndexCapacity = 1000;
inline constexpr UbBuffer kOffsetsBuffer = {"offsets", kBlockBytes};
inline constexpr UbBuffer kIndexBuffer = {"point indices", kIndexCapacity* kIndexBytes};

/// Both directions assign consecutive voxels to the cores, and a voxel is a tile.
struct VoxelPlan {
  Sizes sizes;
  Reduce reduce = Reduce::max;
  Partition cores = {};

  [[nodiscard]] static VoxelPlan of(const Sizes& sizes, Reduce reduce, const Platform& platform) {
    return {sizes, reduce, Partition::over_cores(sizes.voxels, platform.cores)};
  }
  [[nodiscard]] std::int64_t tiling_key() const { return 100 + static_cast<std::int64_t>(reduce); }
  [[nodiscard]] std::int64_t block_dim() const {
    return std::max<std::int64_t>(cores.chunk_count, 1);
  }
};

/// Completes `described`, which has the tiling data and any operator-specific hazard.
[[nodiscard]] Plan explain(const VoxelPlan& plan, Plan described, std::span<const UbBuffer> buffers,
                           const Platform& platform);

/// The field names for the members of `VoxelPlan::cores`.
struct CoreFields {
  std::string_view cores;
  std::string_view voxels_per_core;
  std::string_view voxels_last_core;
};

/// The plan with the tiling data's partition, after validating that and the launch values.
[[nodiscard]] VoxelPlan decode_core_partition(const VoxelPlan& planned, const CoreFields& fields,
                                              TilingDataValidator& validator);

/// Locates an element of a tensor that has a row of `width` elements for each voxel.
[[nodiscard]] ElementLocation locate_in_voxel_rows(const VoxelPlan& plan, std::int64_t width,
                                                   std::int64_t index);

/// Locates the elements of a tensor that has a row of `width` elements for each point.
class PointLocator {
 public:
  PointLocator(const VoxelPlan& plan, const Groups& groups, std::int64_t width);
  [[nodiscard]] ElementLocation operator()(std::int64_t index) const;

 private:
  [[nodiscard]] ElementLocation locate_point(std::int64_t point) const;

  VoxelPlan plan_;
  std::int64_t width_;
  PointMap map_;
  /// For each point, the start of the contiguous range of points on its core.
  std::vector<std::int32_t> contiguous_starts_;
};

}  // namespace npuref::ops::voxel
