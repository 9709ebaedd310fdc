#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <npuref/tiling/record.hpp>

namespace npuref {

/// One of the values that accompany tiling data.
struct LaunchValue {
  std::string_view name;
  std::int64_t Tiling::* member;
};

inline constexpr std::array<LaunchValue, 3> kLaunchValues = {{
    {"tiling_key", &Tiling::tiling_key},
    {"block_dim", &Tiling::block_dim},
    {"workspace_bytes", &Tiling::workspace_bytes},
}};

/// Null for any other name.
[[nodiscard]] inline const LaunchValue* find_launch_value(std::string_view name) {
  const auto found = std::ranges::find(kLaunchValues, name, &LaunchValue::name);
  return found == kLaunchValues.end() ? nullptr : &*found;
}

}  // namespace npuref
