#pragma once

#include <cstddef>
#include <cstdint>

#include <npuref/input_builder.hpp>

#include "ops/voxel/problem.hpp"

namespace npuref::ops::voxel {

/// @throws Error unless some cloud has this many points in this many voxels.
void require_possible(const Sizes& sizes);

/// Whether the user specified a distribution for `input` that is not a pattern of `draw_cloud`.
[[nodiscard]] bool replaces_cloud(const InputBuilder& builder, std::size_t input);

/// Draws the `coors` of a shuffled cloud that has exactly `sizes.voxels` voxels, with the random
/// bits and the pattern of `input`. Without a pattern, the voxels are unevenly filled and within
/// the vendor's grid, and about one point in sixteen is dropped, unless the voxels need them.
[[nodiscard]] Tensor draw_cloud(const Sizes& sizes, const InputBuilder& builder, std::size_t input);

}  // namespace npuref::ops::voxel
