#pragma once

#include <cstddef>
#include <string_view>

namespace npuref::testing {

[[nodiscard]] constexpr bool is_continuation_byte(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

/// The first `count` characters of UTF-8 text. Even in invalid text, each has at most 4 bytes.
[[nodiscard]] constexpr std::string_view take_characters(std::string_view text, std::size_t count) {
  std::size_t size = 0;
  for (; count > 0 && size < text.size(); --count) {
    const std::size_t start = size++;
    while (size < text.size() && size - start < 4 && is_continuation_byte(text[size])) ++size;
  }
  return text.substr(0, size);
}

}  // namespace npuref::testing
