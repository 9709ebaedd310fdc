#pragma once

#include <string_view>

// Until fmt 11 this light header has `format` and `vformat`; later ones need the heavy one.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

namespace npuref {

/// The text of a `fmt::format_string`.
template <class FormatString>
[[nodiscard]] std::string_view pattern_of(const FormatString& checked) {
#if FMT_VERSION >= 100000
  const fmt::string_view text = checked.get();
#else
  const fmt::string_view text = checked;
#endif
  return {text.data(), text.size()};
}

}  // namespace npuref
