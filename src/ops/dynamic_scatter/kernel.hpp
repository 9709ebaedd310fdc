#pragma once

#include <cstdint>

#include "ops/voxel/problem.hpp"

namespace npuref::ops::dynamic_scatter {

/// The reduction of one voxel so far. Both rows have capacity for `padded(channels)` elements.
struct Accumulator {
  std::int64_t channels = 0;
  std::int64_t points = 0;  ///< In the whole voxel.
  float* values = nullptr;
  /// For max: the rank within the voxel of each channel's argmax.
  std::int32_t* argmax = nullptr;

  [[nodiscard]] static constexpr std::int64_t padded(std::int64_t channels) {
    return align_up(channels, 16);
  }
};

/// Grouped points with at least one channel, and where their results go.
struct Cloud {
  voxel::Sizes sizes;
  Reduce reduce = Reduce::max;
  voxel::Groups groups;
  const float* point_rows = nullptr;
  float* voxel_rows = nullptr;
  std::uint8_t* mask = nullptr;
};

struct Kernels {
  /// Takes in a voxel's next point; that of rank 0 starts afresh. After the last, `values` holds
  /// the result.
  void (*fold)(Reduce reduce, const Accumulator& accumulator, std::int64_t rank, const float* row);
  /// Writes the mask row of the point with this rank, once all are folded.
  void (*mark)(const Accumulator& accumulator, std::int64_t rank, std::uint8_t* mask_row);
  /// Both of those for every point of some voxels, none of them empty. The mask starts as zeros.
  void (*reduce_voxels)(const Cloud& cloud, IndexRange voxels);
};

[[nodiscard]] const Kernels& get_kernels();

}  // namespace npuref::ops::dynamic_scatter
