#include "ops/voxel/cells.hpp"

#include "simd/elementwise.hpp"

namespace npuref::ops::voxel {
namespace {

/// Calls `loop(coors)`, compiled for the instruction set and for a constant number of columns.
template <class Loop>
void vectorize_over_rows(Coordinates coors, const Loop& loop) {
  simd::vectorize([&] {
    coors.column_count == kAxes ? loop({coors.data, kAxes}) : loop({coors.data, kCellAxes});
  });
}

}  // namespace

Box compute_bounding_box(Coordinates coors, IndexRange points, const Cell& limits) {
  Box result;
  vectorize_over_rows(coors, [&](Coordinates rows) {
    Box box;
    for (std::int64_t point = points.begin; point < points.end(); ++point) {
      const auto [batch, x, y, z] = rows[point];
      const std::uint32_t kept = kept_bits({batch, x, y, z}, limits);
      box.include({batch | ~kept, x | ~kept, y | ~kept, z | ~kept},
                  {batch & kept, x & kept, y & kept, z & kept});
    }
    result = box;
  });
  return result;
}

void find_keys(Coordinates coors, IndexRange points, const Key& key, std::uint32_t* keys) {
  vectorize_over_rows(coors, [&](Coordinates rows) {
    const Key local_key = key;  // The stores cannot alias a copy.
    for (std::int64_t index = 0; index < points.count; ++index) {
      keys[index] = local_key(rows[points.begin + index]);
    }
  });
}

}  // namespace npuref::ops::voxel
