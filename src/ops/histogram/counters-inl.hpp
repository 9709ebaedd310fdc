// Increments the counters in given slots, and adds counters up.
// Highway compiles this file once for each target.

#if defined(NPUREF_HISTOGRAM_COUNTERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_HISTOGRAM_COUNTERS_INL
#undef NPUREF_HISTOGRAM_COUNTERS_INL
#else
#define NPUREF_HISTOGRAM_COUNTERS_INL
#endif

#include "ops/histogram/kernel.hpp"
#include "simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::histogram::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

inline std::int64_t compact_slots(std::uint32_t* slots, std::int64_t count, std::uint32_t outside) {
  std::int64_t retained_count = 0;
  const auto compact_scalar = [&](std::int64_t begin, std::int64_t end) NPUREF_KERNEL_LAMBDA {
    for (std::int64_t index = begin; index < end; ++index) {
      const std::uint32_t slot = slots[index];
      slots[retained_count] = slot;
      retained_count += slot != outside ? 1 : 0;
    }
  };
  std::int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    const Words batch = hn::LoadU(WordTag(), slots + index);
    const auto inside = hn::Ne(batch, words(outside));
#if HWY_TARGET == HWY_AVX3
    hn::StoreU(hn::Compress(batch, inside), WordTag(), slots + retained_count);
    retained_count += static_cast<std::int64_t>(hn::CountTrue(WordTag(), inside));
#else
    if (!hn::AllFalse(WordTag(), inside)) compact_scalar(index, index + kLanes);
#endif
  }
  compact_scalar(index, count);
  return retained_count;
}

inline void count_slots(const std::uint32_t* slots, std::int64_t count, Counters counters) {
  constexpr std::int64_t kRun = 32;
  std::uint32_t* copies[kCopies];
  for (std::int64_t copy = 0; copy < kCopies; ++copy) {
    copies[copy] = counters.data + copy * counters.copy_stride;
  }
  std::int64_t index = 0;
  for (; index + kRun <= count; index += kRun) {
    // Constant and sorted data come in runs, which one addition counts.
    const std::uint32_t* run = slots + index;
    Words differences = hn::Zero(WordTag());
    for (std::int64_t lane = 0; lane < kRun; lane += kLanes) {
      differences = hn::Or(differences, hn::Xor(hn::LoadU(WordTag(), run + lane), words(run[0])));
    }
    if (hn::AllTrue(WordTag(), hn::Eq(differences, hn::Zero(WordTag())))) {
      counters.data[run[0]] += kRun;
      continue;
    }
#pragma GCC unroll 32
    for (std::int64_t lane = 0; lane < kRun; ++lane) ++copies[lane % kCopies][run[lane]];
  }
  for (; index < count; ++index) ++counters.data[slots[index]];
}

inline std::int64_t count_pairs(std::uint32_t* HWY_RESTRICT slots, std::int64_t count,
                                const PairCounters& pairs) {
  constexpr std::int64_t kStep = 16;
  const std::int64_t half = count / (2 * kStep) * kStep;
  if (half == 0) return 0;
  std::size_t repeats = 0;
  for (std::int64_t index = 0; index < kStep; index += kLanes) {
    repeats += hn::CountTrue(WordTag(), hn::Eq(hn::LoadU(WordTag(), slots + index),
                                               hn::LoadU(WordTag(), slots + kStep + index)));
  }
  if (repeats > kStep / 2) return 0;
  const Words stride = words(static_cast<std::uint32_t>(pairs.stride));
  for (std::int64_t index = 0; index < half; index += kLanes) {
    const Words row = hn::Mul(hn::LoadU(WordTag(), slots + half + index), stride);
    hn::StoreU(hn::Add(row, hn::LoadU(WordTag(), slots + index)), WordTag(), slots + index);
  }
  std::uint16_t* const counters = pairs.data;
  for (std::int64_t index = 0; index < half; index += kStep) {
#pragma GCC unroll 16
    for (std::int64_t lane = 0; lane < kStep; ++lane) ++counters[slots[index + lane]];
  }
  return 2 * half;
}

inline void split_pairs(const PairCounters& pairs, std::uint32_t* HWY_RESTRICT counters) {
  const hn::CappedTag<std::uint16_t, PairCounters::kStrideStep> tag;
  constexpr std::int64_t kStep = hn::MaxLanes(decltype(tag)());
  constexpr std::int64_t kVectors = PairCounters::kMaxStride / kStep;
  const auto [table, side, stride] = pairs;
  // Loops of a fixed length keep these sums in registers.
  hn::Vec<decltype(tag)> columns[kVectors];
  for (auto& sums : columns) sums = hn::Zero(tag);
  for (std::int64_t row = 0; row < side; ++row) {
    auto sums = hn::Zero(tag);
#pragma GCC unroll 12
    for (std::int64_t vector = 0; vector < kVectors; ++vector) {
      if (vector * kStep >= side) break;
      std::uint16_t* const at = table + row * stride + vector * kStep;
      const auto counts = hn::Load(tag, at);
      hn::Store(hn::Zero(tag), tag, at);
      columns[vector] = hn::Add(columns[vector], counts);
      sums = hn::Add(sums, counts);
    }
    counters[row] += fold_lanes(tag, sums);
  }
  std::uint16_t totals[PairCounters::kMaxStride];
  for (std::int64_t vector = 0; vector < kVectors; ++vector) {
    hn::StoreU(columns[vector], tag, totals + vector * kStep);
  }
  for (std::int64_t column = 0; column < side; ++column) counters[column] += totals[column];
}

inline void add_counts(std::uint32_t* HWY_RESTRICT totals, const std::uint32_t* HWY_RESTRICT counts,
                       std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) totals[index] += counts[index];
}

}  // namespace npuref::ops::histogram::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
