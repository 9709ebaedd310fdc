#include "ops/voxel/grouping.hpp"

#include <array>

#include "core/fail.hpp"

// The key numbers the cells of the smallest box that holds the cloud, so a typical cloud takes two
// or three passes, whatever its grid.
namespace npuref::ops::voxel {
namespace {

constexpr Cell kGridLimits = {kTwoTo31, kGrid[0], kGrid[1], kGrid[2]};
constexpr Cell kNoLimits = {kTwoTo31, kTwoTo31, kTwoTo31, kTwoTo31};
/// Sorting more at once would take too much memory.
constexpr std::int64_t kMaxSortedPoints = (std::int64_t{48} << 20) / PointSort::kBytesPerPoint;

Box compute_cloud_box(Coordinates coors, const Cell& limits, const Tasks& tasks) {
  const Scratch memory(tasks.partition.chunk_count * std::int64_t{sizeof(Box)});
  const std::span boxes(memory.data<Box>(), tasks.partition.chunk_count);
  tasks.run([&](std::int64_t task, IndexRange points) {
    boxes[task] = compute_bounding_box(coors, points, limits);
  });
  Box total;
  for (const Box& box : boxes) total.include(box.low, box.high);
  return total;
}

void require_within_grid(const Box& box, Coordinates coors) {
  if (kept_bits(box.high, kGridLimits) != 0) return;
  std::int64_t point = 0;
  while (kept_bits(coors[point], kNoLimits) == kept_bits(coors[point], kGridLimits)) ++point;
  const std::span row(coors.get_row(point), coors.column_count);
  std::size_t axis = 0;
  while (row.last(kAxes)[axis] < kGrid[axis]) ++axis;
  fail(
      "coors[{}] is ({}), but the vendor's grid ends at {} on axis {} ({}); pass the columns in "
      "the order ({}x, y, z), or set out_of_grid to drop (as the vendor does) or keep (as mmcv "
      "does)",
      point, listed(row, [](std::int32_t value) { return std::to_string(value); }), kGrid[axis] - 1,
      row.size() - kAxes + axis, "xyz"[axis], row.size() > kAxes ? "batch, " : "");
}

}  // namespace

Grouping::Grouping(const TensorView& coordinates, OutOfGrid policy)
    : points_(coordinates.shape()[0]) {
  require_indexable(points_, "points");
  const Coordinates coors{coordinates.values<std::int32_t>().data(), coordinates.shape()[1]};
  const Tasks tasks = Tasks::over(points_);
  const Cell limits = policy == OutOfGrid::drop ? kGridLimits : kNoLimits;
  const Box box = compute_cloud_box(coors, limits, tasks);
  if (policy == OutOfGrid::error) require_within_grid(box, coors);

  Key key{limits, box.low};
  std::array<Key, kCellAxes> axis_keys{};  // The least significant axis first.
  std::int64_t cells = 1;
  for (std::size_t axis = kCellAxes; axis-- > 0;) {
    key.weights[axis] = static_cast<std::uint32_t>(cells);
    cells = capped_product(cells, box.extent(axis));
    Key& axis_key = axis_keys[kCellAxes - 1 - axis];
    axis_key = {limits, box.low, {}, box.extent(axis)};
    axis_key.weights[axis] = 1;
  }
  key.largest = static_cast<std::uint32_t>(cells);
  if (cells >= kTwoTo32) {
    // Too many cells for one key.
    sorted_.emplace(coors, std::span(axis_keys).first(coors.column_count), tasks);
  } else if (points_ > kMaxSortedPoints && cells <= Buckets::kMaxCells) {
    buckets_.emplace(coors, points_, key);
  } else {
    sorted_.emplace(coors, std::span(&key, 1), tasks);
  }
}

std::int64_t Grouping::voxels() const {
  if (sorted_) return sorted_->voxels();
  return buckets_ ? buckets_->voxels() : 0;
}

Groups Grouping::write(std::int32_t* offsets, std::int32_t* order,
                       std::int32_t* voxel_coors) const {
  if (sorted_) sorted_->write({offsets, order, voxel_coors}, 0, 0);
  if (buckets_) buckets_->write({offsets, order, voxel_coors});
  return {{offsets, static_cast<std::size_t>(voxels())},
          {order, static_cast<std::size_t>(points_)}};
}

}  // namespace npuref::ops::voxel
