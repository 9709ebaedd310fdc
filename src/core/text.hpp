#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuref {

[[nodiscard]] std::string_view trimmed(std::string_view text);

/// The trimmed items of "a, b", "[a, b]", "(a, b,)" or "{a, b}", split at any of `separators`.
[[nodiscard]] std::vector<std::string_view> split_list(std::string_view text,
                                                       std::string_view separators = ",");

/// ASCII only, so that the locale plays no part.
[[nodiscard]] std::string lowercase(std::string_view text);

/// A word as a POSIX shell reads it back unchanged.
[[nodiscard]] std::string shell_quoted(std::string_view word);

[[nodiscard]] constexpr std::string_view without_prefix(std::string_view text,
                                                        std::string_view prefix) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

/// The number that is the whole of `text`, blanks aside, if there is one.
template <class Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  text = trimmed(text);
  if (!text.starts_with("+-")) text = without_prefix(text, "+");
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace npuref
