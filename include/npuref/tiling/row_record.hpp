#pragma once

#include <cstdint>

#include <npuref/tiling/record.hpp>

namespace npuref {

/// npuref's own tiling record, for the norms that have no specified vendor record. The tiling key
/// is 0 if a tile is whole rows, and 1 if each row is streamed in chunks.
struct RowRecord {
  std::int64_t cores;
  std::int64_t columns;
  std::int64_t rows;
  std::int64_t rows_per_core;
  std::int64_t rows_on_last_core;
  std::int64_t rows_per_tile;
  std::int64_t chunk_columns;
  std::int64_t chunks;

  static RecordLayout layout();
};

}  // namespace npuref
