#include "sim/sanitizer/byte_set.hpp"

namespace npuref::sim {

ByteSet::ByteSet(ByteSetLayout layout)
    : size_bytes_(layout.size_bytes), set_(BitmapSet(layout.size_bytes)) {
  if (layout.is_symbolic) set_.emplace<RectangleSet>(layout.size_bytes);
}

void ByteSet::insert(const Region& region) {
  if (auto* rectangles = std::get_if<RectangleSet>(&set_)) return rectangles->assign(region, true);
  region.for_each_range([&](ByteRange range) { std::get<BitmapSet>(set_).insert(range); });
}

void ByteSet::insert(const AccessLog& log) {
  if (full()) return;
  log.for_each_sequence([&](const AccessSequence& sequence) {
    if (const std::optional<Region> merged = sequence.merge()) return insert(*merged);
    sequence.for_each_access([&](const Region& region, std::int64_t) { insert(region); });
  });
}

void ByteSet::insert(const ByteSet& other) {
  if (const auto* rectangles = std::get_if<RectangleSet>(&other.set_)) {
    if (count() != 0) return rectangles->for_each_region([&](const Region& part) { insert(part); });
    set_ = *rectangles;
    return;
  }
  std::get<BitmapSet>(other.set_).for_each_run({0, size_bytes_}, true, [&](ByteRange run) {
    insert(Region{run.begin, run.size()});
  });
}

std::int64_t ByteSet::count_gaps() const {
  if (const auto* rectangles = std::get_if<RectangleSet>(&set_)) {
    return rectangles->count_runs() + 1 - find_first_run({0, 1}, true).size() -
           find_first_run({size_bytes_ - 1, 1}, true).size();
  }
  std::int64_t gap_count = 0;
  std::get<BitmapSet>(set_).for_each_run({0, size_bytes_}, false, [&](ByteRange) { ++gap_count; });
  return gap_count;
}

ByteRange ByteSet::find_first_run(const Region& region, bool present) const {
  if (const auto* rectangles = std::get_if<RectangleSet>(&set_)) {
    return rectangles->find_run_in_region(region, present);
  }
  ByteRange run;
  region.for_each_range([&](ByteRange range) {
    if (run.empty()) run = std::get<BitmapSet>(set_).find_first_run(range, present);
  });
  return run;
}

}  // namespace npuref::sim
