#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/voxel/point_sort.hpp"

namespace npuref::ops::voxel {

/// Groups a large cloud with the output as working space.
///
/// A bitmap of cells counts the voxels. Then the points are distributed into buckets of consecutive
/// cells, and each bucket is sorted in the cache. Such a point takes four bytes: its cell within
/// the bucket, and its index within a chunk of consecutive points. Its position tells the chunk.
class Buckets {
 public:
  static constexpr std::int64_t kMaxCells = std::int64_t{1} << 30;

  /// Counts the voxels. `coors` is borrowed.
  Buckets(Coordinates coors, std::int64_t points, const Key& key);

  [[nodiscard]] std::int64_t voxels() const { return first_voxels_.back(); }
  void write(const GroupTargets& targets) const;

 private:
  struct Bitmaps;

  void count_points(IndexRange points, const Bitmaps& bitmaps, std::int64_t task);
  void count_voxels(const Bitmaps& bitmaps);
  void distribute(IndexRange points, std::int32_t* order) const;
  void unpack(std::int64_t bucket, const std::int32_t* distributed, IndexRange positions,
              PointSort::Entry* entries) const;
  void sort(std::int64_t bucket, const Tasks& tasks, const GroupTargets& targets) const;

  [[nodiscard]] std::int64_t count_points_in(std::int64_t bucket) const {
    return first_positions_[bucket + 1] - first_positions_[bucket];
  }
  /// Where each chunk's points start within a bucket.
  [[nodiscard]] std::span<std::uint32_t> get_starts(std::int64_t bucket) const {
    return {starts_.data<std::uint32_t>() + bucket * chunks_, static_cast<std::size_t>(chunks_)};
  }

  Coordinates coors_;
  Key key_;
  int cell_bits_;   ///< A bucket has 2^cell_bits cells. Bucket 0 holds the dropped points.
  int chunk_bits_;  ///< A chunk has 2^chunk_bits points.
  std::int64_t buckets_;
  std::int64_t chunks_;
  Tasks tasks_;  ///< Aligned to chunks.
  Scratch starts_;
  // For each bucket and for the end: the points and the voxels before it.
  std::vector<std::int64_t> first_positions_;
  std::vector<std::int64_t> first_voxels_;
};

}  // namespace npuref::ops::voxel
