#include <npuref/tensor.hpp>

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "core/tasks.hpp"

namespace npuref::detail {
namespace {

bool is_dense_row_major(const StridedLayout& layout) {
  if (layout.shape.elements() == 0) return true;
  std::int64_t dense_stride = 1;
  for (std::size_t axis = layout.shape.rank(); axis-- > 0;) {
    if (layout.shape[axis] != 1 && layout.strides[axis] != dense_stride) return false;
    dense_stride *= layout.shape[axis];
  }
  return true;
}

/// The offset in elements of a row, which is one index on every axis but the last.
std::int64_t compute_row_offset(const StridedLayout& layout, std::int64_t row_index) {
  std::int64_t offset = 0;
  for (std::size_t axis = layout.shape.rank() - 1; axis-- > 0;) {
    offset += row_index % layout.shape[axis] * layout.strides[axis];
    row_index /= layout.shape[axis];
  }
  return offset;
}

template <std::int64_t kElementBytes>
void gather_rows(const std::byte* source, const StridedLayout& layout, std::byte* target) {
  // Neighbouring rows of a column-major source share cache lines, so copy in tiles of columns.
  constexpr std::int64_t kTileExtent = 64;
  const std::size_t last_axis = layout.shape.rank() - 1;
  const std::int64_t column_count = layout.shape[last_axis];
  const std::int64_t stride = layout.strides[last_axis];
  const Partition row_tiles =
      Partition::by_size(layout.shape.elements() / column_count, kTileExtent);
  parallel_for(
      row_tiles.chunk_count, 2 * layout.shape.elements() * kElementBytes, [&](std::int64_t tile) {
        for (std::int64_t begin = 0; begin < column_count; begin += kTileExtent) {
          for (std::int64_t row = row_tiles[tile].begin; row < row_tiles[tile].end(); ++row) {
            const std::int64_t offset = compute_row_offset(layout, row);
            for (std::int64_t column = begin; column < std::min(begin + kTileExtent, column_count);
                 ++column) {
              std::memcpy(target + (row * column_count + column) * kElementBytes,
                          source + (offset + column * stride) * kElementBytes, kElementBytes);
            }
          }
        }
      });
}

}  // namespace

void require_dense_row_major(const StridedLayout& layout) {
  if (!is_dense_row_major(layout)) {
    fail(
        "the Eigen object of shape {} is column-major or strided, but an output must be dense and "
        "row-major; declare it with Eigen::RowMajor",
        to_string(layout.shape));
  }
}

std::shared_ptr<void> copy_if_strided(const void* data, DType dtype, const StridedLayout& layout) {
  if (is_dense_row_major(layout)) return nullptr;
  constexpr std::array kGatherBySizeLog2 = {gather_rows<1>, gather_rows<2>, gather_rows<4>,
                                            gather_rows<8>};
  const Tensor copy(dtype, layout.shape);
  kGatherBySizeLog2[std::countr_zero(static_cast<unsigned>(size_bytes(dtype)))](
      static_cast<const std::byte*>(data), layout, copy.data());
  return copy.owner();
}

}  // namespace npuref::detail
