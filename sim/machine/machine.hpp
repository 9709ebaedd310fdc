#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <memory_resource>
#include <string_view>
#include <vector>

#include <npuref/dtype.hpp>
#include <npuref/platform.hpp>
#include <npuref/sim/report.hpp>

#include "sim/sanitizer/region.hpp"
#include "sim/sanitizer/tensor_role.hpp"

namespace npuref::sim {

/// Clamps `value` to [-2^48, 2^48], so that `value * kMaxBurstCount` plus an offset fits in
/// int64_t.
[[nodiscard]] constexpr std::int64_t clamp_size(std::int64_t value) {
  constexpr std::int64_t kMaxSize = std::int64_t{1} << 48;
  return std::clamp(value, -kMaxSize, kMaxSize);
}

/// As `align_to_block`, in two instructions, for a result of `clamp_size`.
[[nodiscard]] constexpr std::int64_t align_up_to_block(std::int64_t bytes) {
  return (bytes + kBlockBytes - 1) & -kBlockBytes;
}

class TensorShadow;

struct GlobalTensor {
  std::string_view name;  ///< The launch owns the text, and `*shadow`.
  std::byte* data;        ///< In a dry run, null unless it is an input with data.
  std::int64_t bytes;
  std::int64_t element_bytes;
  DType dtype;
  TensorRole role;
  TensorShadow* shadow;  ///< Null in `ExecutionMode::direct`.

  [[nodiscard]] bool contains(ByteRange range) const {
    return range.begin >= 0 && !range.empty() && range.end <= bytes;
  }
};

/// The state that the cores of a launch share. It is constant during a phase.
struct Machine {
  Platform platform;
  std::int64_t block_dim = 0;
  ExecutionMode mode = ExecutionMode::simulate;
  std::int64_t ub_bytes = 0;
  std::int64_t budget_bytes = 0;  ///< The work that one core may do in one phase.
  bool streams_writes = false;    ///< Whether long writes bypass the host's cache.
  std::pmr::vector<GlobalTensor> tensors = {};

  [[nodiscard]] bool is_streamed(ByteRange write) const {
    constexpr std::int64_t kMinStreamedBytes = 256;  // A shorter write gains nothing.
    return streams_writes && write.size() >= kMinStreamedBytes;
  }
};

}  // namespace npuref::sim
