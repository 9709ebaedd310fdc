// Vectors of f32, loaded from and stored to f32, f16 or bf16: the one place that converts.
// Highway compiles this file once for each target.

#if defined(NPUREF_SIMD_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_SIMD_LANES_INL
#undef NPUREF_SIMD_LANES_INL
#else
#define NPUREF_SIMD_LANES_INL
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <hwy/highway.h>

#include "simd/scalar_types.hpp"

#undef NPUREF_KERNEL_LAMBDA
/// Follows the parameters of a lambda that handles vectors.
#define NPUREF_KERNEL_LAMBDA HWY_ATTR __attribute__((always_inline))

// Elsewhere Highway 1.0's own f16 conversions truncate, and make infinity and NaN finite.
#undef NPUREF_HAS_F16_INSTRUCTIONS
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
#define NPUREF_HAS_F16_INSTRUCTIONS 1
#else
#define NPUREF_HAS_F16_INSTRUCTIONS 0
#endif

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
using HalfWordTag = hn::Rebind<std::uint16_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Words = hn::Vec<WordTag>;
using HalfWords = hn::Vec<HalfWordTag>;

inline constexpr std::int64_t kLanes = hn::MaxLanes(FloatTag());

/// Which lanes an access covers: all, or the first `count`. Loads give zero in the others, and no
/// access touches their memory.
struct AllLanes {
  /// Set for one vector in every few: the place for work, such as a prefetch, that need not be done
  /// for each.
  bool leads = false;
};
struct FirstLanes {
  std::int64_t count;
  static constexpr bool leads = true;
};
/// The end of a row that has at least one whole vector. Without masked loads, it is quicker to
/// load the row's last elements and move them down.
struct TailLanes : FirstLanes {};

HWY_INLINE Floats splat(float value) { return hn::Set(FloatTag(), value); }

/// Zeroes the lanes that are not covered.
template <class V>
HWY_INLINE V only(AllLanes /*lanes*/, V values) {
  return values;
}
template <class V>
HWY_INLINE V only(FirstLanes lanes, V values) {
  return hn::IfThenElseZero(hn::FirstN(hn::DFromV<V>(), lanes.count), values);
}

/// Copies up to `kMost` elements, a power of two, in pieces of fixed size: `memcpy` would be a
/// call.
template <std::size_t kMost, class T>
HWY_INLINE void copy_few(T* target, const T* source, std::size_t count) {
  if constexpr (kMost > 0) {
    const std::size_t done = count & kMost;
    if (done != 0) std::memcpy(target, source, kMost * sizeof(T));
    copy_few<kMost / 2>(target + done, source + done, count);
  }
}

/// Moves lanes of any type unchanged.
template <class D>
HWY_INLINE hn::Vec<D> load_raw(D tag, const hn::TFromD<D>* source, AllLanes /*lanes*/) {
  return hn::LoadU(tag, source);
}
template <class D>
HWY_INLINE hn::Vec<D> load_raw(D tag, const hn::TFromD<D>* source, FirstLanes lanes) {
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, lanes.count), tag, source);
#else
  HWY_ALIGN hn::TFromD<D> staged[hn::MaxLanes(D())] = {};
  copy_few<hn::MaxLanes(D())>(staged, source, lanes.count);
  return hn::Load(tag, staged);
#endif
}
template <class D>
HWY_INLINE void store_raw(hn::Vec<D> values, D tag, hn::TFromD<D>* target, AllLanes /*lanes*/) {
  hn::StoreU(values, tag, target);
}
template <class D>
HWY_INLINE void store_raw(hn::Vec<D> values, D tag, hn::TFromD<D>* target, FirstLanes lanes) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(values, hn::FirstN(tag, lanes.count), tag, target);
#else
  HWY_ALIGN hn::TFromD<D> staged[hn::MaxLanes(D())];
  hn::Store(values, tag, staged);
  copy_few<hn::MaxLanes(D())>(target, staged, lanes.count);
#endif
}

HWY_INLINE Words words(std::uint32_t value) { return hn::Set(WordTag(), value); }
HWY_INLINE Words bits_of(Floats values) { return hn::BitCast(WordTag(), values); }
HWY_INLINE Floats from_bits(Words bits) { return hn::BitCast(FloatTag(), bits); }

/// Replaces every NaN by the positive quiet one. Processors differ in the NaN that they compute.
template <class V>
HWY_INLINE V with_one_nan(V values) {
  const hn::DFromV<V> tag;
  const auto nan = hn::Set(hn::RebindToUnsigned<hn::DFromV<V>>(), 0x7FC00000);
  return hn::IfThenElse(hn::Eq(values, values), values, hn::BitCast(tag, nan));
}

/// Adds what makes dropping the low `kDropped` bits round to nearest even.
template <int kDropped>
HWY_INLINE Words biased_to_even(Words bits) {
  constexpr std::uint32_t kHalf = 1U << (kDropped - 1);
#if HWY_TARGET == HWY_AVX3
  return hn::Add(
      bits, hn::IfThenElse(hn::TestBit(bits, words(2 * kHalf)), words(kHalf), words(kHalf - 1)));
#else
  const Words odd = hn::And(hn::ShiftRight<kDropped>(bits), words(1));
  return hn::Add(hn::Add(bits, words(kHalf - 1)), odd);
#endif
}

/// For words below 2^16.
HWY_INLINE HalfWords low_halves(Words bits) {
  return hn::DemoteTo(HalfWordTag(), hn::BitCast(hn::RebindToSigned<WordTag>(), bits));
}

HWY_INLINE Floats widen(BF16 /*type*/, HalfWords bits) {
#if HWY_TARGET == HWY_AVX3
  // One shuffle in place of a widening and a shift. Highway 1.0 has no lookup of 16-bit lanes.
  const Words order = hn::ShiftLeft<16>(hn::Iota(WordTag(), 0));
  return from_bits(Words{
      _mm512_maskz_permutexvar_epi16(0xAAAAAAAA, order.raw, _mm512_castsi256_si512(bits.raw))});
#else
  return from_bits(hn::ShiftLeft<16>(hn::PromoteTo(WordTag(), bits)));
#endif
}
HWY_INLINE HalfWords narrow(BF16 /*type*/, Floats values) {
  return low_halves(hn::ShiftRight<16>(biased_to_even<16>(bits_of(values))));
}

#if NPUREF_HAS_F16_INSTRUCTIONS

using F16Tag = hn::Rebind<hwy::float16_t, FloatTag>;
HWY_INLINE Floats widen(F16 /*type*/, HalfWords bits) {
  return hn::PromoteTo(FloatTag(), hn::BitCast(F16Tag(), bits));
}
HWY_INLINE HalfWords narrow(F16 /*type*/, Floats values) {
  return hn::BitCast(HalfWordTag(), hn::DemoteTo(F16Tag(), values));
}

#else

inline constexpr std::uint32_t kExponentBiasGap = (127U - 15U) << 23U;

HWY_INLINE Floats widen(F16 /*type*/, HalfWords bits) {
  const Words wide = hn::PromoteTo(WordTag(), bits);
  const Words magnitude = hn::And(wide, words(0x7FFF));
  const Floats steps =
      hn::ConvertTo(FloatTag(), hn::BitCast(hn::RebindToSigned<WordTag>(), magnitude));
  const Words normal = hn::Add(hn::ShiftLeft<13>(magnitude), words(kExponentBiasGap));
  Floats value = hn::IfThenElse(hn::Lt(steps, splat(0x400)), hn::Mul(steps, splat(0x1p-24F)),
                                from_bits(normal));
  value = hn::IfThenElse(hn::Lt(steps, splat(0x7C00)), value,
                         from_bits(hn::Add(normal, words(kExponentBiasGap))));
  return from_bits(hn::Or(bits_of(value), hn::ShiftLeft<16>(hn::Xor(wide, magnitude))));
}
HWY_INLINE HalfWords narrow(F16 /*type*/, Floats values) {
  const Words bits = bits_of(values);
  const Floats magnitude = from_bits(hn::And(bits, words(0x7FFFFFFF)));
  const auto where = [](auto mask) NPUREF_KERNEL_LAMBDA { return hn::RebindMask(WordTag(), mask); };
  const Words normal =
      hn::ShiftRight<13>(biased_to_even<13>(hn::Sub(bits_of(magnitude), words(kExponentBiasGap))));
  // Floats near 0.5 lie 2^-24 apart, as f16 subnormals do, so this addition does the rounding.
  const Words subnormal = hn::Sub(bits_of(hn::Add(magnitude, splat(0.5F))), bits_of(splat(0.5F)));
  Words result = hn::IfThenElse(where(hn::Lt(magnitude, splat(0x1p-14F))), subnormal, normal);
  result = hn::IfThenElse(where(hn::Lt(magnitude, splat(65520.0F))), result, words(0x7C00));
  result = hn::IfThenElse(where(hn::Eq(magnitude, magnitude)), result, words(0x7E00));
  return low_halves(hn::Or(result, hn::And(hn::ShiftRight<16>(bits), words(0x8000))));
}

#endif

/// Loads `float`, `F16` or `BF16` elements, exactly.
template <class T, class Lanes = AllLanes>
HWY_INLINE Floats load(const T* source, Lanes lanes = {}) {
  if constexpr (std::is_same_v<Lanes, TailLanes>) {
    const auto surplus = static_cast<std::uint32_t>(kLanes - lanes.count);
    const Words order = hn::And(hn::Add(hn::Iota(WordTag(), 0), words(surplus)), words(kLanes - 1));
    return only(
        lanes, hn::TableLookupLanes(load(source - surplus), hn::IndicesFromVec(FloatTag(), order)));
  } else if constexpr (std::is_same_v<T, float>) {
    return load_raw(FloatTag(), source, lanes);
#if HWY_TARGET == HWY_AVX2
  } else if constexpr (std::is_same_v<T, BF16> && std::is_same_v<Lanes, AllLanes>) {
    // One shuffle in place of a widening and a shift: lane i takes two zeros, then element i.
    const Words order =
        hn::Add(hn::Mul(hn::Iota(WordTag(), 0), words(0x02020000)), words(0x01008080));
    const hn::Repartition<std::uint16_t, FloatTag> tag;
    const auto bits = hn::LoadDup128(tag, reinterpret_cast<const std::uint16_t*>(source));
    return from_bits(hn::TableLookupBytesOr0(bits, order));
#endif
  } else {
    return widen(T{},
                 load_raw(HalfWordTag(), reinterpret_cast<const std::uint16_t*>(source), lanes));
  }
}

/// Stores results: rounded to nearest even, and with one pattern for NaN.
template <class T, class Lanes = AllLanes>
HWY_INLINE void store(Floats values, T* target, Lanes lanes = {}) {
  if constexpr (std::is_same_v<T, float>) {
    store_raw(with_one_nan(values), FloatTag(), target, lanes);
  } else {
    store_raw(narrow(T{}, with_one_nan(values)), HalfWordTag(),
              reinterpret_cast<std::uint16_t*>(target), lanes);
  }
}

/// Stores one whole vector, past the cache if `kStream`, which needs `target` aligned to it.
template <bool kStream, class D>
HWY_INLINE void store_vector(hn::Vec<D> values, D tag, hn::TFromD<D>* target) {
  if constexpr (kStream) {
    hn::Stream(values, tag, target);
  } else {
    hn::StoreU(values, tag, target);
  }
}

/// As `store`, for two vectors in a row, which fill one whole vector of a 16-bit type. What it
/// stores for a NaN is arbitrary.
template <bool kStream, class T>
HWY_INLINE void store_pair(Floats first, Floats second, T* target) {
  if constexpr (std::is_same_v<T, float>) {
    store_vector<kStream>(first, FloatTag(), target);
    store_vector<kStream>(second, FloatTag(), target + kLanes);
  } else {
#if HWY_TARGET == HWY_SCALAR
    store(first, target);
    store(second, target + kLanes);
#else
    const hn::Repartition<std::uint16_t, FloatTag> tag;
    auto* bits = reinterpret_cast<std::uint16_t*>(target);
    if constexpr (std::is_same_v<T, BF16>) {
      const auto low = hn::BitCast(tag, biased_to_even<16>(bits_of(first)));
      const auto high = hn::BitCast(tag, biased_to_even<16>(bits_of(second)));
      store_vector<kStream>(hn::ConcatOdd(tag, high, low), tag, bits);
    } else if constexpr (kLanes >= 8) {  // Each half is a vector in its own right.
      store_vector<kStream>(narrow(T{}, first), HalfWordTag(), bits);
      store_vector<kStream>(narrow(T{}, second), HalfWordTag(), bits + kLanes);
    } else {
      store_vector<kStream>(hn::Combine(tag, narrow(T{}, second), narrow(T{}, first)), tag, bits);
    }
#endif
  }
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
