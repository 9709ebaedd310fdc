// Loops over a row, and sums whose order does not depend on the vector width.
// Highway compiles this file once for each target.

#if defined(NPUREF_SIMD_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_SIMD_LOOPS_INL
#undef NPUREF_SIMD_LOOPS_INL
#else
#define NPUREF_SIMD_LOOPS_INL
#endif

#include <cstdint>
#include <type_traits>
#include <utility>

#include <hwy/highway.h>

#include "simd/lanes-inl.hpp"
#include "simd/sum.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

/// The longest ring of partial sums that a target's registers hold beside a kernel's own values.
inline constexpr int kMaxRingVectors = HWY_TARGET == HWY_SSE4 ? 4 : 8;

/// Adds the upper half of the lanes to the lower, again and again.
template <class D>
HWY_INLINE hn::TFromD<D> fold_lanes([[maybe_unused]] D tag, hn::Vec<D> values) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) == 4 && sizeof(hn::TFromD<D>) == 4) {
    // Halves of less than 16 bytes take extra instructions.
    values = hn::Add(values, hn::Shuffle1032(values));
    values = hn::Add(values, hn::Shuffle2301(values));
  } else if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return fold_lanes(half, hn::Add(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
  }
#endif
  return hn::GetLane(values);
}

/// The sum of a row, in the order that `simd/sum.hpp` defines, fed one vector after another.
///
/// The partial sums form a ring that turns with each vector, so that they can stay in registers.
/// Halving pairs up the same ones wherever the ring has stopped.
template <class T = float>
class Sum {
  using Tag = hn::ScalableTag<T>;
  static constexpr int kVectors = kPartialSums / static_cast<int>(hn::MaxLanes(Tag()));
  static constexpr bool kInRegisters = kVectors <= kMaxRingVectors;

 public:
  HWY_INLINE Sum() { clear(std::make_index_sequence<kVectors>()); }

  HWY_INLINE void add(hn::Vec<Tag> terms) {
    if constexpr (kInRegisters) {
      const auto updated = hn::Add(partials_[0], terms);
      turn(std::make_index_sequence<kVectors - 1>());
      partials_[kVectors - 1] = updated;
    } else {
      partials_[next_] = hn::Add(partials_[next_], terms);
      next_ = (next_ + 1) % kVectors;
    }
  }

  /// Ends the sum.
  HWY_INLINE T total() {
    halve(std::make_index_sequence<kVectors / 2>());
    return fold_lanes(Tag(), partials_[0]);
  }

 private:
  // With a loop in place of these packs, GCC keeps the ring in memory.
  template <std::size_t... kIndex>
  HWY_INLINE void clear(std::index_sequence<kIndex...> /*indices*/) {
    ((partials_[kIndex] = hn::Zero(Tag())), ...);
  }
  template <std::size_t... kIndex>
  HWY_INLINE void turn(std::index_sequence<kIndex...> /*indices*/) {
    ((partials_[kIndex] = partials_[kIndex + 1]), ...);
  }
  template <std::size_t... kIndex>
  HWY_INLINE void halve(std::index_sequence<kIndex...> /*indices*/) {
    constexpr std::size_t kHalf = sizeof...(kIndex);
    if constexpr (kHalf > 0) {
      ((partials_[kIndex] = hn::Add(partials_[kIndex], partials_[kIndex + kHalf])), ...);
      halve(std::make_index_sequence<kHalf / 2>());
    }
  }

  hn::Vec<Tag> partials_[kVectors];
  unsigned next_ = 0;
};

/// A loop that is unrolled early enough for arrays of vectors to stay in registers.
template <std::size_t kCount, class Body>
HWY_INLINE void for_each_index(const Body& body) {
  if constexpr (kCount > 0) {
    for_each_index<kCount - 1>(body);
    body(std::integral_constant<std::size_t, kCount - 1>());
  }
}

/// Calls `body(index, lanes)` for each vector of a row of `count` elements, in order.
template <std::int64_t kStep = kLanes, class Body>
HWY_INLINE void for_each_vector(std::int64_t count, const Body& body) {
  // One turn of a `Sum`'s ring for each pass through the main loop.
  constexpr std::int64_t kUnrolled =
      kPartialSums / kStep <= kMaxRingVectors ? kPartialSums / kStep : 1;
  std::int64_t index = 0;
  for (; index + kUnrolled * kStep <= count; index += kUnrolled * kStep) {
#pragma GCC unroll 8
    for (std::int64_t step = 0; step < kUnrolled; ++step) {
      body(index + step * kStep, AllLanes{step == 0});
    }
  }
  if constexpr (kUnrolled > 1) {
#pragma GCC unroll 1
    for (; index + kStep <= count; index += kStep) body(index, AllLanes{});
  }
  if constexpr (kStep > 1) {
    if (index == count) return;
    if constexpr (HWY_TARGET != HWY_AVX3) {
      if (index > 0) return body(index, TailLanes{{count - index}});
    }
    body(index, FirstLanes{count - index});
  }
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
