#include "ops/voxel/cloud.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "simd/random.hpp"

namespace npuref::ops::voxel {
namespace {

constexpr int kGridBits = 30;
using SignedCell = std::array<std::int32_t, kAxes>;

enum class CloudPattern : std::uint8_t {
  dense_voxel,        ///< One point is dropped, and all voxels but one have a single point.
  mostly_dropped,     ///< Seven points in eight are dropped.
  grid_corners,       ///< The cells are at the grid's corners; any negative value drops a point.
  last_cells,         ///< The cells are the last of the grid.
  dropped_past_grid,  ///< The dropped points lie past the grid.
  kept_past_grid,     ///< Most voxels lie past the grid.
  none,
};

CloudPattern get_cloud_pattern(const InputBuilder& builder, std::size_t input) {
  constexpr std::array<std::string_view, 6> kNames = {"dense_voxel",       "mostly_dropped",
                                                      "grid_corners",      "last_cells",
                                                      "dropped_past_grid", "kept_past_grid"};
  const auto is_specified = [&](std::string_view name) { return builder.has_pattern(input, name); };
  return static_cast<CloudPattern>(std::ranges::find_if(kNames, is_specified) - kNames.begin());
}

/// The cell at a row-major index of a box with these extents.
SignedCell unravel_cell_index(std::int64_t index, const SignedCell& extents) {
  return {static_cast<std::int32_t>(index / extents[2] / extents[1]),
          static_cast<std::int32_t>(index / extents[2] % extents[1]),
          static_cast<std::int32_t>(index % extents[2])};
}

/// Bits 0 to 2 of `voxel` select a corner of the grid, and the others a cell in that octant.
SignedCell get_corner_cell(std::int64_t voxel) {
  SignedCell cell = unravel_cell_index(voxel / 8, {kGrid[0] / 2, kGrid[1] / 2, kGrid[2] / 2});
  for (std::int64_t axis = 0; axis < kAxes; ++axis) {
    if (((voxel >> axis) & 1) != 0) cell[axis] = kGrid[axis] - 1 - cell[axis];
  }
  return cell;
}

/// Each group of four voxels collides in a key that has only the grid's bits, or 16, for an axis.
SignedCell get_colliding_cell(std::int64_t voxel) {
  SignedCell cell = unravel_cell_index(voxel / 4 * 3, kGrid);
  if (const std::int64_t axis = voxel % 4; axis < kAxes) {
    cell[axis] += voxel % 8 < 4 ? kGrid[axis] : 1 << 16;
  }
  return cell;
}

/// The coordinate that drops `point`, on axis `point % kAxes`.
std::int32_t get_dropping_coordinate(CloudPattern pattern, std::int64_t point) {
  using Limits = std::numeric_limits<std::int32_t>;
  const bool is_extreme = point / kAxes % 2 != 0;
  if (pattern == CloudPattern::dropped_past_grid) {
    return is_extreme ? Limits::max() : kGrid[point % kAxes];
  }
  if (pattern == CloudPattern::grid_corners) return is_extreme ? Limits::min() : -2;
  return -1;
}

/// Gives each voxel a distinct cell in a flat box, of which they fill an eighth or less.
class SparseBox {
 public:
  SparseBox(std::int64_t voxels, std::uint64_t random)
      : bits_(std::min(67 - std::countl_zero(static_cast<std::uint64_t>(voxels)), kGridBits)),
        z_bits_((bits_ + 2) / 4),
        y_bits_((bits_ - z_bits_) / 2),
        random_(random) {}

  SignedCell operator()(std::uint64_t voxel) const {
    // Both steps permute the numbers below 2^bits.
    std::uint64_t number = keep_low_bits(voxel * 0x9E3779B97F4A7C15 + random_, bits_);
    number ^= number >> (bits_ / 2);
    return {static_cast<std::int32_t>(number >> (y_bits_ + z_bits_)),
            static_cast<std::int32_t>(keep_low_bits(number >> z_bits_, y_bits_)),
            static_cast<std::int32_t>(keep_low_bits(number, z_bits_))};
  }

 private:
  static std::uint64_t keep_low_bits(std::uint64_t value, int bits) {
    return value & ((std::uint64_t{1} << bits) - 1);
  }

  int bits_;
  int z_bits_;
  int y_bits_;
  std::uint64_t random_;
};

}  // namespace

void require_possible(const Sizes& sizes) {
  if (sizes.voxels > sizes.points) {
    fail("attribute voxels is {}, but {} points cannot fill so many; give at most {}", sizes.voxels,
         sizes.points, sizes.points);
  }
}

bool replaces_cloud(const InputBuilder& builder, std::size_t input) {
  return builder.has_distribution_override(input) &&
         get_cloud_pattern(builder, input) == CloudPattern::none;
}

Tensor draw_cloud(const Sizes& sizes, const InputBuilder& builder, std::size_t input) {
  require_possible(sizes);
  require_indexable(sizes.points, "points");
  if (sizes.voxels > 1 << kGridBits) {
    fail("attribute voxels is {}, but the grid has {} cells; give no more", sizes.voxels,
         1 << kGridBits);
  }
  Tensor coors(DType::i32, {sizes.points, kAxes});
  auto* const cells = reinterpret_cast<SignedCell*>(coors.data());
  const CloudPattern pattern = get_cloud_pattern(builder, input);
  const SparseBox box(sizes.voxels, builder.bits(input, 2 * sizes.points));
  const auto get_cell = [&](std::int64_t voxel) {
    if (pattern == CloudPattern::grid_corners) return get_corner_cell(voxel);
    if (pattern == CloudPattern::kept_past_grid) return get_colliding_cell(voxel);
    if (pattern != CloudPattern::last_cells) return box(voxel);
    return unravel_cell_index((1 << kGridBits) - 1 - voxel, kGrid);
  };
  std::int64_t dropped_count = (sizes.points + 8) / 16;
  if (pattern == CloudPattern::dense_voxel) dropped_count = 1;
  if (pattern == CloudPattern::mostly_dropped) dropped_count = sizes.points - sizes.points / 8;
  const std::int64_t kept_count =
      sizes.voxels == 0 ? 0 : std::max(sizes.voxels, sizes.points - dropped_count);
  for (std::int64_t point = 0; point < sizes.points; ++point) {
    std::uint64_t voxel = point;
    if (point >= sizes.voxels) {
      // A product of two uniform draws: most voxels get few further points, and some get many.
      const std::uint64_t random = builder.bits(input, 2 * point);
      voxel = pattern == CloudPattern::dense_voxel
                  ? 0
                  : below(below(sizes.voxels, random) + 1, random << 32U);
    }
    cells[point] = get_cell(static_cast<std::int64_t>(voxel));
    if (point >= kept_count) cells[point][point % kAxes] = get_dropping_coordinate(pattern, point);
    std::swap(cells[point], cells[below(point + 1, builder.bits(input, 2 * point + 1))]);
  }
  return coors;
}

}  // namespace npuref::ops::voxel
