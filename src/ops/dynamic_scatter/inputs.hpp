#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <npuref/operator.hpp>

#include "operator/reference.hpp"
#include "ops/voxel/grouping.hpp"

namespace npuref::ops::dynamic_scatter {

inline constexpr std::size_t kFeats = 0;
inline constexpr std::size_t kCoors = 1;

inline constexpr std::size_t kVoxelFeats = 0;
inline constexpr std::size_t kVoxelCoors = 1;
inline constexpr std::size_t kOffsets = 2;
inline constexpr std::size_t kOrder = 3;
inline constexpr std::size_t kMask = 4;

inline constexpr std::size_t kOutOfGrid = 2;

[[nodiscard]] OutOfGrid get_policy(const Call& call);

/// A call's points, validated and sorted into voxels. It borrows the inputs.
struct SortedPoints {
  explicit SortedPoints(const Call& call);

  /// Fills the three outputs that the grouping determines.
  [[nodiscard]] voxel::Groups write_groups(const Outputs& bound) const;

  voxel::Sizes sizes;
  voxel::Grouping grouping;
};

/// Sorts `coors`, and stores the result in `bound.state`. Without data, the count is the attribute.
[[nodiscard]] std::int64_t count_voxels(const BoundCall& bound);

/// Fills the outputs that the sort in `bound.state` determines, then frees that sort's memory.
[[nodiscard]] voxel::Groups write_groups_and_free_sort(const BoundCall& bound,
                                                       const Outputs& outputs);

/// Fills the offsets and order of bound outputs with the grouping that the definition gives.
/// `candidate` only saves time: its result is verified, and replaced if it is incorrect.
voxel::Groups write_reference_groups(const Call& call, const voxel::Grouping& candidate,
                                     const Outputs& outputs);

/// The groups in well-typed outputs, if both their tensors satisfy the definition exactly.
[[nodiscard]] std::optional<voxel::Groups> find_correct_groups(const Outputs& outputs,
                                                               const Call& call);

/// The grouping of a call's points, in memory of its own.
struct OwnedGroups {
  explicit OwnedGroups(const Call& call);

  voxel::Sizes sizes;
  Outputs tensors;
  voxel::Groups groups;
};

[[nodiscard]] std::unique_ptr<Reference> make_reference(const Call& call);

}  // namespace npuref::ops::dynamic_scatter
