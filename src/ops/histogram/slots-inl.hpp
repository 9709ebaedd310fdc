// Turns elements into the slots of their bins.
// Highway compiles this file once for each target.

#if defined(NPUREF_HISTOGRAM_SLOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_HISTOGRAM_SLOTS_INL
#undef NPUREF_HISTOGRAM_SLOTS_INL
#else
#define NPUREF_HISTOGRAM_SLOTS_INL
#endif

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "core/memory.hpp"
#include "ops/histogram/kernel.hpp"
#include "simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::histogram::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

using IntTag = hn::RebindToSigned<WordTag>;
using DoubleTag = hn::ScalableTag<double>;
using Doubles = hn::Vec<DoubleTag>;
using SlotTag = hn::Rebind<std::int32_t, DoubleTag>;

/// Prefetches a later batch while this one is counted, when nothing else would read from memory.
template <class T>
HWY_INLINE void prefetch_next_batch(const T* element) {
  // It may lie past the end of x, where a prefetch is harmless but pointer arithmetic is not.
  const auto address = reinterpret_cast<std::uintptr_t>(element) + 2 * kBatchElements * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
HWY_INLINE auto widened(const T* element) {
  if constexpr (std::is_integral_v<T>) {
    return std::int64_t{*element};
  } else if constexpr (std::is_same_v<T, float>) {
    return *element;
  } else {
    return hn::GetLane(load(element, FirstLanes{1}));
  }
}

template <class T>
HWY_INLINE void find_slots_scalar(const Binning& binning, const T* x, IndexRange part,
                                  IndexRange window, std::uint32_t* slots) {
  for (std::int64_t index = part.begin; index < part.end(); ++index) {
    const auto slot =
        static_cast<std::uint64_t>(binning.find_bin(widened(x + index)) - window.begin);
    slots[index] = static_cast<std::uint32_t>(std::min<std::uint64_t>(slot, window.count));
  }
}

/// `Binning::find_bin` on full vectors. Returns the number of elements processed.
template <class T>
std::int64_t find_float_slots(const Binning& binning, const T* x, std::int64_t count,
                              IndexRange window, std::uint32_t* slots) {
  const FloatRule rule = binning.real;
  const Words last = words(static_cast<std::uint32_t>(binning.bins - 1));
  const Words first = words(static_cast<std::uint32_t>(window.begin));
  const Words outside = words(static_cast<std::uint32_t>(window.count));
  std::int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    prefetch_next_batch(x + index);
    const Floats value = load(x + index);
    const auto inside = hn::And(hn::Ge(value, splat(rule.low)), hn::Le(value, splat(rule.high)));
    const Floats offset = hn::Sub(hn::Mul(value, splat(rule.prescale)), splat(rule.origin));
    const Floats position = hn::Div(hn::Mul(offset, splat(rule.bins)), splat(rule.width));
    const Floats capped =
        hn::IfThenElse(hn::Lt(position, splat(rule.bins)), position, splat(0x1p30F));
    const Words bin = hn::Min(hn::BitCast(WordTag(), hn::ConvertTo(IntTag(), capped)), last);
    // A bin before the window wraps to a large slot.
    const Words slot = hn::Min(hn::Sub(bin, first), outside);
    hn::StoreU(hn::IfThenElse(hn::RebindMask(WordTag(), inside), slot, outside), WordTag(),
               slots + index);
  }
  return index;
}

/// Each element less the origin, rounded once; outside [0, width] beyond the range. Unless `kWide`,
/// the width is below 2^52.
template <bool kWide, class T>
HWY_INLINE Doubles load_offsets(const T* x, const IntegerRule& rule) {
  const DoubleTag tag;
  if constexpr (sizeof(T) == 8) {
    const hn::RebindToSigned<DoubleTag> longs;
    const auto value = hn::LoadU(longs, x);
    const auto beyond =
        hn::Or(hn::Lt(value, hn::Set(longs, rule.low)), hn::Gt(value, hn::Set(longs, rule.high)));
    const hn::RebindToUnsigned<DoubleTag> bits;
    const auto offset = hn::Sub(hn::BitCast(bits, value), hn::Set(bits, rule.origin));
    // Few targets convert int64, but below 2^52 it is the fraction of a double near 2^52.
    const auto converted = [&](auto small) NPUREF_KERNEL_LAMBDA {
      return hn::Sub(hn::Or(hn::BitCast(tag, small), hn::Set(tag, 0x1p52)), hn::Set(tag, 0x1p52));
    };
    Doubles result = converted(hn::And(offset, hn::Set(bits, (std::uint64_t{1} << 52U) - 1)));
    if constexpr (kWide) {
      result =
          hn::Add(result, hn::Mul(converted(hn::ShiftRight<52>(offset)), hn::Set(tag, 0x1p52)));
    }
    return hn::IfThenElse(hn::RebindMask(tag, beyond), hn::Set(tag, -1.0), result);
  } else {
    const Doubles origin =
        hn::Set(tag, static_cast<double>(static_cast<std::int64_t>(rule.origin)));
    const auto value = hn::LoadU(hn::Rebind<T, DoubleTag>(), x);
    if constexpr (sizeof(T) == 4) {
      return hn::Sub(hn::PromoteTo(tag, value), origin);
    } else {
      return hn::Sub(hn::PromoteTo(tag, hn::PromoteTo(SlotTag(), value)), origin);
    }
  }
}

/// As above, for integers, in doubles. The exact position is a multiple of 1 / width, so half such
/// a step more keeps it in its bin, and up to this width * bins doubles err by less than that half.
inline constexpr double kMaxNarrowProduct = 0x1p48;

/// If `kWide`, that does not hold, and a vector with an element too near an edge takes the scalar
/// path.
template <bool kWide, class T>
std::int64_t find_integer_slots(const Binning& binning, const T* x, std::int64_t count,
                                IndexRange window, std::uint32_t* HWY_RESTRICT slots) {
  constexpr std::int64_t kStep = hn::MaxLanes(DoubleTag());
  const IntegerRule rule = binning.integer;
  const auto width = static_cast<double>(rule.width);
  const auto bins = static_cast<double>(binning.bins);
  const DoubleTag tag;
  const Doubles zero = hn::Zero(tag);
  const Doubles scale = hn::Set(tag, bins / width);
  const Doubles margin = hn::Set(tag, kWide ? bins / kMaxNarrowProduct : 0.5 / width);
  const Doubles first = hn::Set(tag, static_cast<double>(window.begin));
  const Doubles outside = hn::Set(tag, static_cast<double>(window.count));
  std::int64_t index = 0;
  for (; index + kStep <= count; index += kStep) {
    prefetch_next_batch(x + index);
    const Doubles offset = load_offsets<kWide>(x + index, rule);
    const auto in_range = hn::And(hn::Ge(offset, zero), hn::Le(offset, hn::Set(tag, width)));
    const auto slots_at = [&](Doubles position) NPUREF_KERNEL_LAMBDA {
      const Doubles slot = hn::Sub(hn::Min(position, hn::Set(tag, bins - 1)), first);
      const auto inside = hn::And(in_range, hn::Ge(slot, zero));
      return hn::DemoteTo(SlotTag(), hn::IfThenElse(inside, hn::Min(slot, outside), outside));
    };
    const Doubles position = hn::Mul(offset, scale);
    const auto found = slots_at(hn::Add(position, margin));
    hn::StoreU(found, SlotTag(), reinterpret_cast<std::int32_t*>(slots + index));
    if constexpr (kWide) {
      if (!hn::AllTrue(SlotTag(),
                       hn::Eq(found, slots_at(hn::Max(hn::Sub(position, margin), zero))))) {
        find_slots_scalar(binning, x, {index, kStep}, window, slots);
      }
    }
  }
  return index;
}

/// Follows the rule step by step.
template <class T>
HWY_NOINLINE void find_slots_by_rule(const Binning& binning, const T* x, std::int64_t count,
                                     IndexRange window, std::uint32_t* HWY_RESTRICT slots) {
  std::int64_t done = 0;
  if (binning.bins <= kMaxWindowBins) {
    if constexpr (!std::is_integral_v<T>) {
      done = find_float_slots(binning, x, count, window, slots);
    } else if constexpr (sizeof(T) <= 2) {
      done = find_integer_slots<false>(binning, x, count, window, slots);
    } else {
      const bool wide =
          static_cast<double>(binning.integer.width) * static_cast<double>(binning.bins) >
          kMaxNarrowProduct;
      done = wide ? find_integer_slots<true>(binning, x, count, window, slots)
                  : find_integer_slots<false>(binning, x, count, window, slots);
    }
  }
  find_slots_scalar(binning, x, {done, count - done}, window, slots);
}

/// Each integer less the origin, modulo 2^32.
template <class T>
HWY_INLINE Words load_short_offsets(const T* x, std::uint64_t origin) {
  const auto value = hn::LoadU(hn::Rebind<T, IntTag>(), x);
  const Words start = words(static_cast<std::uint32_t>(origin));
  if constexpr (sizeof(T) == 4) {
    return hn::Sub(hn::BitCast(WordTag(), value), start);
  } else {
    return hn::Sub(hn::BitCast(WordTag(), hn::PromoteTo(IntTag(), value)), start);
  }
}

/// Whether those offsets, read as int32, tell the elements in the range from all others.
inline bool has_short_offsets(const IntegerRule& rule) {
  return rule.low >= -kTwoTo31 && rule.high < kTwoTo31 && rule.width < std::uint64_t{kTwoTo31};
}

/// As `kMaxNarrowProduct`, for f32.
inline constexpr std::int64_t kMaxSmallProduct = std::int64_t{1} << 21;
/// Up to here f32 finds a position to within a quarter of a bin.
inline constexpr std::int64_t kMaxShortBins = std::int64_t{1} << 20;

/// As `find_integer_slots`, in f32 and so with twice the lanes. Unless width * bins `kIsSmall`, it
/// takes the nearest edge, and the sign of the exact distance from it tells the side.
template <bool kIsSmall, class T>
std::int64_t find_short_slots(const Binning& binning, const T* x, std::int64_t count,
                              IndexRange window, std::uint32_t* HWY_RESTRICT slots) {
  // Adding this rounds to an integer, which the low bits then hold.
  constexpr float kRounder = 0x1.8p23F;
  const std::uint64_t origin = binning.integer.origin;
  const auto width = static_cast<std::uint32_t>(binning.integer.width);
  const Words bins = words(static_cast<std::uint32_t>(binning.bins));
  const Floats scale = splat(binning.bins_per_unit);
  const Floats bias = splat(0.5F / static_cast<float>(width) - 0.5F);
  const Words last = bits_of(splat(kRounder + static_cast<float>(binning.bins - 1)));
  const Words first = bits_of(splat(kRounder + static_cast<float>(window.begin)));
  const Words outside = words(static_cast<std::uint32_t>(window.count));
  std::int64_t index = 0;
#pragma GCC unroll 4
  for (; index + kLanes <= count; index += kLanes) {
    prefetch_next_batch(x + index);
    const Words offset = load_short_offsets(x + index, origin);
    const Floats rounded = hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), offset));
    Words bin = bits_of(kIsSmall ? hn::Add(hn::MulAdd(rounded, scale, bias), splat(kRounder))
                                 : hn::MulAdd(rounded, scale, splat(kRounder)));
    if constexpr (!kIsSmall) {
      // The products wrap, but their difference is less than the width.
      const Words edge = hn::Mul(hn::Sub(bin, bits_of(splat(kRounder))), words(width));
      bin = hn::Sub(bin, hn::ShiftRight<31>(hn::Sub(hn::Mul(offset, bins), edge)));
    }
    const Words slot = hn::Min(hn::Sub(hn::Min(bin, last), first), outside);
    const auto inside = hn::Lt(offset, words(width + 1));
    hn::StoreU(hn::IfThenElse(inside, slot, outside), WordTag(), slots + index);
  }
  return index;
}

/// With more, too many estimates are too near an edge.
inline constexpr std::int64_t kMaxEstimatedBins = 2047;

/// Finds slots with a multiplication and no range test, and evaluates the rule only near an edge.
///
/// Adding a power of two above `bins` leaves the position in fixed point in the float's low bits.
/// Fused or not, that is within 2.5 units in the last place of the rule's position. It is raised
/// by 3 units, so unless it lies within 8 above an edge, the rule gives the same bin. The ends of
/// the range are such edges, and beyond them the bits give a slot past every window. Returns how
/// many elements it did.
template <class T>
std::int64_t estimate_slots(const Binning& binning, const T* x, std::int64_t count,
                            IndexRange window, std::uint32_t* HWY_RESTRICT slots) {
  constexpr std::int64_t kGroup = 64;
  constexpr std::uint32_t kUncertainUnits = 8;
  const int integer_bits = 64 - std::countl_zero(static_cast<std::uint64_t>(binning.bins));
  const int fraction_bits = 23 - integer_bits;
  const std::uint32_t zero = (127U + integer_bits) << 23U;
  const Floats scale = splat(binning.bins_per_unit);
  const Floats bias = from_bits(words(zero + 3));
  const Words first = words(zero + (static_cast<std::uint32_t>(window.begin) << fraction_bits));
  const Words outside = words(static_cast<std::uint32_t>(window.count));
  const Words clearance_bits = words((1U << fraction_bits) - kUncertainUnits);
  const Floats origin = splat(binning.real.origin);
  bool suspect = false;
  std::int64_t group = 0;
  for (; group + kGroup <= count; group += kGroup) {
    Words clearance = clearance_bits;
#pragma GCC unroll 8
    for (std::int64_t lane = 0; lane < kGroup; lane += kLanes) {
      if (lane * sizeof(T) % kCacheLineBytes == 0) prefetch_next_batch(x + group + lane);
      const Words position =
          bits_of(hn::MulAdd(hn::Sub(load(x + group + lane), origin), scale, bias));
      const Words above_edge = hn::And(position, clearance_bits);
      clearance = lane == 0 ? above_edge : hn::Min(clearance, above_edge);
      const Words from_first = hn::Sub(position, first);
      // Where lanes can shift by their own counts, that is the faster instruction.
      const Words slot = kLanes > 4 ? hn::Shr(from_first, words(fraction_bits))
                                    : hn::ShiftRightSame(from_first, fraction_bits);
      hn::StoreU(hn::Min(slot, outside), WordTag(), slots + group + lane);
    }
    if (HWY_UNLIKELY(!hn::AllFalse(WordTag(), hn::Eq(clearance, hn::Zero(WordTag()))))) {
      // Some data lies on edges throughout, as zeros or integers may.
      if (std::exchange(suspect, true) || group == 0) break;
      find_slots_by_rule(binning, x + group, kGroup, window, slots + group);
    }
  }
  return group;
}

/// Takes a faster path than the rule if there is one. Returns the number processed.
template <class T>
std::int64_t find_slots_fast(const Binning& binning, const T* x, std::int64_t count,
                             const IndexRange& window, std::uint32_t* slots) {
  if (binning.bins_per_unit == 0 || window.end() > binning.bins) return 0;
  if constexpr (std::is_integral_v<T>) {
    if (!has_short_offsets(binning.integer) || binning.bins > kMaxShortBins) return 0;
    return static_cast<std::int64_t>(binning.integer.width) * binning.bins <= kMaxSmallProduct
               ? find_short_slots<true>(binning, x, count, window, slots)
               : find_short_slots<false>(binning, x, count, window, slots);
  } else {
    return binning.bins <= kMaxEstimatedBins ? estimate_slots(binning, x, count, window, slots) : 0;
  }
}

template <class T>
void find_slots(const Binning& binning, const std::byte* bytes, std::int64_t count,
                const IndexRange& window, std::uint32_t* slots) {
  const auto* x = reinterpret_cast<const T*>(bytes);
  std::int64_t done = 0;
  if constexpr (sizeof(T) <= 4) done = find_slots_fast(binning, x, count, window, slots);
  if (done < count) find_slots_by_rule(binning, x + done, count - done, window, slots + done);
}

template <class Bits>
void convert_bits_to_slots(const std::byte* bytes, std::int64_t count, std::uint32_t* slots) {
  const auto* x = reinterpret_cast<const Bits*>(bytes);
  std::int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    const auto bits = hn::LoadU(hn::Rebind<Bits, WordTag>(), x + index);
    hn::StoreU(hn::PromoteTo(WordTag(), bits), WordTag(), slots + index);
  }
  for (; index < count; ++index) slots[index] = x[index];
}

}  // namespace npuref::ops::histogram::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
