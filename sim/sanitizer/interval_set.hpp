#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

/// A set of bytes as a sorted list of ranges, for sets that have few runs.
class IntervalSet : public RunQueries {
 public:
  /// Inserts `range` if `present`, and otherwise erases it. Returns the change in size.
  std::int64_t assign(ByteRange range, bool present);
  void clear() { intervals_.clear(); }
  void reserve(std::size_t interval_count) { intervals_.reserve(interval_count); }

  [[nodiscard]] std::int64_t find(ByteRange range, bool present) const;
  [[nodiscard]] std::span<const ByteRange> get_intervals() const { return intervals_; }
  [[nodiscard]] bool operator==(const IntervalSet& other) const {
    return intervals_ == other.intervals_;
  }

 private:
  std::vector<ByteRange> intervals_;  ///< No two overlap or are adjacent.
};

}  // namespace npuref::sim
