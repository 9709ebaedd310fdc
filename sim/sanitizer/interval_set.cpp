#include "sim/sanitizer/interval_set.hpp"

#include <algorithm>

namespace npuref::sim {

std::int64_t IntervalSet::assign(ByteRange range, bool present) {
  if (range.empty()) return 0;
  // [first, last) are the intervals that overlap `range` or are adjacent to it.
  auto first = std::ranges::lower_bound(intervals_, range.begin, {}, &ByteRange::end);
  auto last = std::ranges::upper_bound(first, intervals_.end(), range.end, {}, &ByteRange::begin);
  const ByteRange hull = first == last ? range
                                       : ByteRange{std::min(first->begin, range.begin),
                                                   std::max(last[-1].end, range.end)};
  std::int64_t change = 0;
  for (const ByteRange interval : std::span(first, last)) change -= interval.size();
  const auto emit = [&](ByteRange interval) {
    if (interval.empty()) return;
    change += interval.size();
    if (first != last) {
      *first++ = interval;
    } else {
      first = last = intervals_.insert(last, interval) + 1;
    }
  };
  emit({hull.begin, present ? hull.end : range.begin});
  if (!present) emit({range.end, hull.end});
  intervals_.erase(first, last);
  return change;
}

std::int64_t IntervalSet::find(ByteRange range, bool present) const {
  const auto next = std::ranges::upper_bound(intervals_, range.begin, {}, &ByteRange::end);
  const bool starts_inside = next != intervals_.end() && next->begin <= range.begin;
  if (starts_inside == present) return std::min(range.begin, range.end);
  if (next == intervals_.end()) return range.end;
  return std::min(range.end, present ? next->begin : next->end);
}

}  // namespace npuref::sim
