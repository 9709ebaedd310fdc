#include "ops/histogram/values.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/attribute_equality.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/partition.hpp"
#include "simd/convert.hpp"
#include "simd/elements.hpp"

namespace npuref::ops::histogram {
namespace {

double to_double(const AttributeValue& number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(number);
}

Value convert_real_bound(std::string_view name, const AttributeValue& number, DType dtype) {
  const double wide = to_double(number);
  const auto* integer = std::get_if<std::int64_t>(&number);
  Value value{.real = integer != nullptr ? static_cast<float>(*integer) : static_cast<float>(wide)};
  if (dtype != DType::f32) {
    std::uint16_t half = 0;
    simd::narrow(&wide, dtype, reinterpret_cast<std::byte*>(&half), 1);
    value = read_value(dtype, reinterpret_cast<const std::byte*>(&half));
  }
  if (std::isinf(value.real) && !std::isinf(wide)) {
    fail("{} is {}, which overflows {}, the dtype of x; give a smaller bound, or widen x", name,
         to_string(number), to_string(dtype));
  }
  return value;
}

Value convert_integer_bound(std::string_view name, const AttributeValue& number, DType dtype) {
  const auto highest = static_cast<std::int64_t>(
      ~std::uint64_t{0} >> (64 - 8 * size_bytes(dtype) + (dtype == DType::u8 ? 0 : 1)));
  const std::int64_t lowest = dtype == DType::u8 ? 0 : -highest - 1;
  if (const auto* integer = std::get_if<std::int64_t>(&number)) {
    if (*integer >= lowest && *integer <= highest) return {.integer = *integer};
  } else if (const double real = std::get<double>(number);
             // -2^63 is left out: integers just below the type's range are read as that real.
             std::trunc(real) == real && std::abs(real) < 0x1p63) {
    return convert_integer_bound(name, static_cast<std::int64_t>(real), dtype);
  }
  fail("{} is {}, which {}, the dtype of x, cannot hold; give an integer from {} to {}", name,
       to_string(number), to_string(dtype), lowest, highest);
}

}  // namespace

Value read_value(DType dtype, const std::byte* element) {
  return with_element_type(dtype, [&]<class T>(T stored) {
    Value value;
    if constexpr (std::is_integral_v<T>) {
      std::memcpy(&stored, element, sizeof(T));
      value.integer = +stored;
    } else {
      simd::widen(dtype, element, &value.real, 1);
    }
    return value;
  });
}

void write_value(const Value& value, DType dtype, std::byte* element) {
  with_element_type(dtype, [&]<class T>(T stored) {
    if constexpr (std::is_integral_v<T>) {
      stored = static_cast<T>(value.integer);
      std::memcpy(element, &stored, sizeof(T));
    } else {
      simd::narrow(&value.real, dtype, element, 1);
    }
  });
}

AttributeValue to_attribute_value(const Value& value, DType dtype) {
  if (is_float(dtype)) return double{value.real};
  return value.integer;
}

Value convert_bound(std::string_view name, const AttributeValue& number, DType dtype) {
  return is_float(dtype) ? convert_real_bound(name, number, dtype)
                         : convert_integer_bound(name, number, dtype);
}

void require_exactly_equal(const AttributeValue& min, const AttributeValue& max, DType dtype) {
  if (!are_equal(min, max)) {
    fail("min is {} and max is {}, but {}, the dtype of x, holds both as {}; move them apart",
         to_string(min), to_string(max), to_string(dtype), convert_bound("min", min, dtype).real);
  }
}

void require_valid_range(const Range& range, DType dtype) {
  if (range.max < range.min) {
    fail("min is {}, which is above max, {}; swap them",
         to_string(to_attribute_value(range.min, dtype)),
         to_string(to_attribute_value(range.max, dtype)));
  }
  if (std::isinf(range.min.real) && !std::isnan(range.max.real)) {
    fail("min is {}, so the bins have no edges; give a finite min", range.min.real);
  }
}

void require_finite_data_range(const Range& range) {
  const float end =
      std::isnan(range.max.real) || std::isfinite(range.min.real) ? range.max.real : range.min.real;
  if (!std::isfinite(end)) {
    fail("x holds {}, so its own range is not finite; give a min and a max that differ", end);
  }
}

void require_capacity(std::span<const std::int64_t> counts, std::int64_t first_bin, DType dtype) {
  constexpr double kMaxHalfCount = 65519;  // A larger count rounds to infinity.
  const double max_count = dtype == DType::f16 ? kMaxHalfCount : finite_range(dtype).highest;
  const auto largest = std::ranges::max_element(counts);
  if (static_cast<double>(*largest) > max_count) {
    fail("bin {} holds {} elements, too many for {}; use more bins, a part of x, or out_dtype f32",
         first_bin + (largest - counts.begin()), *largest, to_string(dtype));
  }
}

void store_counts(const TensorView& counts, const MutableTensorView& y) {
  constexpr std::int64_t kChunkBins = 1024;
  const Partition chunks = Partition::by_size(y.elements(), kChunkBins);
  parallel_for(chunks.chunk_count, 32 * y.elements(), [&](std::int64_t chunk) {
    const auto [first, count] = chunks[chunk];
    std::array<double, kChunkBins> values;
    read_elements(counts.dtype(), counts.data() + first * size_bytes(counts.dtype()), values.data(),
                  count);
    write_elements(values.data(), y.dtype(), y.data() + first * size_bytes(y.dtype()), count);
  });
}

}  // namespace npuref::ops::histogram
