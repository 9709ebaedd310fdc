#include "io/json_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <npuref/limits.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref::io {
namespace {

/// The parser reads 0 as unsigned and -0 as signed, which is all that is left of the sign.
bool is_negative_zero(const Json& value) {
  return value.type() == Json::value_t::number_integer && value == 0;
}

}  // namespace

bool ParseGuard::operator()(int depth, Json::parse_event_t event, const Json& parsed) {
  using enum Json::parse_event_t;
  if (event == object_start || event == array_start) require_nesting(depth + 1);
  if (event == object_start) open_objects_.emplace_back();
  if (event == object_end) open_objects_.pop_back();
  if (event == key && !open_objects_.back().insert(parsed.get<std::string>()).second) {
    fail("the key {} is given twice; keep one", dump(parsed));
  }
  return true;
}

void require_nesting(int depth) {
  if (depth > limits::kListNesting) {
    fail("{} brackets are open at once, which exceeds the maximum of {}; flatten the value", depth,
         limits::kListNesting);
  }
}

std::string cause_of(const Json::exception& error) {
  constexpr std::size_t kMaxMessageBytes = 200;
  const std::string_view message = error.what();
  const std::size_t start =
      message.find(message.find("parse error") == std::string::npos ? ']' : ':');
  // Python's json module writes these two, which JSON does not have.
  const bool is_special = message.find("last read: '") != std::string::npos &&
                          (message.ends_with("N'") || message.ends_with("I'"));
  return fmt::format("it is not valid JSON:{}{}", message.substr(start + 1, kMaxMessageBytes),
                     is_special ? "; put NaN and Infinity in double quotes" : "");
}

Json parse_document(std::string_view text) {
  // The parser searches an object's keys one by one, so its time grows with their square.
  int items = 0;
  ParseGuard guard;
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (++items > limits::kDocumentItems) {
      fail(
          "it has more than {} keys, values and brackets, the maximum for a document; check the "
          "path",
          limits::kDocumentItems);
    }
    return guard(depth, event, parsed);
  };
  try {
    return Json::parse(text, on_event, true, /*ignore_comments=*/true);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    fail("line {}: {}", 1 + std::ranges::count(before, '\n'), cause_of(error));
  } catch (const Json::exception& error) {
    throw Error(cause_of(error));
  }
}

void fail_expecting(std::string_view expected, const Json& value) {
  if (value.is_null()) fail("it is missing; give {}", expected);
  fail("it is {:.80}; give {}", dump(value), expected);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json absent;
  const Json::object_t& members = as_object(object);
  const auto found = members.find(std::string(key));
  return found == members.end() ? absent : found->second;
}

const Json::array_t& as_array(const Json& value) {
  if (!value.is_array()) fail_expecting("a list", value);
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& as_object(const Json& value) {
  if (!value.is_object()) fail_expecting("names and values in braces", value);
  return value.get_ref<const Json::object_t&>();
}

std::string as_text(const Json& value) {
  if (!value.is_string()) fail_expecting("text in quotes", value);
  return value.get<std::string>();
}

double as_real(const Json& value) {
  if (is_negative_zero(value)) return -0.0;
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) {
    if (const auto real = parse_number<double>(value.get<std::string>())) return *real;
  }
  fail_expecting("a number", value);
}

std::int64_t as_integer(const Json& value) {
  constexpr std::uint64_t kMaxInteger = std::numeric_limits<std::int64_t>::max();
  // A spreadsheet or a data frame may have written 30 as 30.0 or "30".
  if (value.is_number_float() || value.is_string()) {
    const double real = as_real(value);
    if (real == std::trunc(real) && std::abs(real) < 0x1p53) return static_cast<std::int64_t>(real);
  }
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<std::uint64_t>() > kMaxInteger)) {
    fail_expecting("a 64-bit whole number", value);
  }
  return value.get<std::int64_t>();
}

std::vector<std::int64_t> as_extents(const Json& value) {
  std::vector<std::int64_t> extents;
  for (const Json& extent : as_array(value)) extents.push_back(as_integer(extent));
  return extents;
}

AttributeValue as_attribute(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_boolean()) return value.get<bool>();
  if (is_negative_zero(value)) return -0.0;
  if (value.is_number_integer()) return as_integer(value);
  if (value.is_number()) return value.get<double>();
  if (value.is_array()) return as_extents(value);
  if (!value.is_string()) fail_expecting("a single value or a list of integers", value);
  return value.get<std::string>();
}

std::uint64_t as_seed(const Json& value) {
  if (as_real(value) < 0) fail_expecting("a whole number from 0 to 2^64 - 1", value);
  return value.is_number_unsigned() ? value.get<std::uint64_t>() : as_integer(value);
}

bool as_flag(const Json& value) {
  if (!value.is_boolean()) fail_expecting("true or false", value);
  return value.get<bool>();
}

DType as_dtype(const Json& value) { return parse_dtype(as_text(value)); }

Shape as_shape(const Json& value) {
  return value.is_string() ? parse_shape(as_text(value)) : Shape(as_extents(value));
}

}  // namespace npuref::io
