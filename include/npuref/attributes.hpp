#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace npuref {

/// `std::monostate` stands for "not given".
using AttributeValue = std::variant<std::monostate, bool, std::int64_t, double, std::string,
                                    std::vector<std::int64_t>>;
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

enum class AttributeKind : std::uint8_t {
  flag,          ///< bool
  integer,       ///< int64
  real,          ///< double; an operator rounds it to f32
  number,        ///< int64 if written as an integer, so that no digit is lost; otherwise double
  choice,        ///< one of `AttributeInfo::choices`
  dtype,         ///< a dtype, held as its short name
  integer_list,  ///< vector of int64; as text, "0,2" or "[0, 2]"
};

struct AttributeInfo {
  std::string name;
  AttributeKind kind = AttributeKind::flag;
  AttributeValue default_value = {};
  std::string summary = {};
  /// It only describes a problem that has no tensors yet; given inputs, it is read off them.
  bool describes_problem = false;
  std::vector<std::string> choices = {};
  std::vector<std::string> aliases = {};
};

/// The value as the command line takes it; reals keep every digit.
[[nodiscard]] std::string to_string(const AttributeValue& value);

/// Converts `value`, which may be text, to the attribute's kind without losing information.
/// @throws Error if that is impossible.
[[nodiscard]] AttributeValue coerce(const AttributeInfo& attribute, const AttributeValue& value);

}  // namespace npuref
