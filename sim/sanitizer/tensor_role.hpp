#pragma once

#include <cstdint>

namespace npuref::sim {

enum class TensorRole : std::uint8_t { input, output, workspace };

}  // namespace npuref::sim
