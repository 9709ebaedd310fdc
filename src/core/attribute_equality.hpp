#pragma once

#include <cstdint>
#include <variant>

#include <npuref/attributes.hpp>

namespace npuref {

/// As `==`, except that a whole number equals the real of exactly its value.
[[nodiscard]] inline bool are_equal(const AttributeValue& a, const AttributeValue& b) {
  const auto* real = std::get_if<double>(std::holds_alternative<double>(a) ? &a : &b);
  const auto* whole = std::get_if<std::int64_t>(std::holds_alternative<double>(a) ? &b : &a);
  if (real == nullptr || whole == nullptr) return a == b;
  return *real == static_cast<double>(*whole) && *real < 0x1p63 &&
         static_cast<std::int64_t>(*real) == *whole;
}

}  // namespace npuref
