// Finds the minimum and maximum element.
// Highway compiles this file once for each target.

#if defined(NPUREF_HISTOGRAM_EXTREMES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_HISTOGRAM_EXTREMES_INL
#undef NPUREF_HISTOGRAM_EXTREMES_INL
#else
#define NPUREF_HISTOGRAM_EXTREMES_INL
#endif

#include <cstring>
#include <limits>

#include "ops/histogram/slots-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::histogram::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

/// A plain loop, which the compiler vectorizes for each target.
template <class T>
Range find_integer_extremes(const std::byte* bytes, std::int64_t count) {
  const auto* x = reinterpret_cast<const T*>(bytes);
  T lowest = x[0];
  T highest = x[0];
  for (std::int64_t index = 0; index < count; ++index) {
    lowest = x[index] < lowest ? x[index] : lowest;
    highest = x[index] > highest ? x[index] : highest;
  }
  return {{.integer = lowest}, {.integer = highest}};
}

/// Floats order as their bits do once those of a negative number are flipped, with NaNs at both
/// ends. Comparing these keys needs no conversion, and treats NaN alike on every processor.
template <class T, class Key>
Range find_float_extremes(const std::byte* bytes, std::int64_t count) {
  const auto flipped = [](Key bits) NPUREF_KERNEL_LAMBDA {
    return static_cast<Key>(bits ^
                            ((bits >> (8 * sizeof(Key) - 1)) & std::numeric_limits<Key>::max()));
  };
  Key lowest = std::numeric_limits<Key>::max();
  Key highest = std::numeric_limits<Key>::min();
  for (std::int64_t index = 0; index < count; ++index) {
    Key bits = 0;
    std::memcpy(&bits, bytes + index * sizeof(Key), sizeof(Key));
    const Key key = flipped(bits);
    lowest = key < lowest ? key : lowest;
    highest = key > highest ? key : highest;
  }
  const T ends[] = {__builtin_bit_cast(T, flipped(lowest)),
                    __builtin_bit_cast(T, flipped(highest))};
  const Range range{{.real = widened(ends)}, {.real = widened(ends + 1)}};
  constexpr Value kNan{.real = std::numeric_limits<float>::quiet_NaN()};
  return range.min.real <= range.max.real ? range : Range{kNan, kNan};
}

}  // namespace npuref::ops::histogram::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
