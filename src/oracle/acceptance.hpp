#pragma once

#include <cstdint>

#include <npuref/dtype.hpp>

namespace npuref {

/// The default rule's tests for one element of a float output.
class Acceptance {
 public:
  explicit Acceptance(DType output);

  /// To the nearest value of the output type, ties to even; it overflows to infinity.
  [[nodiscard]] double round_to_output(double value) const;

  /// The maximum error of rounding a value of this magnitude; zero for f64 and 8-bit types.
  [[nodiscard]] double get_half_ulp(double value) const;

  /// Whether `actual` lies between the rounded ends of `value` ± `bound`, or is zero where that
  /// interval reaches the subnormals. A NaN or infinite `value` admits only the same kind, and an
  /// infinite `bound` admits anything.
  [[nodiscard]] bool admits(double actual, double value, double bound) const;

  /// The error of `actual` beyond what subnormals explain, or zero if that is at most
  /// `kNearFraction` of `value`. Infinite if only one of the two is finite.
  [[nodiscard]] double get_distance(double actual, double value) const;

  /// Whether `actual` is a flushed subnormal: zero, where `value` is about a subnormal that is
  /// further than `tolerance` from zero.
  [[nodiscard]] bool is_flushed(double actual, double value, double tolerance) const;

  /// The other fields are valid only if `all_admitted`.
  struct Sweep {
    /// Every element is finite and admitted under a finite bound. If false, use `admits`.
    bool all_admitted = false;
    double max_error = 0;
    double max_distance = 0;      ///< At least the largest positive `get_distance`.
    double magnitude_sum = 0;     ///< Of `values`.
    std::int64_t zero_count = 0;  ///< In `actual`.
  };
  /// A range that is not all admitted is swept again in parts of this size, since the scalar tests
  /// are many times slower.
  static constexpr std::int64_t kRetrySize = 32;
  /// One vectorized pass, which decides nearly every range of a correct output.
  [[nodiscard]] Sweep sweep(const double* actual, const double* values, const double* bounds,
                            std::int64_t count) const;

 private:
  DType output_;
  double max_finite_;
  /// Half the gap between 1 and the next value; zero where gaps do not simply scale.
  double unit_roundoff_ = 0;
  double min_normal_ = 0;
};

}  // namespace npuref
