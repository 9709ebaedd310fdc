#pragma once

#include <string_view>

#include <npuref/platform.hpp>

namespace npuref::io {

/// As `read_platform_ini`, from the file's text.
[[nodiscard]] Platform parse_platform_ini(std::string_view text);

}  // namespace npuref::io
