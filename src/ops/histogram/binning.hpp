#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/histogram/values.hpp"

// Which bin an element falls in.
namespace npuref::ops::histogram {

inline constexpr std::int64_t kNoBin = -1;

/// The f32 rule: subtract, multiply by the number of bins, divide by the width, truncate.
struct FloatRule {
  float low = 0;  ///< The minimum and maximum element that count.
  float high = 0;
  /// 1, or a power of two that keeps every step finite and changes no rounding. `origin` and
  /// `width` are scaled by it.
  float prescale = 1;
  float origin = 0;
  float width = 0;
  float bins = 0;
};

__extension__ using Uint128 = unsigned __int128;

/// The integer rule, floor(offset * bins / width), where bins / width is `quotient` and
/// `remainder`.
struct IntegerRule {
  std::int64_t low = 0;  ///< The minimum and maximum element that count.
  std::int64_t high = 0;
  std::uint64_t origin = 0;  ///< Modulo 2^64, since it may lie one below the minimum int64.
  std::uint64_t width = 0;
  std::uint64_t quotient = 0;
  std::uint64_t remainder = 0;
  std::uint64_t fraction = 0;  ///< remainder / width in units of 2^-64, rounded down.
};

/// Equal bins over a range of one dtype.
struct Binning {
  /// @throws Error if min > max, or if the range has no finite start.
  Binning(DType element_dtype, const Range& bounds, std::int64_t bin_count);

  [[nodiscard]] std::int64_t find_bin(float value) const {
    const bool inside = value >= real.low && value <= real.high;
    if (!inside) return kNoBin;
    const float position = (value * real.prescale - real.origin) * real.bins / real.width;
    return position < real.bins ? std::min(static_cast<std::int64_t>(position), bins - 1)
                                : bins - 1;
  }

  [[nodiscard]] std::int64_t find_bin(std::int64_t value) const {
    const std::uint64_t offset = static_cast<std::uint64_t>(value) - integer.origin;
    // The truncated fraction leaves the estimate short by one at most.
    auto part = static_cast<std::uint64_t>((Uint128{offset} * integer.fraction) >> 64U);
    part += Uint128{offset} * integer.remainder - Uint128{part} * integer.width >= integer.width
                ? 1
                : 0;
    const auto bin = static_cast<std::int64_t>(offset * integer.quotient + part);
    return value < integer.low || value > integer.high ? kNoBin : std::min(bin, bins - 1);
  }

  DType dtype;
  Range range;  ///< As given, before equal bounds are moved apart.
  std::int64_t bins;
  FloatRule real;
  IntegerRule integer;
  float bins_per_unit = 0;  ///< bins / width, rounded, for estimates; 0 if f32 cannot hold it well.
};

}  // namespace npuref::ops::histogram
