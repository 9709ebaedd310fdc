#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <npuref/dtype.hpp>

// The elements of any dtype as numbers. All but `real_part_type` take any dtype but c64.
namespace npuref {

/// A c64 element is two f32; any other is itself.
[[nodiscard]] constexpr DType real_part_type(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype;
}

/// Integers and booleans.
[[nodiscard]] constexpr bool is_integral(DType dtype) {
  return is_integer(dtype) || dtype == DType::boolean;
}

/// `is_float`, and the 8-bit floats.
[[nodiscard]] constexpr bool is_real_float(DType dtype) {
  return !is_integral(dtype) && dtype != DType::c64;
}

/// Calls `visit` with a value of the C++ type that stores a whole dtype.
template <class Visitor>
decltype(auto) with_integer_type(DType dtype, const Visitor& visit) {
  if (dtype == DType::i8) return visit(std::int8_t{});
  if (dtype == DType::i16) return visit(std::int16_t{});
  if (dtype == DType::u16) return visit(std::uint16_t{});
  if (dtype == DType::i32) return visit(std::int32_t{});
  if (dtype == DType::u32) return visit(std::uint32_t{});
  if (dtype == DType::i64) return visit(std::int64_t{});
  if (dtype == DType::u64) return visit(std::uint64_t{});
  return visit(std::uint8_t{});
}

/// Drops the fraction, and gives the nearer limit for what `T` cannot hold.
template <class T>
[[nodiscard]] constexpr T saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value > static_cast<double>(Limits::min()) ? static_cast<T>(value) : Limits::min();
}

/// A dtype's finite values lie in [lowest, highest].
struct FiniteRange {
  double lowest = 0;
  double highest = 0;
};
[[nodiscard]] FiniteRange finite_range(DType dtype);

/// Exact, except for 64-bit integers beyond 2^53.
void read_elements(DType from, const std::byte* source, double* target, std::int64_t count);
[[nodiscard]] double read_element(DType from, const std::byte* source, std::int64_t index);

/// Rounds to nearest. Integers saturate; an 8-bit float saturates unless the value is infinite.
void write_elements(const double* source, DType to, std::byte* target, std::int64_t count);

}  // namespace npuref
