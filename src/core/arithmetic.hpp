#pragma once

#include <cstdint>
#include <limits>

#include <npuref/platform.hpp>

namespace npuref {

/// For `value` >= 0 and `divisor` > 0. It cannot overflow.
[[nodiscard]] constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

[[nodiscard]] constexpr std::int64_t align_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

[[nodiscard]] constexpr std::int64_t align_to_block(std::int64_t bytes) {
  return align_up(bytes, kBlockBytes);
}

/// The product of two sizes, capped far above any real size yet low enough to add to and align.
[[nodiscard]] constexpr std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  constexpr std::int64_t kCap = std::numeric_limits<std::int64_t>::max() / 64;
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kCap ? kCap : product;
}

inline constexpr std::int64_t kTwoTo31 = std::int64_t{1} << 31;
inline constexpr std::int64_t kTwoTo32 = std::int64_t{1} << 32;

}  // namespace npuref
