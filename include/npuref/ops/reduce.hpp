#pragma once

#include <cstdint>
#include <string_view>

namespace npuref {

/// How the points of a voxel are combined.
enum class Reduce : std::uint8_t { sum, mean, max };

[[nodiscard]] std::string_view to_string(Reduce reduce);

}  // namespace npuref
