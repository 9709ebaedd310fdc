#include "sim/sanitizer/access_log.hpp"

#include <bit>
#include <cstdlib>

namespace npuref::sim {

static_assert(std::endian::native == std::endian::little);

std::optional<Region> AccessSequence::merge() const {
  if (count == 1) return region;
  const std::int64_t distance = std::abs(distance_bytes);
  Region merged = region;
  merged.offset_bytes += std::min<std::int64_t>(distance_bytes, 0) * (count - 1);
  if (distance <= region.row_bytes) {
    merged.row_bytes += (count - 1) * distance;
    if (merged.row_bytes < merged.pitch_bytes) return merged;
    return Region{merged.offset_bytes, merged.get_extent().size()};
  }
  if (region.row_count == 1) return Region{merged.offset_bytes, region.row_bytes, count, distance};
  if (distance != region.row_count * region.pitch_bytes) return std::nullopt;
  merged.row_count *= count;
  return merged;
}

inline void AccessLog::write_number(std::uint8_t*& cursor, std::int64_t number) {
  const std::uint64_t shifted = static_cast<std::uint64_t>(number) * 8;
  const std::uint64_t extra_bytes = (63U - std::countl_zero(shifted | 1)) / 8;
  const std::uint64_t word = shifted | extra_bytes;
  std::memcpy(cursor, &word, sizeof(word));
  cursor += 1 + extra_bytes;
}

inline void AccessLog::close_entry() {
  const Region& current = open_.region;
  Region& previous = closed_.region;
  const std::int64_t distance = current.offset_bytes - previous.offset_bytes;
  const std::int64_t tile_step = open_.tile_index - closed_.tile_index;
  const bool is_same_shape = current.row_bytes == previous.row_bytes &&
                             current.row_count == previous.row_count &&
                             current.pitch_bytes == previous.pitch_bytes;
  previous.offset_bytes += distance;
  closed_.tile_index += tile_step;
  closed_row_count_ += current.row_count;
  closed_bytes_ += current.size();
  if (distance == step_.bytes && tile_step == step_.tiles && is_same_shape) {
    ++repeat_count_;
    return;
  }
  step_ = {distance, tile_step};
  if (used_bytes_ + kMaxEntryBytes > encoded_.size()) {
    encoded_.resize(used_bytes_ + used_bytes_ / 2 + 2 * kMaxEntryBytes);
  }
  std::uint8_t* cursor = encoded_.data() + used_bytes_;
  if (repeat_count_ != 0)
    write_number(cursor, (std::exchange(repeat_count_, 0) << kFlagBits) | kRepeats);
  const bool has_shape = tile_step > 1 || !is_same_shape;
  const std::int64_t head = (std::abs(distance) << kFlagBits) | ((distance >> 63) & kBackwards);
  write_number(cursor, head | (has_shape ? kHasShape : tile_step * kNextTile));
  if (has_shape) {
    write_number(cursor, previous.row_bytes = current.row_bytes);
    write_number(cursor, previous.row_count = current.row_count);
    write_number(cursor, previous.pitch_bytes = current.pitch_bytes);
    write_number(cursor, tile_step);
  }
  used_bytes_ = cursor - encoded_.data();
}

void AccessLog::open_entry(ByteRange first_row, std::int64_t row_count, std::int64_t pitch_bytes,
                           std::int64_t tile_index) {
  if (!empty()) close_entry();
  open_ = {{first_row.begin, first_row.size(), row_count, pitch_bytes}, tile_index};
}

}  // namespace npuref::sim
