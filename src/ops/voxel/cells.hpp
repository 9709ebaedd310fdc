#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "ops/voxel/problem.hpp"

// The types of a grouping: cells, their sort keys, and the partition of points into tasks.
namespace npuref::ops::voxel {

/// (batch, x, y, z). Unsigned, so that a negative coordinate is past every limit.
inline constexpr std::size_t kCellAxes = kAxes + 1;
using Cell = std::array<std::uint32_t, kCellAxes>;

/// The rows of `coors`. Without a batch column, every point is in batch 0.
struct Coordinates {
  const std::int32_t* data;
  std::int64_t column_count;

  [[nodiscard]] const std::int32_t* get_row(std::int64_t point) const {
    return data + column_count * point;
  }
  [[nodiscard]] Cell operator[](std::int64_t point) const {
    const auto* const end = reinterpret_cast<const std::uint32_t*>(get_row(point + 1));
    return {column_count == kAxes ? 0 : end[-4], end[-3], end[-2], end[-1]};
  }
};

/// All ones for a cell within the limits, which are powers of two; otherwise zero. No branch, as
/// dropped points come at random.
[[nodiscard]] inline std::uint32_t kept_bits(const Cell& cell, const Cell& limits) {
  const std::uint32_t excess = (cell[0] & -limits[0]) | (cell[1] & -limits[1]) |
                               (cell[2] & -limits[2]) | (cell[3] & -limits[3]);
  return -static_cast<std::uint32_t>(excess == 0);
}

struct Box {
  Cell low = {~0U, ~0U, ~0U, ~0U};
  Cell high = {};

  void include(const Cell& other_low, const Cell& other_high) {
    for (std::size_t axis = 0; axis < kCellAxes; ++axis) {
      low[axis] = std::min(low[axis], other_low[axis]);
      high[axis] = std::max(high[axis], other_high[axis]);
    }
  }
  [[nodiscard]] std::uint32_t extent(std::size_t axis) const {
    return low[axis] > high[axis] ? 0 : high[axis] - low[axis] + 1;
  }
};

/// The smallest box that holds those of some points that lie within the limits.
[[nodiscard]] Box compute_bounding_box(Coordinates coors, IndexRange points, const Cell& limits);

/// Numbers the kept cells from 1 to `largest`, and gives 0 to the others.
struct Key {
  Cell limits;
  Cell low;
  Cell weights;
  std::uint32_t largest;

  std::uint32_t operator()(const Cell& cell) const {
    const std::uint32_t number = 1 + (cell[0] - low[0]) * weights[0] +
                                 (cell[1] - low[1]) * weights[1] + (cell[2] - low[2]) * weights[2] +
                                 (cell[3] - low[3]) * weights[3];
    return number & kept_bits(cell, limits);
  }
};

inline constexpr std::int64_t kKeyBatch = 256;

/// Writes the keys of some points.
void find_keys(Coordinates coors, IndexRange points, const Key& key, std::uint32_t* keys);

/// Calls `take(points, keys)` for batches of that many points. It may overwrite the keys.
template <class Take>
void for_each_key_batch(Coordinates coors, IndexRange points, const Key& key, Take take) {
  alignas(kCacheLineBytes) std::array<std::uint32_t, kKeyBatch> keys;
  for (std::int64_t begin = points.begin; begin < points.end(); begin += kKeyBatch) {
    const IndexRange batch{begin, std::min(kKeyBatch, points.end() - begin)};
    find_keys(coors, batch, key, keys.data());
    take(batch, std::span(keys).first(batch.count));
  }
}

struct Tasks {
  Partition partition;
  std::int64_t work_bytes;

  /// One task for each thread that so many points can keep busy.
  [[nodiscard]] static Tasks over(std::int64_t points) {
    const std::int64_t bytes = 16 * points;
    return {Partition::over_cores(points, choose_thread_count(bytes)), bytes};
  }

  template <class Body>
  void run(const Body& body) const {
    parallel_for(partition.chunk_count, work_bytes,
                 [&](std::int64_t task) { body(task, partition[task]); });
  }
};

/// Where grouped points go.
struct GroupTargets {
  std::int32_t* offsets;
  std::int32_t* order;
  std::int32_t* voxel_coors;  ///< May be null.
};

}  // namespace npuref::ops::voxel
