#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

enum class AccessKind : std::uint8_t {
  read,
  write,
  add,            ///< GM only.
  max,            ///< GM only.
  write_back,     ///< GM only: the cache lines of a scalar store.
  partial_write,  ///< UB only: may skip bytes, so undefined ones first take the poison value.
  discard,        ///< UB only: leaves the bytes undefined.
};

/// In the order in which races are reported.
inline constexpr std::array kGmAccessKinds = {AccessKind::write, AccessKind::add, AccessKind::max,
                                              AccessKind::read, AccessKind::write_back};

/// `count` accesses of equal shape, at a constant distance and a constant step in tiles.
struct AccessSequence {
  Region region = {.row_count = 0};  ///< Of the first access, as is `tile_index`.
  std::int64_t tile_index = -1;
  std::int64_t count = 1;
  std::int64_t distance_bytes = 0;
  std::int64_t tile_step = 0;

  /// The union of the accesses, if that is one region.
  [[nodiscard]] std::optional<Region> merge() const;

  /// Calls `visit(region, tile_index)` for each access.
  template <class Visitor>
  void for_each_access(const Visitor& visit) const {
    Region current = region;
    for (std::int64_t index = 0; index < count; ++index, current.offset_bytes += distance_bytes) {
      visit(current, tile_index + index * tile_step);
    }
  }
};

/// One core's accesses of one kind to one tensor, in program order and with their tile indices.
///
/// Adjacent ranges of a tile are merged, and entries are stored as variable-length differences, so
/// that a scattered row costs about four bytes, and a regular tile loop a constant number.
class AccessLog {
 public:
  void append(const Region& region, std::int64_t tile_index, bool merges_overlap = true) {
    if (!region.is_contiguous()) {
      return open_entry(region.get_row(0), region.row_count, region.pitch_bytes, tile_index);
    }
    Region& last = open_.region;
    const ByteRange range = region.get_extent();
    const std::int64_t shift = range.begin - last.offset_bytes;
    if (tile_index == open_.tile_index && last.row_count == 1 && shift <= last.row_bytes &&
        shift >= (merges_overlap ? 0 : last.row_bytes)) {
      last.row_bytes = std::max(last.row_bytes, shift + range.size());
    } else {
      open_entry(range, 1, 0, tile_index);
    }
  }

  [[nodiscard]] bool empty() const { return open_.region.row_count == 0; }
  [[nodiscard]] std::int64_t count_rows() const {
    return closed_row_count_ + open_.region.row_count;
  }
  /// A byte counts once for each entry that contains it.
  [[nodiscard]] std::int64_t count_bytes() const { return closed_bytes_ + open_.region.size(); }
  void shrink_to_fit() {
    if (used_bytes_ != 0) encoded_.resize(used_bytes_ + sizeof(std::uint64_t));
    encoded_.shrink_to_fit();
  }

  template <class Visitor>
  void for_each_sequence(const Visitor& visit) const {
    Entry entry;
    Step step;
    const auto visit_repeats = [&](std::int64_t count) {
      AccessSequence sequence{entry.region, entry.tile_index + step.tiles, count, step.bytes,
                              step.tiles};
      sequence.region.offset_bytes += step.bytes;
      visit(sequence);
      entry.region.offset_bytes += count * step.bytes;
      entry.tile_index += count * step.tiles;
    };
    for (const std::uint8_t* cursor = encoded_.data(); cursor != encoded_.data() + used_bytes_;) {
      const std::int64_t head = read_number(cursor);
      if ((head & kRepeats) == kRepeats) {
        visit_repeats(head >> kFlagBits);
        continue;
      }
      step = {(head >> kFlagBits) * (1 - (head & kBackwards)), head & kNextTile};
      if ((head & kHasShape) != 0) {
        entry.region.row_bytes = read_number(cursor);
        entry.region.row_count = read_number(cursor);
        entry.region.pitch_bytes = read_number(cursor);
        step.tiles = read_number(cursor);
      }
      entry.region.offset_bytes += step.bytes;
      entry.tile_index += step.tiles;
      visit(AccessSequence{entry.region, entry.tile_index});
    }
    if (repeat_count_ != 0) visit_repeats(repeat_count_);
    if (!empty()) visit(AccessSequence{open_.region, open_.tile_index});
  }

 private:
  struct Entry {
    Region region = {.row_count = 0};
    std::int64_t tile_index = -1;
  };
  struct Step {
    std::int64_t bytes = 0;
    std::int64_t tiles = 0;
  };

  // An entry's first number holds its distance from the previous entry, above these flags.
  static constexpr std::int64_t kNextTile = 1;
  static constexpr std::int64_t kBackwards = 2;
  static constexpr std::int64_t kHasShape = 4;  ///< The shape and the step in tiles follow.
  /// Instead of a distance, how often the previous entry's step is repeated.
  static constexpr std::int64_t kRepeats = kHasShape | kNextTile;
  static constexpr int kFlagBits = 3;
  static constexpr std::size_t kMaxEntryBytes = 6 * sizeof(std::uint64_t);

  /// A number's lowest three bits give its length, so that neither function branches on it. Both
  /// access eight bytes.
  static void write_number(std::uint8_t*& cursor, std::int64_t number);
  static std::int64_t read_number(const std::uint8_t*& cursor) {
    std::uint64_t word = 0;
    std::memcpy(&word, cursor, sizeof(word));
    const std::uint64_t extra_bytes = word & 7;
    cursor += 1 + extra_bytes;
    return static_cast<std::int64_t>((word & (~0ULL >> (56 - 8 * extra_bytes))) / 8);
  }

  /// Encodes the open entry, and opens another.
  void open_entry(ByteRange first_row, std::int64_t row_count, std::int64_t pitch_bytes,
                  std::int64_t tile_index);
  void close_entry();

  Entry open_;
  Entry closed_;
  Step step_;                      ///< From the entry before `closed_` to it.
  std::int64_t repeat_count_ = 0;  ///< Of `step_`, not yet encoded.
  std::vector<std::uint8_t> encoded_;
  std::size_t used_bytes_ = 0;
  std::int64_t closed_row_count_ = 0;
  std::int64_t closed_bytes_ = 0;
};

/// One core's accesses to one tensor in one phase, by `AccessKind`.
class Footprint {
 public:
  [[nodiscard]] auto& operator[](this auto& self, AccessKind kind) {
    return self.logs_[std::to_underlying(kind)];
  }

 private:
  std::array<AccessLog, kGmAccessKinds.size()> logs_;
};

}  // namespace npuref::sim
