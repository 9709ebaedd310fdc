#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace npuref {

/// Copies and Unified Buffer allocations work in blocks of this size on every SoC.
inline constexpr std::int64_t kBlockBytes = 32;

/// SoCs that share their planners and copy rules. Ascend 910_93 belongs to `ascend910b`.
enum class SocFamily : std::uint8_t { ascend910b, ascend310p, ascend950 };

[[nodiscard]] std::string_view to_string(SocFamily family);

/// A device as a planner sees it.
struct Platform {
  std::string name;
  SocFamily family = SocFamily::ascend910b;
  std::int64_t cores = 0;     ///< Vector cores.
  std::int64_t ub_bytes = 0;  ///< Unified Buffer of one core, as the platform query reports it.

  [[nodiscard]] bool has_padded_copy() const { return family != SocFamily::ascend310p; }
  [[nodiscard]] std::int64_t system_workspace_bytes() const {
    return std::int64_t{family == SocFamily::ascend310p ? 2 : 16} << 20;
  }
  friend bool operator==(const Platform&, const Platform&) = default;
};

/// Every built-in SoC: the families first, then single models.
[[nodiscard]] std::span<const Platform> known_platforms();

/// The family's usual device.
[[nodiscard]] const Platform& default_platform(SocFamily family);

/// Looks a SoC up by name, in any case, with or without "ascend". @throws Error if unknown.
[[nodiscard]] const Platform& find_platform(std::string_view name);

/// Reads one of the vendor's platform `.ini` files. @throws Error if it is unreadable.
[[nodiscard]] Platform read_platform_ini(const std::string& path);

/// @throws Error unless the core count and buffer size are positive and within the limits.
void validate(const Platform& platform);

}  // namespace npuref
