#include "sim/sanitizer/rectangle_set.hpp"

#include <algorithm>
#include <iterator>
#include <limits>

namespace npuref::sim {
namespace {

constexpr std::int64_t kNotFound = std::numeric_limits<std::int64_t>::max();

}  // namespace

// Inserting into an `IntervalSet` takes linear time, so even a flat tensor is folded into rows.
RectangleSet::RectangleSet(std::int64_t size_bytes)
    : size_bytes_(size_bytes), pitch_bytes_(std::max<std::int64_t>(size_bytes >> 12, 1 << 24)) {}

template <class Visitor>
void RectangleSet::for_each_rectangle(const Region& region, const Visitor& visit) const {
  const auto visit_rows = [&](ByteRange first_row, std::int64_t row_count) {
    const std::int64_t row = first_row.begin / pitch_bytes_;
    const std::int64_t column = first_row.begin - row * pitch_bytes_;
    const std::int64_t end = column + first_row.size();
    visit(Rectangle{row, row + row_count, {column, std::min(end, pitch_bytes_)}});
    if (end <= pitch_bytes_) return;
    // Only a single row can be longer than the pitch.
    const std::int64_t last_row = row + end / pitch_bytes_;
    if (last_row > row + 1) visit(Rectangle{row + 1, last_row, {0, pitch_bytes_}});
    if (end % pitch_bytes_ != 0) {
      visit(Rectangle{last_row, last_row + row_count, {0, end % pitch_bytes_}});
    }
  };
  if (region.empty()) return;
  if (!region.is_contiguous() && region.pitch_bytes == pitch_bytes_) {
    return visit_rows(region.get_row(0), region.row_count);
  }
  region.for_each_range([&](ByteRange range) { visit_rows(range, 1); });
}

RectangleSet::Bands::iterator RectangleSet::split_band(Bands::iterator next,
                                                       std::int64_t row_index) {
  if (next != bands_.end() && next->first == row_index) return next;
  return bands_.emplace_hint(next, row_index,
                             next == bands_.begin() ? IntervalSet() : std::prev(next)->second);
}

void RectangleSet::assign_rectangle(const Rectangle& rectangle, bool present) {
  const auto first = split_band(bands_.lower_bound(rectangle.begin_row), rectangle.begin_row);
  auto last = std::next(first);
  while (last != bands_.end() && last->first < rectangle.end_row) ++last;
  last = split_band(last, rectangle.end_row);
  for (auto band = first; band != last; ++band) {
    count_ +=
        band->second.assign(rectangle.columns, present) * (std::next(band)->first - band->first);
  }
  // Merges each band from `first` to `last` into its predecessor, if they are equal.
  const auto end = std::next(last);
  for (auto band = first; band != end;) {
    const bool is_redundant = band != bands_.begin() && band->second == std::prev(band)->second;
    band = is_redundant ? bands_.erase(band) : std::next(band);
  }
}

void RectangleSet::consider_pitch(const Region& region) {
  constexpr std::int64_t kMinRowCount = 8;  // With fewer, a band could collect many intervals.
  if (region.is_contiguous() || region.pitch_bytes == pitch_bytes_ ||
      region.row_count < kMinRowCount) {
    return;
  }
  expanded_row_count_ += region.row_count;
  if (expanded_row_count_ <= expansion_limit_) return;
  // A conversion costs one insertion for each run.
  expansion_limit_ = count_runs();
  if (expanded_row_count_ <= expansion_limit_) return;
  RectangleSet converted(size_bytes_);
  converted.pitch_bytes_ = region.pitch_bytes;
  for_each_run({0, size_bytes_}, true,
               [&](ByteRange run) { converted.assign(Region{run.begin, run.size()}, true); });
  *this = std::move(converted);
}

void RectangleSet::assign(const Region& region, bool present) {
  if (count_ == (present ? size_bytes_ : 0)) return;
  consider_pitch(region);
  for_each_rectangle(region,
                     [&](const Rectangle& rectangle) { assign_rectangle(rectangle, present); });
}

std::int64_t RectangleSet::find_in_rectangle(const Rectangle& rectangle, bool present) const {
  static const IntervalSet kEmptyBand;
  auto next = bands_.upper_bound(rectangle.begin_row);
  const IntervalSet* band = next == bands_.begin() ? &kEmptyBand : &std::prev(next)->second;
  for (std::int64_t row = rectangle.begin_row;; row = next->first, band = &next++->second) {
    const std::int64_t column = band->find(rectangle.columns, present);
    if (column != rectangle.columns.end) return row * pitch_bytes_ + column;
    if (next == bands_.end() || next->first >= rectangle.end_row) return kNotFound;
  }
}

std::int64_t RectangleSet::find(ByteRange range, bool present) const {
  return range.empty() ? range.end : find_in_region({range.begin, range.size()}, present);
}

std::int64_t RectangleSet::find_in_region(const Region& region, bool present) const {
  const ByteRange extent = region.get_extent();
  if (!region.is_contiguous() && region.pitch_bytes != pitch_bytes_ &&
      find(extent, present) == extent.end) {
    return extent.end;
  }
  std::int64_t first = extent.end;
  for_each_rectangle(region, [&](const Rectangle& rectangle) {
    if (rectangle.begin_row * pitch_bytes_ < first)
      first = std::min(first, find_in_rectangle(rectangle, present));
  });
  return first;
}

ByteRange RectangleSet::find_run_in_region(const Region& region, bool present) const {
  const std::int64_t begin = find_in_region(region, present);
  const std::int64_t extent_end = region.get_extent().end;
  if (begin == extent_end) return {};
  const std::int64_t row_end =
      region.is_contiguous()
          ? extent_end
          : region.get_row((begin - region.offset_bytes) / region.pitch_bytes).end;
  return {begin, find({begin, row_end}, !present)};
}

void RectangleSet::for_each_region(FunctionRef<void(const Region&)> visit) const {
  for (auto band = bands_.begin(); band != bands_.end(); ++band) {
    for (const ByteRange columns : band->second.get_intervals()) {
      visit({band->first * pitch_bytes_ + columns.begin, columns.size(),
             std::next(band)->first - band->first, pitch_bytes_});
    }
  }
}

std::int64_t RectangleSet::count_runs() const {
  std::int64_t run_count = 0;
  bool previous_row_is_open = false;  // Whether its last byte is in the set.
  for (auto band = bands_.begin(); band != bands_.end(); ++band) {
    const std::span<const ByteRange> intervals = band->second.get_intervals();
    const bool is_open = !intervals.empty() && intervals.back().end == pitch_bytes_;
    if (!intervals.empty()) {
      const std::int64_t row_count = std::next(band)->first - band->first;
      run_count += row_count * std::ssize(intervals);
      if (intervals.front().begin == 0) {
        run_count -= (previous_row_is_open ? 1 : 0) + (is_open ? row_count - 1 : 0);
      }
    }
    previous_row_is_open = is_open;
  }
  return run_count;
}

}  // namespace npuref::sim
