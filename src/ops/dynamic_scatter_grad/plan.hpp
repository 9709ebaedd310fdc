#pragma once

#include <array>

#include "ops/voxel/plan.hpp"

namespace npuref::ops::dynamic_scatter_grad {

using voxel::VoxelPlan;

/// A core's buffers besides those for the offsets and point indices. Unused ones are empty.
struct Buffers {
  UbBuffer gradient;
  UbBuffer mask;
  UbBuffer constants;
  UbBuffer result;

  explicit Buffers(const VoxelPlan& plan);
  [[nodiscard]] std::array<UbBuffer, 6> all() const {
    return {gradient, voxel::kOffsetsBuffer, voxel::kIndexBuffer, mask, constants, result};
  }
};

[[nodiscard]] Plan explain(const VoxelPlan& plan, const Platform& platform);

// Encoding and decoding, in tiling_data.cpp.
[[nodiscard]] Tiling encode_tiling(const VoxelPlan& plan, const Platform& platform);
/// The result is valid only if `validator.is_executable()`.
[[nodiscard]] VoxelPlan decode_tiling(const VoxelPlan& planned, const Platform& platform,
                                      TilingDataValidator& validator);

}  // namespace npuref::ops::dynamic_scatter_grad
