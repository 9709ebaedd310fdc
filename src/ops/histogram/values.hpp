#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include <npuref/attributes.hpp>
#include <npuref/tensor.hpp>

#include "simd/scalar_types.hpp"

// Conversion and validation of bounds and counts: all that the kernel and the reference share.
namespace npuref::ops::histogram {

inline constexpr std::array kDTypes = {DType::f32, DType::f16, DType::bf16, DType::i8,
                                       DType::u8,  DType::i16, DType::i32,  DType::i64};

/// Calls `visit` with a value of the kernel type of one of `kDTypes`.
template <class Visitor>
decltype(auto) with_element_type(DType dtype, const Visitor& visit) {
  if (dtype == DType::f32) return visit(float{});
  if (dtype == DType::f16) return visit(simd::F16{});
  if (dtype == DType::bf16) return visit(simd::BF16{});
  if (dtype == DType::i8) return visit(std::int8_t{});
  if (dtype == DType::u8) return visit(std::uint8_t{});
  if (dtype == DType::i16) return visit(std::int16_t{});
  if (dtype == DType::i32) return visit(std::int32_t{});
  return visit(std::int64_t{});
}

/// One element, widened exactly: `real` for a float type, `integer` for an integer type.
struct Value {
  float real = 0;
  std::int64_t integer = 0;

  friend bool operator==(const Value&, const Value&) = default;
  friend bool operator<(const Value& a, const Value& b) {
    return a.real < b.real || a.integer < b.integer;
  }
};

struct Range {
  Value min;
  Value max;
};

[[nodiscard]] Value read_value(DType dtype, const std::byte* element);
void write_value(const Value& value, DType dtype, std::byte* element);
[[nodiscard]] AttributeValue to_attribute_value(const Value& value, DType dtype);

/// A bound as `dtype` holds it; floats round to nearest even.
/// @throws Error if it is out of the type's range, or a fraction for an integer type.
[[nodiscard]] Value convert_bound(std::string_view name, const AttributeValue& number, DType dtype);

/// For bounds that `dtype` holds as equal. @throws Error if only rounding has made them so.
void require_exactly_equal(const AttributeValue& min, const AttributeValue& max, DType dtype);

/// @throws Error if min > max, or if min is infinite.
void require_valid_range(const Range& range, DType dtype);

/// For the minimum and maximum of x. @throws Error unless both are finite.
void require_finite_data_range(const Range& range);

/// @throws Error if `dtype` cannot represent one of the counts, which start at `first_bin`.
void require_capacity(std::span<const std::int64_t> counts, std::int64_t first_bin, DType dtype);

/// Converts `counts` to the dtype of `y`, rounding once.
void store_counts(const TensorView& counts, const MutableTensorView& y);

}  // namespace npuref::ops::histogram
