#include <npuref/attributes.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

#include <npuref/dtype.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref {
namespace {

/// Text becomes the integer or real that it spells, if any.
AttributeValue as_number(const AttributeValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (const auto whole = parse_number<std::int64_t>(*text)) return *whole;
    if (const auto real = parse_number<double>(*text)) return *real;
  }
  return value;
}

std::optional<std::int64_t> as_integer(const AttributeValue& value) {
  const AttributeValue number = as_number(value);
  if (const auto* whole = std::get_if<std::int64_t>(&number)) return *whole;
  const auto* real = std::get_if<double>(&number);
  // From 2^53 on, a real no longer tells which integer was meant.
  if (real == nullptr || std::trunc(*real) != *real || std::abs(*real) >= 0x1p53) return {};
  return static_cast<std::int64_t>(*real);
}

std::optional<bool> as_flag(const AttributeValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  const std::string text = lowercase(trimmed(to_string(value)));
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return {};
}

DType as_dtype(const AttributeValue& value) {
  // The graph engine's codes, which the vendor's `y_dtype` holds.
  const auto code = as_integer(value);
  if (code == 0) return DType::f32;
  if (code == 1) return DType::f16;
  if (code == 3) return DType::i32;
  if (code == 27) return DType::bf16;
  return parse_dtype(to_string(value));
}

std::optional<std::vector<std::int64_t>> as_integer_list(const AttributeValue& value) {
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&value)) return *list;
  const std::string text = to_string(value);
  std::vector<std::int64_t> list;
  for (const std::string_view item : split_list(text)) {
    const auto integer = as_integer(std::string(item));
    if (!integer) return {};
    list.push_back(*integer);
  }
  return list;
}

}  // namespace

std::string to_string(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "none";
        } else if constexpr (std::is_same_v<T, std::vector<std::int64_t>>) {
          return "[" + listed(held, [](std::int64_t item) { return std::to_string(item); }) + "]";
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

AttributeValue coerce(const AttributeInfo& attribute, const AttributeValue& value) {
  if (std::holds_alternative<std::monostate>(value)) return value;
  std::string_view expected = "a number";
  switch (attribute.kind) {
    case AttributeKind::flag:
      if (const auto flag = as_flag(value)) return *flag;
      expected = "true or false";
      break;
    case AttributeKind::integer:
      if (const auto whole = as_integer(value)) return *whole;
      expected = "a 64-bit whole number";
      break;
    case AttributeKind::real:
    case AttributeKind::number: {
      AttributeValue number = as_number(value);
      if (std::holds_alternative<double>(number)) return number;
      if (const auto* whole = std::get_if<std::int64_t>(&number)) {
        if (attribute.kind == AttributeKind::real) return static_cast<double>(*whole);
        return number;
      }
      break;
    }
    case AttributeKind::choice: {
      const auto* text = std::get_if<std::string>(&value);
      if (text != nullptr && std::ranges::count(attribute.choices, *text) != 0) return value;
      fail("attribute {} is '{}', which is not one of its choices; use one of {}", attribute.name,
           to_string(value), listed(attribute.choices, std::identity{}));
    }
    case AttributeKind::integer_list:
      if (auto list = as_integer_list(value)) return std::move(*list);
      expected = "a list of 64-bit integers, such as 0,2";
      break;
    case AttributeKind::dtype:
      return std::string(to_string(as_dtype(value)));
  }
  fail<TypeError>("attribute {} is '{}'; give {}", attribute.name, to_string(value), expected);
}

}  // namespace npuref
