#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <npuref/platform.hpp>

namespace npuref::io {

/// What a user has said about the device, on the command line, in C or in Python.
struct PlatformChoice {
  /// A built-in SoC's name or, if it has a dot or a slash, the path of a platform `.ini` file.
  std::optional<std::string> soc = {};
  std::optional<std::int64_t> cores = {};
  std::optional<std::int64_t> ub_bytes = {};

  [[nodiscard]] bool empty() const { return !soc && !cores && !ub_bytes; }

  /// Whatever was left open is taken from `usual`. @throws Error if the result is not valid.
  [[nodiscard]] Platform applied_to(const Platform& usual) const;
};

}  // namespace npuref::io
