#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <npuref/call.hpp>

namespace npuref::bench {

/// One operator, dtype and shape.
struct Cell {
  std::string name;
  std::string op;
  Problem problem;

  [[nodiscard]] bool is_large() const { return name.find("/large") != std::string::npos; }
  /// Generates inputs whose first axis is `scale` times the cell's.
  [[nodiscard]] Call make_call(std::int64_t scale = 1) const;
};

/// Every operator at three sizes (tens of kilobytes, within the last cache, and far past it), and
/// at the shapes that it finds awkward.
[[nodiscard]] std::vector<Cell> standard_cells();

}  // namespace npuref::bench
