#include "sim/sanitizer/bitmap_set.hpp"

#include <bit>
#include <utility>

#include "core/arithmetic.hpp"

namespace npuref::sim {
namespace {

constexpr std::uint64_t kAllBits = ~std::uint64_t{0};

/// Sets or clears a range of bits, and returns how many changed.
template <bool kPresent>
std::int64_t assign_bits(std::uint64_t* words, ByteRange range) {
  std::int64_t changed = 0;
  const auto assign = [&](std::uint64_t& word, std::uint64_t mask, std::int64_t width) {
    const std::uint64_t flips = mask & (kPresent ? ~word : word);
    // A default x86-64 build has no instruction for counting bits, so the common cases avoid it.
    if (flips != 0) changed += flips == mask ? width : std::popcount(flips);
    word ^= flips;
  };
  for (std::int64_t offset = range.begin; offset < range.end;) {
    const std::int64_t width = std::min(range.end - offset, 64 - (offset & 63));
    assign(words[offset >> 6], (kAllBits >> (64 - width)) << (offset & 63), width);
    for (offset += width; offset + 64 <= range.end; offset += 64)
      assign(words[offset >> 6], kAllBits, 64);
  }
  return changed;
}

}  // namespace

template <bool kPresent>
void BitmapSet::assign(ByteRange range) {
  if (pages_.empty()) pages_.resize(ceil_div(size_bytes_ >> unit_log2_, kPageBytes));
  constexpr std::int64_t kFinalCount = kPresent ? kPageBytes : 0;
  for_each_page(range, [&](std::int64_t index, ByteRange part) {
    Page& page = pages_[index];
    if (page.count == kFinalCount) return;
    std::int64_t change = kFinalCount - page.count;
    if (part.size() < kPageBytes) {
      if (!page.bits) {
        page.bits = std::make_unique<Bits>();
        if (!kPresent) page.bits->fill(kAllBits);
      }
      change = assign_bits<kPresent>(page.bits->data(), part) * (kPresent ? 1 : -1);
    }
    page.count += change;
    unit_count_ += change;
    if (page.count == kFinalCount) page.bits.reset();
  });
}

template void BitmapSet::assign<true>(ByteRange range);

void BitmapSet::erase(ByteRange range) {
  if (!range.empty()) assign<false>(convert_to_units(range));
}

void BitmapSet::refine_unit(int unit_log2) {
  BitmapSet finer(size_bytes_);
  finer.unit_log2_ = unit_log2;
  for_each_run({0, size_bytes_}, true, [&](ByteRange run) {
    finer.assign<true>({run.begin >> unit_log2, run.end >> unit_log2});
  });
  *this = std::move(finer);
}

std::int64_t BitmapSet::find(ByteRange range, bool present) const {
  if (range.empty()) return range.end;
  const ByteRange units{range.begin >> unit_log2_, ((range.end - 1) >> unit_log2_) + 1};
  return std::clamp(find_unit(units, present) << unit_log2_, range.begin, range.end);
}

std::int64_t BitmapSet::find_unit(ByteRange range, bool present) const {
  if (unit_count_ == 0 || full()) return present == (unit_count_ != 0) ? range.begin : range.end;
  for (std::int64_t offset = range.begin; offset < range.end;) {
    const Page& page = pages_[offset / kPageBytes];
    if (!page.bits) {
      if (present == (page.count != 0)) return offset;
      offset = (offset & -kPageBytes) + kPageBytes;
      continue;
    }
    const std::uint64_t word = (*page.bits)[(offset & (kPageBytes - 1)) >> 6];
    const std::uint64_t hits = (present ? word : ~word) >> (offset & 63);
    if (hits != 0) return std::min(range.end, offset + std::countr_zero(hits));
    offset = (offset | 63) + 1;
  }
  return range.end;
}

}  // namespace npuref::sim
