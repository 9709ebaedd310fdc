#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/attributes.hpp>
#include <npuref/dtype.hpp>
#include <npuref/shape.hpp>

#include "io/json.hpp"
#include "io/within.hpp"

// Case lists, manifests and tiling data are read as JSON values. These extract their parts; each
// throws an `Error` that shows the value and what was expected.
namespace npuref::io {

/// Validates a parse: it rejects too deep a nesting, and a key given twice, which is ambiguous.
class ParseGuard {
 public:
  /// As the parser's callback, it keeps every value.
  bool operator()(int depth, Json::parse_event_t event, const Json& parsed);

 private:
  std::vector<std::set<std::string>> open_objects_;
};

/// @throws Error if more than `limits::kListNesting` brackets are open.
void require_nesting(int depth);

/// The library's message without its code and position.
[[nodiscard]] std::string cause_of(const Json::exception& error);

/// A whole file of JSON, in which comments are ignored.
[[nodiscard]] Json parse_document(std::string_view text);

/// Numbers, strings, `True`, `False`, `None`, `inf`, `nan`, tuples, lists and dicts, as Python
/// prints them. Tuples and lists both become arrays, as do values separated by commas. A bare
/// identifier becomes text.
[[nodiscard]] Json parse_python_literal(std::string_view text);

[[noreturn]] void fail_expecting(std::string_view expected, const Json& value);

/// The member, or null if there is none.
[[nodiscard]] const Json& member(const Json& object, std::string_view key);
[[nodiscard]] const Json::array_t& as_array(const Json& value);
[[nodiscard]] const Json::object_t& as_object(const Json& value);
[[nodiscard]] std::string as_text(const Json& value);
/// A number, or text that spells one, such as "1e-6" or "nan".
[[nodiscard]] double as_real(const Json& value);
[[nodiscard]] std::int64_t as_integer(const Json& value);
[[nodiscard]] std::vector<std::int64_t> as_extents(const Json& value);
[[nodiscard]] AttributeValue as_attribute(const Json& value);
[[nodiscard]] std::uint64_t as_seed(const Json& value);
[[nodiscard]] bool as_flag(const Json& value);
[[nodiscard]] DType as_dtype(const Json& value);
/// A list of extents, or any of a shape's spellings.
[[nodiscard]] Shape as_shape(const Json& value);

/// Reads a member, which may be null, and names it in any error.
template <class Read>
auto field(const Json& object, std::string_view key, const Read& read) {
  return within(key, [&] { return read(member(object, key)); });
}

template <class Read>
void if_given(const Json& object, std::string_view key, const Read& read) {
  if (!member(object, key).is_null()) field(object, key, read);
}

}  // namespace npuref::io
