#pragma once

#include <cstdint>

#include "core/memory.hpp"
#include "ops/voxel/problem.hpp"

namespace npuref::ops::voxel {

/// Takes one byte for each point.
/// @throws Error if the offsets decrease or leave [0, N], or the order is not a permutation.
void require_valid(const Groups& groups);

/// The voxel of each point, or `Groups::kDropped`.
class PointMap {
 public:
  /// Maps all points, which also validates the groups. @throws Error as `require_valid`.
  explicit PointMap(const Groups& groups);
  /// Maps some points, counted from the first of them.
  PointMap(const Groups& valid, IndexRange points);

  [[nodiscard]] const std::int32_t* voxels() const { return memory_.data<std::int32_t>(); }

 private:
  Scratch memory_;
};

}  // namespace npuref::ops::voxel
