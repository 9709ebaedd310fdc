#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

// Declared here so that only code which uses 16-bit scalars pays for Eigen's headers.
namespace Eigen {
struct half;
struct bfloat16;
}  // namespace Eigen

namespace npuref {

enum class DType : std::uint8_t {
  f32,
  f16,
  bf16,
  f64,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  boolean,
  c64,
  f8e4m3,
  f8e5m2,
  hif8,
};

[[nodiscard]] constexpr std::int64_t size_bytes(DType dtype) {
  using enum DType;
  switch (dtype) {
    case f64:
    case i64:
    case u64:
    case c64:
      return 8;
    case f32:
    case i32:
    case u32:
      return 4;
    case f16:
    case bf16:
    case i16:
    case u16:
      return 2;
    default:
      return 1;
  }
}

/// True for f32, f16, bf16 and f64: the real types that npuref computes with.
[[nodiscard]] constexpr bool is_float(DType dtype) { return dtype <= DType::f64; }

[[nodiscard]] constexpr bool is_integer(DType dtype) {
  return dtype >= DType::i8 && dtype <= DType::u64;
}

/// The short name, such as "bf16".
[[nodiscard]] std::string_view to_string(DType dtype);

/// NumPy's name, such as "bfloat16".
[[nodiscard]] std::string_view numpy_name(DType dtype);

/// Reads the spellings of npuref, NumPy, PyTorch, ATK, Ascend C, the graph engine and ACL.
/// @throws TypeError for any other text.
[[nodiscard]] DType parse_dtype(std::string_view text);

namespace detail {

/// The dtype that has the representation of `T`, if there is one.
template <class T>
[[nodiscard]] constexpr std::optional<DType> find_dtype() {
  using enum DType;
  constexpr std::size_t kSizeLog2 = std::bit_width(sizeof(T)) - 1;
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_integral_v<T> && kSizeLog2 < 4) {
    return (std::is_signed_v<T> ? std::array{i8, i16, i32, i64}
                                : std::array{u8, u16, u32, u64})[kSizeLog2];
  } else if constexpr (std::is_same_v<T, _Float16>) {  // `std::float16_t`
    return f16;
  } else if constexpr (std::is_same_v<T, __bf16>) {  // `std::bfloat16_t`
    return bf16;
  } else if constexpr (std::is_floating_point_v<T> && (sizeof(T) == 4 || sizeof(T) == 8)) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (requires(T z) {
                         z.imag();
                         requires sizeof(T) == 8 && std::is_same_v<typename T::value_type, float>;
                       }) {
    return c64;
  } else {
    return std::nullopt;
  }
}
template <>
constexpr std::optional<DType> find_dtype<Eigen::half>() {
  return DType::f16;
}
template <>
constexpr std::optional<DType> find_dtype<Eigen::bfloat16>() {
  return DType::bf16;
}

}  // namespace detail

/// A C++ type that stores one element of a dtype.
template <class T>
concept Element = std::is_object_v<T> && detail::find_dtype<std::remove_cv_t<T>>().has_value();

template <Element T>
[[nodiscard]] constexpr DType dtype_of() {
  return detail::find_dtype<std::remove_cv_t<T>>().value_or(DType{});
}

}  // namespace npuref
