#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include <npuref/oracle/verdict.hpp>

#include "operator/operator.hpp"
#include "oracle/diagnosis/scan.hpp"

// What one pass learns about an output's mismatches. Its memory does not grow with the tensor,
// and nothing in it depends on the order in which blocks arrive.
namespace npuref::diagnosis {

/// A row, a burst or a core's range, and the mismatches in it. Positions are flat indices.
struct MismatchRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;  ///< Unknown, and equal to `begin`, for a core's range.
  std::int64_t first_mismatch_index = 0;
  std::int64_t last_mismatch_index = 0;
  std::int64_t mismatch_count = 0;
};

/// The ranges that hold mismatches: all of them, or an even sample if there are many.
class MismatchRanges {
 public:
  void add(const MismatchRange& part);
  /// In rising order.
  [[nodiscard]] std::vector<MismatchRange> sample() const;

 private:
  static constexpr std::size_t kMaxRangeCount = 2048;
  /// By a hash of `begin`. The smallest keys stay, so a range is kept in full or not at all.
  std::map<std::uint64_t, MismatchRange> ranges_;
};

/// The numbers that lie in every interval met so far.
struct IntervalIntersection {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  void intersect(const IntervalIntersection& other) {
    low = std::max(low, other.low);
    high = std::min(high, other.high);
  }
  [[nodiscard]] bool exists() const { return low <= high; }
  [[nodiscard]] double middle() const { return (low + high) / 2; }
};

/// What the mismatches hold. The integers count those of which the comment is true.
struct Contents {
  std::int64_t mismatch_count = 0;
  std::int64_t non_finite = 0;      ///< NaN or infinite, where the expected value is finite.
  std::int64_t made_finite = 0;     ///< The reverse.
  std::int64_t should_be_zero = 0;  ///< The expected value is zero.
  std::int64_t too_high = 0;
  std::int64_t near = 0;   ///< Off by no more than one further step of the output type.
  std::int64_t stale = 0;  ///< Not zero, and the same as the element one row earlier.
  /// A 16-bit number in a wider type or, for a row's statistic, such a number over the row's
  /// length.
  std::int64_t narrow = 0;
  std::int64_t narrowed = 0;  ///< Narrow, though the expected value is not.
  std::uint64_t min_bits = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_bits = 0;
  IntervalIntersection expected;
  IntervalIntersection offset;  ///< got - expected.
  IntervalIntersection factor;  ///< got / expected.

  void merge(const Contents& other);
  [[nodiscard]] bool has_one_value() const { return min_bits == max_bits; }
};

[[nodiscard]] std::int64_t get_row_length(const Shape& shape);

struct MismatchStatistics {
  const CheckedOutput* subject = nullptr;
  /// The tensor seen as rows along its last axis.
  std::int64_t rows = 0;
  std::int64_t row_elements = 0;
  bool has_plan = false;

  Contents contents = {};
  std::int64_t first_mismatch_index = std::numeric_limits<std::int64_t>::max();
  std::int64_t shared = 0;  ///< Mismatches that no one core owns.
  std::set<std::int64_t> cores = {};
  MismatchRanges row_ranges = {};
  MismatchRanges burst_ranges = {};
  MismatchRanges core_ranges = {};
  ErrorMap map = {};

  /// How many rows hold a mismatch; an estimate if they were sampled.
  [[nodiscard]] std::int64_t count_affected_rows() const;
};

class MismatchCollector {
 public:
  /// It borrows both. `locator` is empty if there is no plan. `longest_row` is that of any output.
  MismatchCollector(const CheckedOutput& subject, const Locator& locator, std::int64_t longest_row);

  /// Several threads may call this at once.
  void add(const ReferenceBlock& block);
  [[nodiscard]] const MismatchStatistics& get_statistics() const { return statistics_; }

 private:
  [[nodiscard]] Contents summarize_contents(std::span<const MismatchedElement> mismatches) const;
  void add_rows(std::span<const MismatchedElement> mismatches);
  void add_locations(std::span<const MismatchedElement> mismatches);

  const Locator* locator_;
  std::int64_t longest_row_;
  std::mutex mutex_;
  MismatchStatistics statistics_;
};

}  // namespace npuref::diagnosis
