#include "ops/histogram/bin_counter.hpp"

#include <algorithm>

namespace npuref::ops::histogram {
namespace {

// Tuned on an Ice Lake Xeon.
constexpr std::int64_t kMaxCopiedSlots = 2304;  // All copies fit the first-level cache.
constexpr std::int64_t kMaxCachedSlots = std::int64_t{1} << 19;  // In the second-level cache.

std::int64_t compute_copy_stride(std::int64_t slots, std::int64_t elements) {
  return slots <= kMaxCopiedSlots && elements >= 4 * slots ? compute_row_stride(slots + 1) : 0;
}

PairCounters make_pair_table(std::int64_t slots, std::int64_t elements) {
  // Too few elements would not repay clearing the table and splitting it.
  if (slots > BinCounter::kMaxPairedSlots || elements < kBatchElements + slots * slots / 2)
    return {};
  return {.side = slots + 1, .stride = align_up(slots + 1, PairCounters::kStrideStep)};
}

}  // namespace

BinCounter::BinCounter(const Kernels& kernels, std::span<std::uint32_t> counters,
                       std::int64_t slots, std::int64_t elements)
    : kernels_(kernels),
      counters_(counters),
      slots_(slots),
      copies_{counters.data(), compute_copy_stride(slots, elements)},
      pairs_(make_pair_table(slots, elements)),
      memory_(4 * kCopies * copies_.copy_stride + 2 * pairs_.side * pairs_.stride) {
  if (copies_.copy_stride == 0) return;
  copies_.data = memory_.data<std::uint32_t>();
  std::fill_n(copies_.data, kCopies * copies_.copy_stride, 0);
  pairs_.data = memory_.data<std::uint16_t>() + 2 * kCopies * copies_.copy_stride;
  std::fill_n(pairs_.data, pairs_.side * pairs_.stride, 0);
}

void BinCounter::add_slots(std::uint32_t* batch, std::int64_t count) {
  if (pairs_.side != 0) {
    if (pair_count_ + count / 2 > PairCounters::kMaxPairs) split_pairs();
    const std::int64_t paired = kernels_.count_pairs(batch, count, pairs_);
    pair_count_ += paired / 2;
    if (paired == count) return;
    batch += paired;
    count -= paired;
  }
  if (copies_.copy_stride == 0 && std::ssize(counters_) == slots_) {
    count = kernels_.compact_slots(batch, count, static_cast<std::uint32_t>(slots_));
  }
  if (slots_ > kMaxCachedSlots) {
    for (const std::uint32_t slot : std::span(batch, count)) {
      __builtin_prefetch(copies_.data + slot, 0, 2);
    }
  }
  kernels_.count_slots(batch, count, copies_);
}

void BinCounter::split_pairs() {
  kernels_.split_pairs(pairs_, copies_.data);
  pair_count_ = 0;
}

void BinCounter::finish() {
  if (copies_.copy_stride == 0) return;
  if (pair_count_ != 0) split_pairs();
  for (std::int64_t copy = 0; copy < kCopies; ++copy) {
    kernels_.add_counts(counters_.data(), copies_.data + copy * copies_.copy_stride, slots_);
  }
}

}  // namespace npuref::ops::histogram
