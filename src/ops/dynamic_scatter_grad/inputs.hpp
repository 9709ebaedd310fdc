#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "operator/reference.hpp"
#include "ops/dynamic_scatter_grad/kernel.hpp"
#include "ops/voxel/point_map.hpp"

namespace npuref::ops::dynamic_scatter_grad {

inline constexpr std::size_t kGradVoxelFeats = 0;
inline constexpr std::size_t kOffsets = 1;
inline constexpr std::size_t kOrder = 2;
inline constexpr std::size_t kMask = 3;
inline constexpr std::size_t kGradFeats = 0;

/// Of a call that is bound.
[[nodiscard]] voxel::Sizes get_sizes(const Call& call);

[[nodiscard]] voxel::Groups get_groups(const Call& call);

/// A map from points to voxels may take 60 MiB, and 5 % of the operands or else a byte per point.
[[nodiscard]] std::int64_t get_max_mapped_points(const voxel::Sizes& sizes);

/// A call's inputs, validated in full and ready for the kernel. It borrows them.
struct Inputs {
  explicit Inputs(const Call& call);

  /// Calls `body` for consecutive blocks of points, with a gradient whose point 0 is the block's
  /// first.
  void for_each_block(FunctionRef<void(IndexRange points, const Gradient& block)> body) const;

  voxel::Sizes sizes;
  voxel::Groups groups;
  /// Absent for a large cloud of narrow rows, where it would add too much to their memory.
  std::optional<voxel::PointMap> map;
  Gradient gradient;
};

/// Writes the rows of some points to `target`.
void gather_rows(const Gradient& gradient, IndexRange points, std::byte* target, bool stream);

[[nodiscard]] std::unique_ptr<Reference> make_reference(const Call& call);

}  // namespace npuref::ops::dynamic_scatter_grad
