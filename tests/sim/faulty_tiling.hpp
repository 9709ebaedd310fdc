#pragma once

#include <algorithm>
#include <cstdint>

#include <npuref/sim/launch.hpp>

namespace npuref::test {

enum class TilingFault : std::uint8_t {
  none,
  drops_column_tail,
  drops_row_tail,
  overlaps_tiles,
  overlaps_cores,
  wraps_offset,
  wraps_counter,
  ignores_padding,
  misaligns_buffer,
  uses_one_core,
};

/// Copies an f32 matrix in tiles of up to `kMaxTileColumns` columns, which fill the UB. Each core
/// takes a range of rows, or every `block_dim`th tile if `is_cyclic`.
struct MatrixCopy {
  static constexpr std::int64_t kMaxTileColumns = 2000;

  TilingFault fault = TilingFault::none;
  bool is_cyclic = false;

  sim::Report operator()(const Shape& shape, const Platform& platform) const {
    using enum TilingFault;
    const std::int64_t row_count = shape[0];
    const std::int64_t column_count = shape[1];
    const std::int64_t tile_columns = std::min(column_count, kMaxTileColumns);
    const std::int64_t padded_bytes = (4 * tile_columns + 31) / 32 * 32;
    const std::int64_t tile_rows = std::min<std::int64_t>(
        (platform.ub_bytes - 32) / (fault == ignores_padding ? 4 * tile_columns : padded_bytes),
        24);
    const std::int64_t core_count =
        fault == uses_one_core ? 1 : std::min(platform.cores, row_count);
    const std::int64_t column_tiles =
        (column_count + (fault == drops_column_tail ? 0 : tile_columns - 1)) / tile_columns;

    sim::Launch launch(platform, core_count, {.mode = sim::ExecutionMode::dry_run});
    const sim::Global x = launch.input("x", TensorSpec{DType::f32, shape});
    const sim::Global y = launch.output("y", {DType::f32, shape});
    launch.phase([&](sim::Core& core) {
      const sim::Buffer tile = core.allocate("tile", tile_rows * padded_bytes + 32);
      const auto copy_tile = [&](std::int64_t row, std::int64_t end_row, std::int64_t column_tile) {
        std::int64_t column = column_tile * tile_columns;
        std::int64_t width = std::min(tile_columns, column_count - column);
        if (fault == overlaps_tiles && width < tile_columns) {
          --column;
          ++width;
        }
        std::int64_t offset = row * column_count + column;
        if (fault == wraps_offset) offset = static_cast<std::uint32_t>(offset);
        const sim::Copy copy{
            .kind = sim::CopyKind::padded,
            .gm_offset_bytes = 4 * offset,
            .ub_offset_bytes = fault == misaligns_buffer && column_count > 777 ? 4 : 0,
            .burst_bytes = 4 * width,
            .bursts = std::min(tile_rows, end_row - row),
            .gm_gap_bytes = 4 * (column_count - width)};
        core.next_tile();
        core.copy_in(tile, x, copy);
        core.copy_out(y, tile, copy);
      };
      if (is_cyclic) {
        for (std::int64_t index = core.index(); index / column_tiles * tile_rows < row_count;
             index += core_count) {
          copy_tile(index / column_tiles * tile_rows, row_count, index % column_tiles);
        }
        return;
      }
      const auto get_first_row = [&](std::int64_t index) {
        return fault == drops_row_tail ? index * (row_count / core_count)
                                       : index * row_count / core_count;
      };
      const std::int64_t end_row =
          std::min(get_first_row(core.index() + 1) + (fault == overlaps_cores ? 1 : 0), row_count);
      for (std::int64_t row = get_first_row(core.index()); row < end_row; row += tile_rows) {
        if (fault == wraps_counter) row %= (std::int64_t{1} << 32) / column_count;
        for (std::int64_t index = 0; index < column_tiles; ++index) copy_tile(row, end_row, index);
      }
    });
    return launch.finish();
  }
};

}  // namespace npuref::test
