#pragma once

#include <cstdint>
#include <map>

#include "core/function_ref.hpp"
#include "sim/sanitizer/interval_set.hpp"
#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

/// A set of the bytes below `size_bytes`, whose cost follows the number of regions and not their
/// bytes or rows.
///
/// The bytes are viewed as a matrix, so that a region with the matrix's pitch is a rectangle.
/// Consecutive rows with equal columns share one `IntervalSet`. A region with another pitch is
/// processed row by row, until that has cost more than adopting its pitch.
class RectangleSet : public RunQueries {
 public:
  explicit RectangleSet(std::int64_t size_bytes);

  /// Inserts `region` if `present`, and otherwise erases it.
  void assign(const Region& region, bool present);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t count_runs() const;
  [[nodiscard]] std::int64_t find(ByteRange range, bool present) const;
  /// The first run within one row of `region`.
  [[nodiscard]] ByteRange find_run_in_region(const Region& region, bool present) const;
  /// Visits disjoint regions whose union is the set.
  void for_each_region(FunctionRef<void(const Region&)> visit) const;

 private:
  struct Rectangle {
    std::int64_t begin_row;
    std::int64_t end_row;
    ByteRange columns;
  };
  using Bands = std::map<std::int64_t, IntervalSet>;

  template <class Visitor>
  void for_each_rectangle(const Region& region, const Visitor& visit) const;
  void assign_rectangle(const Rectangle& rectangle, bool present);
  [[nodiscard]] std::int64_t find_in_rectangle(const Rectangle& rectangle, bool present) const;
  /// Returns the end of the region's extent if there is no such byte.
  [[nodiscard]] std::int64_t find_in_region(const Region& region, bool present) const;
  /// Returns the band that starts at `row_index`, creating it before `next` if necessary.
  Bands::iterator split_band(Bands::iterator next, std::int64_t row_index);
  void consider_pitch(const Region& region);

  std::int64_t size_bytes_;
  std::int64_t pitch_bytes_;
  std::int64_t count_ = 0;
  /// By first row. A band ends at the next one; the rows before the first and from the last on are
  /// empty.
  Bands bands_;
  std::int64_t expanded_row_count_ = 0;  ///< Of regions with another pitch, since the last change.
  std::int64_t expansion_limit_ = 0;
};

}  // namespace npuref::sim
