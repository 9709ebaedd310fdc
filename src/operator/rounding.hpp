#pragma once

#include <cmath>

#include <npuref/dtype.hpp>

namespace npuref {

/// What one operation may lose in a kernel whose intermediates have a given type.
struct Rounding {
  double relative = 0x1p-24;
  /// Near zero. The f32 exponent range may flush its subnormals; f16 rounds them.
  double absolute = 0x1p-126;
  double largest = 0x1.fffffep127;  ///< Beyond this, a sum may overflow.

  [[nodiscard]] static constexpr Rounding of(DType intermediates) {
    if (intermediates == DType::f16) return {0x1p-11, 0x1p-25, 65504};
    if (intermediates == DType::bf16) return {.relative = 0x1p-8, .largest = 0x1.fep127};
    return {};
  }
};

/// Whether finite data can overflow f32 on its way to this magnitude.
[[nodiscard]] inline bool exceeds_f32_range(double magnitude) {
  return std::isfinite(magnitude) && magnitude > Rounding().largest * (1 - 0x1p-10);
}

}  // namespace npuref
