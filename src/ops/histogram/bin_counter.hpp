#pragma once

#include <cstdint>
#include <span>

#include "core/memory.hpp"
#include "ops/histogram/kernel.hpp"

namespace npuref::ops::histogram {

/// The stride of a row of counters. It is an odd number of cache lines, so that threads share no
/// line and one bin's copies do not crowd one cache set.
[[nodiscard]] inline std::int64_t compute_row_stride(std::int64_t slots) {
  return 16 * (ceil_div(slots, 16) | 1);
}

/// Counts batches of slots on one thread, in the way that suits their number: few as pairs, more in
/// copies of the counters, and many in place.
class BinCounter {
 public:
  /// Tuned on an Ice Lake Xeon: up to here, the table of pairs beats single increments.
  static constexpr std::int64_t kMaxPairedSlots = 160;
  static_assert(kMaxPairedSlots < PairCounters::kMaxStride);

  /// It adds to the first `slots` of `counters`, and may overwrite one more if there is one. About
  /// `elements` will come.
  BinCounter(const Kernels& kernels, std::span<std::uint32_t> counters, std::int64_t slots,
             std::int64_t elements);

  /// Overwrites the batch. A slot equal to `slots` does not count.
  void add_slots(std::uint32_t* batch, std::int64_t count);
  /// Counts one slot `count` times.
  void add_repeated(std::uint32_t slot, std::int64_t count) {
    if (slot < slots_) counters_[slot] += static_cast<std::uint32_t>(count);
  }
  /// Completes the counters. Nothing more may be added.
  void finish();

 private:
  void split_pairs();

  const Kernels& kernels_;
  std::span<std::uint32_t> counters_;
  std::int64_t slots_;
  Counters copies_;     ///< With no stride, the counters themselves.
  PairCounters pairs_;  ///< With no side, not in use.
  Scratch memory_;
  std::int64_t pair_count_ = 0;
};

}  // namespace npuref::ops::histogram
