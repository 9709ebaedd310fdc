#pragma once

#include <cstdint>
#include <span>

#include "core/function_ref.hpp"
#include "core/memory.hpp"
#include "ops/voxel/cells.hpp"

namespace npuref::ops::voxel {

/// A stable radix sort of points by their cell, least significant digit first.
class PointSort {
 public:
  static constexpr std::int64_t kBytesPerPoint = 16;

  /// A point with its sort key.
  struct Entry {
    std::uint32_t key;
    std::int32_t point;
  };
  /// Writes the entries at some positions of an array.
  using Fill = FunctionRef<void(IndexRange positions, Entry* entries)>;

  /// Sorts all points, which `tasks` partitions. The last of `keys` is the most significant.
  PointSort(Coordinates coors, std::span<const Key> keys, const Tasks& tasks);
  /// Sorts the entries that `fill` gives. Their keys run from 1 to `largest_key`.
  PointSort(Coordinates coors, Fill fill, std::uint32_t largest_key, const Tasks& tasks);

  [[nodiscard]] std::int64_t voxels() const { return first_voxels_.back(); }

  /// Writes the points from `first_position` on, and their voxels from `first_voxel` on.
  void write(const GroupTargets& targets, std::int64_t first_position,
             std::int64_t first_voxel) const;

 private:
  PointSort(Coordinates coors, const Tasks& tasks);

  void sort(Fill fill, std::uint32_t largest_key);
  template <class Differ>
  void find_voxel_starts(const Differ& differ);

  Coordinates coors_;
  Tasks tasks_;
  Scratch first_memory_;
  Scratch second_memory_;
  Scratch counts_memory_;
  Entry* sorted_;
  /// The sort's second buffer. Afterwards each task's part lists its voxels' first points, keyed by
  /// position.
  Entry* scratch_;
  /// For each task and for the end: the voxels that start before it.
  std::span<std::int64_t> first_voxels_;
};

}  // namespace npuref::ops::voxel
