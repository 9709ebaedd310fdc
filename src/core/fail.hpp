#pragma once

#include <string>

#include <npuref/error.hpp>

#include "core/format.hpp"

namespace npuref {

/// Throws with a formatted message, which should name the value, the rule and the remedy.
template <class Exception = Error, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Args&...> message,
                                                 const Args&... args) {
  throw Exception(fmt::vformat(pattern_of(message), fmt::make_format_args(args...)));
}

/// "a, b, c", from whatever `name_of` makes of each item.
template <class Range, class NameOf>
[[nodiscard]] std::string listed(const Range& items, NameOf name_of) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += ", ";
    text += name_of(item);
  }
  return text;
}

}  // namespace npuref
