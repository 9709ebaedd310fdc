#pragma once

#include <algorithm>
#include <cstdint>

#include "tiling/planning.hpp"

namespace npuref::norm {

enum class Mode : std::uint8_t {
  short_rows,  ///< As `whole_rows`, with DeepNorm's smaller scratch.
  whole_rows,  ///< A tile is one or more whole rows.
  cached,      ///< A row is read once, in chunks, and kept in f32.
  streamed,    ///< Every pass over a row reads its chunks again.
};

/// How a norm is split. Rows are assigned to cores; a core takes its rows in tiles; a row that is
/// too wide for one tile is split into chunks.
///
/// The chunks fix the order of additions along a row, and the cores and tiles that down a column.
/// Nothing else in it can change a bit.
struct RowPlan {
  Mode mode = Mode::whole_rows;
  Partition cores;
  std::int64_t rows_per_tile = 1;
  Partition chunks;  ///< A single chunk unless rows are split.
  /// Backward: column sums pass through the workspace and a merge, not through atomic adds.
  bool deterministic = false;
  /// Backward: the row's offset is added before the scaled gradient, not after it.
  bool offset_first = false;

  [[nodiscard]] constexpr bool splits_rows() const { return mode >= Mode::cached; }
  [[nodiscard]] constexpr std::int64_t widest_chunk() const {
    return std::max(chunks.size, chunks.last);
  }
  [[nodiscard]] constexpr Partition tiles(std::int64_t core) const {
    return Partition::by_size(cores[core].count, rows_per_tile);
  }
  /// The rows that a core's buffers are sized for.
  [[nodiscard]] constexpr std::int64_t buffer_rows(std::int64_t core) const {
    return core == cores.chunk_count - 1 ? std::min(rows_per_tile, cores.last) : rows_per_tile;
  }
};

[[nodiscard]] constexpr Partition make_single_chunk(std::int64_t total) {
  return {1, total, total};
}

}  // namespace npuref::norm
