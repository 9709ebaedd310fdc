#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "ops/voxel/plan.hpp"
#include "tiling/simulation.hpp"

// The steps that the scatters' tile loops share.
namespace npuref::ops::voxel {

using Core = sim::TileCore;

[[nodiscard]] inline sim::Region get_row_region(std::int64_t row, std::int64_t row_bytes) {
  return {.offset_bytes = capped_product(row, row_bytes), .row_bytes = row_bytes};
}

template <class T, class Byte>
[[nodiscard]] auto* get_elements(const sim::Tile<Byte>& tile) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(tile.data);
}

/// Reads valid groups through a core's Unified Buffer.
struct GroupReader {
  Core& core;
  const Sizes& sizes;
  sim::Global offsets;
  sim::Global order;
  /// The host's view of `order`, which serves only to look ahead.
  std::span<const std::int32_t> known_order;
  sim::Buffer offsets_buffer = core.allocate(kOffsetsBuffer);
  sim::Buffer index_buffer = core.allocate(kIndexBuffer);

  [[nodiscard]] IndexRange get_positions(std::int64_t voxel) const {
    const bool is_last = voxel == sizes.voxels - 1;
    const auto* starts = get_elements<std::int32_t>(
        core.load(offsets_buffer, offsets, {voxel * kIndexBytes, (is_last ? 1 : 2) * kIndexBytes}));
    return {starts[0], (is_last ? sizes.points : starts[1]) - starts[0]};
  }

  /// Asks the host for the row of the point that comes a little after this position. Rows lie at
  /// random, and each copy would otherwise wait for memory.
  [[gnu::always_inline]] void prefetch_after(std::int64_t position, sim::Global rows,
                                             std::int64_t row_bytes) const {
    constexpr std::int64_t kPrefetchDistance = 12;
    const std::int64_t begin =
        known_order[std::min(position + kPrefetchDistance, std::ssize(known_order) - 1)] *
        row_bytes;
    core.prefetch(rows, {begin, begin + row_bytes});
  }

  /// Calls `body(rank, point)` for each point of a voxel, refilling the index buffer as needed.
  template <class Body>
  void for_each_point(IndexRange positions, const Body& body) const {
    for (std::int64_t first = 0; first < positions.count; first += kIndexCapacity) {
      const std::int64_t count = std::min(kIndexCapacity, positions.count - first);
      const auto* points = get_elements<std::int32_t>(core.load(
          index_buffer, order, {(positions.begin + first) * kIndexBytes, count * kIndexBytes}));
      for (std::int64_t index = 0; index < count; ++index) body(first + index, points[index]);
    }
  }
};

/// Warns once if any voxel has more than `max_point_count`, which is all that the vendor's `buffer`
/// holds.
void warn_of_full_voxels(const Groups& groups, std::int64_t max_point_count,
                         std::string_view tensor, std::string_view buffer, Simulation& simulation);

}  // namespace npuref::ops::voxel
