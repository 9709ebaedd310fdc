#include "oracle/acceptance.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "operator/reference.hpp"
#include "simd/dispatch.hpp"
#include "simd/elements.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/acceptance.cpp"
#include <hwy/foreach_target.h>

#include "simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

/// Rounding may add half a gap to the bound. Gaps are narrowest at the interval's end nearest zero,
/// so an element that is within that much is admitted for certain.
Acceptance::Sweep sweep_within_bounds(const double* actual, const double* values,
                                      const double* bounds, std::int64_t count,
                                      double unit_roundoff, double min_normal) {
  using Tag = hn::ScalableTag<double>;
  // Its bits are those of the exponent, so masking with it rounds down to a power of two.
  const auto infinity = hn::Set(Tag(), std::numeric_limits<double>::infinity());
  const auto zero = hn::Zero(Tag());
  auto max_error = zero;
  auto max_distance = zero;
  auto undecided = zero;
  auto nonzero_count = zero;
  Sum<double> magnitude_sum;
  for_each_vector<hn::MaxLanes(Tag())>(
      count, [&](std::int64_t index, auto lanes) NPUREF_KERNEL_LAMBDA {
        const auto value = load_raw(Tag(), values + index, lanes);
        const auto bound = load_raw(Tag(), bounds + index, lanes);
        const auto element = load_raw(Tag(), actual + index, lanes);
        const auto error = hn::Abs(hn::Sub(element, value));
        const auto magnitude = hn::Abs(value);
        const auto nearest = hn::Max(hn::Sub(magnitude, bound), hn::Set(Tag(), min_normal));
        const auto allowed =
            hn::Add(bound, hn::Mul(hn::And(nearest, infinity), hn::Set(Tag(), unit_roundoff)));
        const auto admitted = hn::And(hn::Lt(error, allowed), hn::Lt(allowed, infinity));
        undecided = hn::Or(undecided, only(lanes, hn::IfThenZeroElse(admitted, infinity)));
        max_error = hn::Max(max_error, error);
        const auto is_distant = hn::Gt(error, hn::Mul(magnitude, hn::Set(Tag(), kNearFraction)));
        max_distance = hn::Max(max_distance, hn::IfThenElseZero(is_distant, error));
        nonzero_count =
            hn::Add(nonzero_count, hn::IfThenZeroElse(hn::Eq(element, zero), hn::Set(Tag(), 1.0)));
        magnitude_sum.add(magnitude);
      });
  const double subnormal_step = 2 * unit_roundoff * min_normal;
  return {.all_admitted = hn::AllTrue(Tag(), hn::Eq(undecided, zero)),
          .max_error = hn::GetLane(hn::MaxOfLanes(Tag(), max_error)),
          .max_distance = hn::GetLane(hn::MaxOfLanes(Tag(), max_distance)) - subnormal_step,
          .magnitude_sum = magnitude_sum.total(),
          .zero_count = count - static_cast<std::int64_t>(fold_lanes(Tag(), nonzero_count))};
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref {
namespace simd {
HWY_EXPORT(sweep_within_bounds);
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Acceptance::Acceptance(DType output) : output_(output), max_finite_(finite_range(output).highest) {
  if (output == DType::f16) {
    unit_roundoff_ = 0x1p-11;
    min_normal_ = 0x1p-14;
  } else if (output == DType::bf16 || output == DType::f32) {
    unit_roundoff_ = output == DType::f32 ? 0x1p-24 : 0x1p-8;
    min_normal_ = 0x1p-126;
  }
}

double Acceptance::get_half_ulp(double value) const {
  const auto power_of_two = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) &
                                                  std::bit_cast<std::uint64_t>(kInfinity));
  return std::max(power_of_two, min_normal_) * unit_roundoff_;
}

double Acceptance::round_to_output(double value) const {
  if (unit_roundoff_ == 0) {
    alignas(double) std::array<std::byte, sizeof(double)> element;
    write_elements(&value, output_, element.data(), 1);
    return read_element(output_, element.data(), 0);
  }
  // Doubles near `shift` lie as far apart as the type's values do, so the addition rounds.
  const double magnitude = std::min(std::abs(value), 2 * max_finite_);
  const double shift = get_half_ulp(magnitude) * 0x1p53;
  const double result = (magnitude + shift) - shift;
  return std::copysign(result > max_finite_ ? kInfinity : result, value);
}

bool Acceptance::admits(double actual, double value, double bound) const {
  if (std::isinf(bound)) return true;
  if (std::isnan(value)) return std::isnan(actual);
  if (std::isinf(value)) return actual == value;
  if (actual == 0 && std::abs(value) - bound < min_normal_) return true;
  // Most mismatches are too far away for rounding to matter. An overflow may be arbitrarily far.
  const double excess = std::abs(actual - value) - bound;
  if (unit_roundoff_ != 0 && std::isfinite(actual) && excess > 2 * get_half_ulp(actual))
    return false;
  return round_to_output(value - bound) <= actual && actual <= round_to_output(value + bound);
}

double Acceptance::get_distance(double actual, double value) const {
  // Where a non-finite value has no bound, the order of operations decides its kind.
  if (!std::isfinite(value)) return std::isfinite(actual) ? kInfinity : 0;
  if (!std::isfinite(actual)) return actual == round_to_output(value) ? 0 : kInfinity;
  const double distance =
      std::abs(actual - value) - 2 * get_half_ulp(0) - (actual == 0 ? min_normal_ : 0);
  return distance > kNearFraction * std::abs(value) ? distance : 0;
}

bool Acceptance::is_flushed(double actual, double value, double tolerance) const {
  return actual == 0 && std::abs(value) < 2 * min_normal_ &&
         std::abs(value) - 2 * get_half_ulp(0) > tolerance;
}

Acceptance::Sweep Acceptance::sweep(const double* actual, const double* values,
                                    const double* bounds, std::int64_t count) const {
  using simd::HWY_DISPATCH_TABLE(sweep_within_bounds);
  return NPUREF_DISPATCH(sweep_within_bounds)(actual, values, bounds, count, unit_roundoff_,
                                              min_normal_);
}

}  // namespace npuref
#endif
