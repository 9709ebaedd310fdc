#include "sim/sanitizer/duplicate_writes.hpp"

#include <algorithm>

#include <npuref/platform.hpp>

namespace npuref::sim {

void DuplicateWriteDetector::log_write(Region region, std::int64_t tile_index) {
  const ByteRange row = region.get_row(0);
  if (!has_padded_copy_ && row.size() == kBlockBytes && row.begin > previous_row_.begin &&
      row.begin < previous_row_.end && row.end > previous_row_.end &&
      previous_row_.size() % kBlockBytes == 0) {
    region.offset_bytes = previous_row_.end;
    region.row_bytes = row.end - previous_row_.end;
  }
  previous_row_ = region.get_row(0);
  is_ascending_ = is_ascending_ && region.offset_bytes >= written_end_;
  written_end_ = std::max(written_end_, region.get_extent().end);
  pending_.append(region, tile_index, /*merges_overlap=*/false);
}

void DuplicateWriteDetector::log_read(const Region& region) {
  if (region.offset_bytes >= written_end_) return;
  check_pending_writes();
  unread_.assign(region, false);
}

void DuplicateWriteDetector::flush() {
  if (!is_ascending_) check_pending_writes();
  pending_ = {};
  unread_ = RectangleSet(tensor_bytes_);
  is_ascending_ = true;
  written_end_ = 0;
  previous_row_ = {};
}

void DuplicateWriteDetector::check_pending_writes() {
  pending_.for_each_sequence([&](const AccessSequence& sequence) {
    if (duplicate_) return;
    const std::optional<Region> merged = sequence.merge();
    if (merged && merged->size() == sequence.count * sequence.region.size() &&
        unread_.find_run_in_region(*merged, true).empty()) {
      return unread_.assign(*merged, true);
    }
    sequence.for_each_access([&](const Region& region, std::int64_t tile_index) {
      if (duplicate_) return;
      const ByteRange overlap = unread_.find_run_in_region(region, true);
      if (!overlap.empty()) duplicate_ = {overlap, tile_index};
      unread_.assign(region, true);
    });
  });
  pending_ = {};
}

}  // namespace npuref::sim
