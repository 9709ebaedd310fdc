#pragma once

#include <cstdint>

namespace npuref::sim {

struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }
  friend bool operator==(const ByteRange&, const ByteRange&) = default;
};

/// Rows of equal length in a tensor or buffer.
struct Region {
  std::int64_t offset_bytes = 0;
  std::int64_t row_bytes = 0;
  std::int64_t row_count = 1;
  std::int64_t pitch_bytes = row_bytes;  ///< From the start of one row to the start of the next.

  [[nodiscard]] bool empty() const { return row_bytes == 0 || row_count == 0; }
  [[nodiscard]] std::int64_t size() const { return row_count * row_bytes; }
  [[nodiscard]] bool is_contiguous() const { return row_count == 1 || pitch_bytes == row_bytes; }
  [[nodiscard]] ByteRange get_row(std::int64_t row_index) const {
    const std::int64_t begin = offset_bytes + row_index * pitch_bytes;
    return {begin, begin + row_bytes};
  }
  /// From the first byte of the first row to the end of the last row.
  [[nodiscard]] ByteRange get_extent() const { return {offset_bytes, get_row(row_count - 1).end}; }

  /// Calls `visit(range)` for each row, or once if the rows are contiguous.
  template <class Visitor>
  void for_each_range(const Visitor& visit) const {
    if (is_contiguous()) return visit(get_extent());
    for (std::int64_t row_index = 0; row_index < row_count; ++row_index) visit(get_row(row_index));
  }
};

/// Queries for a set of bytes whose `find(range, present)` returns the first offset in `range` that
/// is in the set (or is not, if `present` is false), else `range.end`. A run is a maximal range of
/// such offsets.
struct RunQueries {
  /// The result is empty if `range` has no such run.
  [[nodiscard]] ByteRange find_first_run(this const auto& set, ByteRange range, bool present) {
    const std::int64_t begin = set.find(range, present);
    return {begin, begin == range.end ? begin : set.find({begin, range.end}, !present)};
  }

  /// `visit` may modify the set within the run that it receives.
  void for_each_run(this const auto& set, ByteRange range, bool present, const auto& visit) {
    for (ByteRange run = set.find_first_run(range, present); !run.empty();
         run = set.find_first_run({run.end, range.end}, present)) {
      visit(run);
    }
  }
};

}  // namespace npuref::sim
