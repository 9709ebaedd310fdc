#pragma once

#include <cstdint>
#include <optional>

#include <npuref/ops/dynamic_scatter.hpp>

#include "ops/voxel/buckets.hpp"
#include "ops/voxel/point_sort.hpp"
#include "ops/voxel/problem.hpp"

namespace npuref::ops::voxel {

/// Sorts points by their cell, in parallel, keeping the order of those that share one.
///
/// It counts the voxels before it writes anything, so that the outputs can be sized in between.
class Grouping {
 public:
  /// `coordinates` is i32 [N, 3] or [N, 4], and is borrowed.
  /// @throws Error for a point past the grid, if that is the policy.
  Grouping(const TensorView& coordinates, OutOfGrid policy);

  [[nodiscard]] std::int64_t voxels() const;

  /// Fills the offsets, the order and, unless it is null, `voxel_coors`.
  Groups write(std::int32_t* offsets, std::int32_t* order, std::int32_t* voxel_coors) const;

 private:
  std::int64_t points_;
  // One of these two is in use.
  std::optional<PointSort> sorted_;
  std::optional<Buckets> buckets_;
};

}  // namespace npuref::ops::voxel
