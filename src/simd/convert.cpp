#include "simd/convert.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convert.cpp"
#include <hwy/foreach_target.h>

#include "simd/loops-inl.hpp"
#include "simd/write_rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

// f64 passes through f32 in pieces that stay in the first-level cache. Those steps are plain loops,
// which the compiler vectorizes for each target: Highway's scalar one clamps where it should
// overflow.
constexpr std::int64_t kPiece = 512;

template <class T>
void widen_row(const std::byte* source, float* target, std::int64_t count) {
  for_each_vector(count, [=](std::int64_t index, auto lanes) NPUREF_KERNEL_LAMBDA {
    store_raw(load(reinterpret_cast<const T*>(source) + index, lanes), FloatTag(), target + index,
              lanes);
  });
}

template <class T>
void narrow_row(const float* source, std::byte* target, std::int64_t count) {
  const auto values_of = [=](std::int64_t /*row*/) NPUREF_KERNEL_LAMBDA {
    return [=](std::int64_t index, auto lanes)
               NPUREF_KERNEL_LAMBDA { return std::array{load(source + index, lanes)}; };
  };
  RowWriter(std::array{reinterpret_cast<T*>(target)}, Block{1, count}, 0, values_of).write();
}

void widen_to_f32(DType from, const std::byte* source, float* target, std::int64_t count) {
  with_float_type(from, []<class T>(T) { return &widen_row<T>; })(source, target, count);
}

void narrow_from_f32(const float* source, DType to, std::byte* target, std::int64_t count) {
  with_float_type(to, []<class T>(T) { return &narrow_row<T>; })(source, target, count);
}

void widen_to_f64(DType from, const std::byte* source, double* target, std::int64_t count) {
  HWY_ALIGN float staged[kPiece];
  for (std::int64_t first = 0; first < count; first += kPiece) {
    const std::int64_t length = std::min(kPiece, count - first);
    const auto* piece = reinterpret_cast<const float*>(source) + first;
    if (from != DType::f32) {
      widen_to_f32(from, source + first * size_bytes(from), staged, length);
      piece = staged;
    }
    for (std::int64_t index = 0; index < length; ++index) target[first + index] = piece[index];
  }
}

/// Keeps 13 fraction bits and sets the last of them if anything was dropped. f32 holds that exactly
/// wherever a 16-bit type has a choice, and rounding it gives what rounding `value` would.
HWY_INLINE double rounded_to_odd(double value) {
  constexpr std::uint64_t kDropped = (std::uint64_t{1} << (52U - 13U)) - 1;
  const auto bits = __builtin_bit_cast(std::uint64_t, value);
  return __builtin_bit_cast(double, (bits | ((bits & kDropped) + kDropped)) & ~kDropped);
}

void narrow_from_f64(const double* source, DType to, std::byte* target, std::int64_t count) {
  HWY_ALIGN float staged[kPiece];
  for (std::int64_t first = 0; first < count; first += kPiece) {
    const std::int64_t length = std::min(kPiece, count - first);
    for (std::int64_t index = 0; index < length; ++index) {
      const double value = source[first + index];
      staged[index] = static_cast<float>(to == DType::f32 ? value : rounded_to_odd(value));
    }
    narrow_from_f32(staged, to, target + first * size_bytes(to), length);
  }
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::simd {

HWY_EXPORT(widen_to_f32);
HWY_EXPORT(widen_to_f64);
HWY_EXPORT(narrow_from_f32);
HWY_EXPORT(narrow_from_f64);

void widen(DType from, const std::byte* source, float* target, std::int64_t count) {
  NPUREF_DISPATCH(widen_to_f32)(from, source, target, count);
}

void narrow(const float* source, DType to, std::byte* target, std::int64_t count) {
  NPUREF_DISPATCH(narrow_from_f32)(source, to, target, count);
}

void widen(DType from, const std::byte* source, double* target, std::int64_t count) {
  if (from != DType::f64) return NPUREF_DISPATCH(widen_to_f64)(from, source, target, count);
  std::copy_n(reinterpret_cast<const double*>(source), count, target);
}

void narrow(const double* source, DType to, std::byte* target, std::int64_t count) {
  if (to != DType::f64) return NPUREF_DISPATCH(narrow_from_f64)(source, to, target, count);
  std::transform(source, source + count, reinterpret_cast<double*>(target), [](double value) {
    return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value;
  });
}

}  // namespace npuref::simd
#endif
