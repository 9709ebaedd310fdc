#pragma once

#include <array>

#include "ops/voxel/plan.hpp"

// The plan covers the reduction. On a device the grouping is the work of other operators.
namespace npuref::ops::dynamic_scatter {

using voxel::VoxelPlan;

/// A core's buffers besides those for the offsets and point indices. Unused ones are empty.
struct Buffers {
  UbBuffer point;
  UbBuffer accumulator;
  UbBuffer argmax;
  UbBuffer mask;

  explicit Buffers(const VoxelPlan& plan);
  [[nodiscard]] std::array<UbBuffer, 6> all() const {
    return {voxel::kOffsetsBuffer, voxel::kIndexBuffer, point, accumulator, argmax, mask};
  }
};

[[nodiscard]] Plan explain(const VoxelPlan& plan, const Platform& platform);

// Encoding and decoding, in tiling_data.cpp.
[[nodiscard]] Tiling encode_tiling(const VoxelPlan& plan);
/// The result is valid only if `validator.is_executable()`.
[[nodiscard]] VoxelPlan decode_tiling(const VoxelPlan& planned, TilingDataValidator& validator);

}  // namespace npuref::ops::dynamic_scatter
