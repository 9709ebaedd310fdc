#include "simd/elements.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "simd/convert.hpp"

namespace npuref {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The size of an IEEE-like code without its sign.
double decode_fields(int code, int fraction_bits, int bias) {
  const int exponent = code >> fraction_bits;
  const int fraction = code & ((1 << fraction_bits) - 1);
  return std::ldexp(exponent == 0 ? fraction : fraction + (1 << fraction_bits),
                    std::max(exponent, 1) - bias - fraction_bits);
}

/// HiFloat8 tapers: a prefix gives the width of a sign-and-magnitude exponent, whose leading one
/// is implied, and the fraction has the bits that remain.
double decode_hif8(int code) {
  if (code == 0x6F) return kInfinity;
  if (code < 8) return code == 0 ? 0 : std::ldexp(1, code - 23);
  const int exponent_bits = code >= 0x20 ? 1 + (code >> 5) : code >> 4;
  const int fraction_bits = std::min(3, 5 - exponent_bits);
  int exponent = 0;
  if (exponent_bits > 0) {
    const int leading = 1 << (exponent_bits - 1);
    const int field = code >> fraction_bits;
    exponent = (leading | (field & (leading - 1))) * ((field & leading) != 0 ? -1 : 1);
  }
  const int one = 1 << fraction_bits;
  return std::ldexp(one + (code & (one - 1)), exponent - fraction_bits);
}

double decode(DType dtype, int code) {
  const int size = code & 0x7F;
  const double sign = code == size ? 1 : -1;
  if (dtype == DType::hif8) return code == 0x80 ? kNan : sign * decode_hif8(size);
  if (dtype == DType::f8e4m3) return size == 0x7F ? kNan : sign * decode_fields(size, 3, 7);
  if (size >= 0x7C) return size == 0x7C ? sign * kInfinity : kNan;
  return sign * decode_fields(size, 2, 15);
}

/// An 8-bit float type, as a table of its values.
class ByteFloat {
 public:
  explicit ByteFloat(DType dtype) {
    for (int code = 255; code >= 0; --code) {
      values_[code] = decode(dtype, code);
      if (std::isnan(values_[code])) {
        nan_ = code;
      } else if (code < 0x80) {
        ascending_.emplace_back(values_[code], code);
      }
    }
    std::ranges::sort(ascending_);
  }

  [[nodiscard]] static const ByteFloat& of(DType dtype) {
    static const std::array all = {ByteFloat(DType::f8e4m3), ByteFloat(DType::f8e5m2),
                                   ByteFloat(DType::hif8)};
    return all.at(static_cast<std::size_t>(dtype) - static_cast<std::size_t>(DType::f8e4m3));
  }

  [[nodiscard]] double value(std::byte code) const { return values_[std::to_integer<int>(code)]; }

  [[nodiscard]] std::byte nearest(double value) const {
    if (std::isnan(value)) return static_cast<std::byte>(nan_);
    const double size = std::min(std::abs(value), ascending_.back().first);
    auto found = std::ranges::lower_bound(ascending_, size, {}, &std::pair<double, int>::first);
    if (found->first != size) {
      const double up = found->first - size;
      const double down = size - found[-1].first;
      if (down < up || (down == up && found->second % 2 != 0)) --found;
    }
    const bool negative = std::signbit(value) && (found->second | 0x80) != nan_;
    return static_cast<std::byte>(negative ? found->second | 0x80 : found->second);
  }

 private:
  std::array<double, 256> values_{};
  std::vector<std::pair<double, int>> ascending_;
  int nan_ = 0;
};

}  // namespace

FiniteRange finite_range(DType dtype) {
  const auto symmetric = [](double highest) { return FiniteRange{-highest, highest}; };
  switch (dtype) {
    case DType::f64:
      return symmetric(std::numeric_limits<double>::max());
    case DType::f32:
      return symmetric(std::numeric_limits<float>::max());
    case DType::f16:
      return symmetric(65504);
    case DType::bf16:
      return symmetric(0x1.FEp127);
    case DType::f8e4m3:
      return symmetric(448);
    case DType::f8e5m2:
      return symmetric(57344);
    case DType::hif8:
      return symmetric(32768);
    case DType::boolean:
      return {0, 1};
    default:
      return with_integer_type(dtype, []<class T>(T) {
        return FiniteRange{static_cast<double>(std::numeric_limits<T>::min()),
                           static_cast<double>(std::numeric_limits<T>::max())};
      });
  }
}

void read_elements(DType from, const std::byte* source, double* target, std::int64_t count) {
  if (is_float(from)) {
    simd::widen(from, source, target, count);
  } else if (is_integral(from)) {
    with_integer_type(from, [&]<class T>(T) {
      const auto* typed = reinterpret_cast<const T*>(source);
      std::transform(typed, typed + count, target,
                     [](T each) { return static_cast<double>(each); });
    });
  } else {
    const ByteFloat& type = ByteFloat::of(from);
    std::transform(source, source + count, target,
                   [&](std::byte each) { return type.value(each); });
  }
}

double read_element(DType from, const std::byte* source, std::int64_t index) {
  double value = 0;
  read_elements(from, source + index * size_bytes(from), &value, 1);
  return value;
}

void write_elements(const double* source, DType to, std::byte* target, std::int64_t count) {
  if (is_float(to)) {
    simd::narrow(source, to, target, count);
  } else if (is_integral(to)) {
    const double highest = finite_range(to).highest;
    with_integer_type(to, [&]<class T>(T) {
      std::transform(source, source + count, reinterpret_cast<T*>(target),
                     [=](double each) { return saturated<T>(std::min(std::rint(each), highest)); });
    });
  } else {
    const ByteFloat& type = ByteFloat::of(to);
    std::transform(source, source + count, target, [&](double each) { return type.nearest(each); });
  }
}

}  // namespace npuref
