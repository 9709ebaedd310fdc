#include "oracle/diagnosis/error_map.hpp"

#include <algorithm>

#include "core/function_ref.hpp"
#include "core/partition.hpp"

namespace npuref::diagnosis {
namespace {

constexpr std::int64_t kMaxCellsDown = 256;
constexpr std::int64_t kMaxCellsAcross = 128;

/// The first row in (low, high] that passes `test`, which `high` does and `low` does not.
std::int64_t find_first_row(std::int64_t low, std::int64_t high,
                            FunctionRef<bool(std::int64_t)> test) {
  while (high - low > 1) {
    const std::int64_t middle = low + (high - low) / 2;
    (test(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace

ErrorMap make_empty_map(std::int64_t rows, std::int64_t columns) {
  ErrorMap map{.rows = rows,
               .columns = columns,
               .cell_rows = std::max<std::int64_t>(ceil_div(rows, kMaxCellsDown), 1),
               .cell_columns = ceil_div(columns, kMaxCellsAcross)};
  map.wrong.resize(ceil_div(rows, map.cell_rows) * map.cells_across());
  return map;
}

void draw_boundaries(const Locator& locator, std::size_t output, ErrorMap& map) {
  const auto locate_row = [&](std::int64_t row) { return locator(output, row * map.columns); };
  ElementLocation above = locate_row(0);
  if (above.core != ElementLocation::kShared)
    map.tiles.push_back({.core = above.core, .tile = above.tile});
  for (std::int64_t from = 0; from < map.rows - 1; from += map.cell_rows) {
    const std::int64_t to = std::min(from + map.cell_rows, map.rows - 1);
    const ElementLocation below = locate_row(to);
    if (below.core != above.core || below.tile != above.tile) {
      const std::int64_t row = find_first_row(from, to, [&](std::int64_t probe) {
        const ElementLocation location = locate_row(probe);
        return location.core == below.core &&
               (below.core != above.core || location.tile == below.tile);
      });
      map.tiles.push_back({.row = row, .core = below.core, .tile = locate_row(row).tile});
    }
    above = below;
  }
  for (std::int64_t column = map.cell_columns; column < map.columns; column += map.cell_columns) {
    const std::int64_t begin = locator(output, column).burst_begin;
    if (begin > (map.chunks.empty() ? 0 : map.chunks.back())) map.chunks.push_back(begin);
  }
}

}  // namespace npuref::diagnosis
