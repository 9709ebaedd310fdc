#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

inline constexpr std::int64_t kPageBytes = 4096;

/// Calls `visit(page, part)` for each page that `range` touches; `part` is relative to the page.
template <class Visitor>
void for_each_page(ByteRange range, const Visitor& visit) {
  for (std::int64_t offset = range.begin; offset < range.end;) {
    const std::int64_t base = offset & -kPageBytes;
    const std::int64_t end = std::min(range.end, base + kPageBytes);
    visit(base / kPageBytes, ByteRange{offset - base, end - base});
    offset = end;
  }
}

/// A set of the bytes below `size_bytes`, stored in units of the largest power of two that divides
/// all its ranges. Only a page of units that is partly in the set has a bitmap, so long ranges cost
/// almost nothing and scattered ones an eighth of the size at most.
class BitmapSet : public RunQueries {
 public:
  explicit BitmapSet(std::int64_t size_bytes = 0)
      : size_bytes_(size_bytes), unit_log2_(get_alignment_log2({size_bytes, kPageBytes})) {}

  void insert(ByteRange range) {
    if (range.empty()) return;
    const ByteRange units = convert_to_units(range);
    if (!insert_within_page(units)) assign<true>(units);
  }
  void erase(ByteRange range);
  void clear() { *this = BitmapSet(size_bytes_); }

  [[nodiscard]] std::int64_t count() const { return unit_count_ << unit_log2_; }
  [[nodiscard]] bool full() const { return count() == size_bytes_; }

  /// Prefetches the word of the bitmap that `insert` would read first.
  void prefetch(std::int64_t position) const {
    if (pages_.empty()) return;
    const std::uint64_t unit = position >> unit_log2_;
    const Bits* bits = pages_[unit / kPageBytes].bits.get();
    if (bits != nullptr) __builtin_prefetch(&(*bits)[unit % kPageBytes / 64]);
  }

  [[nodiscard]] std::int64_t find(ByteRange range, bool present) const;

 private:
  using Bits = std::array<std::uint64_t, kPageBytes / 64>;
  struct Page {
    std::unique_ptr<Bits> bits;  ///< Null while the page is full or empty.
    std::int64_t count = 0;
  };

  static int get_alignment_log2(ByteRange range) {
    return std::countr_zero(static_cast<std::uint64_t>(range.begin | range.end));
  }
  /// First reduces the unit, if `range` is not aligned to it.
  ByteRange convert_to_units(ByteRange range) {
    if (get_alignment_log2(range) < unit_log2_) refine_unit(get_alignment_log2(range));
    return {range.begin >> unit_log2_, range.end >> unit_log2_};
  }
  void refine_unit(int unit_log2);

  // The ranges below are in units.

  /// The fast path for scattered ranges: new ones within a page that has a bitmap and keeps it.
  bool insert_within_page(ByteRange range) {
    const std::uint64_t first = range.begin & (kPageBytes - 1);
    const std::uint64_t last = first + range.size() - 1;
    if (pages_.empty() || last >= kPageBytes) return false;
    Page& page = pages_[static_cast<std::uint64_t>(range.begin) / kPageBytes];
    if (!page.bits || page.count + range.size() >= kPageBytes) return false;
    std::uint64_t* const low = page.bits->data() + first / 64;
    std::uint64_t* const high = page.bits->data() + last / 64;
    const std::uint64_t from_first = ~0ULL << (first % 64);
    const std::uint64_t to_last = ~0ULL >> (63 - last % 64);
    const std::uint64_t in_two_words = -static_cast<std::uint64_t>(low != high);
    const std::uint64_t low_mask = from_first & (to_last | in_two_words);
    const std::uint64_t high_mask = to_last & in_two_words;
    std::uint64_t present = (*low & low_mask) | (*high & high_mask);
    for (const std::uint64_t* word = low + 1; word < high; ++word) present |= *word;
    if (present != 0) return false;
    *low |= low_mask;
    for (std::uint64_t* word = low + 1; word < high; ++word) *word = ~0ULL;
    *high |= high_mask;
    page.count += range.size();
    unit_count_ += range.size();
    return true;
  }

  template <bool kPresent>
  void assign(ByteRange range);
  [[nodiscard]] std::int64_t find_unit(ByteRange range, bool present) const;

  std::int64_t size_bytes_;
  int unit_log2_;
  std::int64_t unit_count_ = 0;
  std::vector<Page> pages_;
};

}  // namespace npuref::sim
