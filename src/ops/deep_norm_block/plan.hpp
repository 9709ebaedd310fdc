#pragma once

#include <cstdint>
#include <optional>

#include <npuref/ops/deep_norm_block.hpp>
#include <npuref/tiling/plan.hpp>

namespace npuref::ops::deep_norm_block {

struct BlockProblem {
  TensorSpec x;
  std::int64_t original_h = 0;
  std::optional<std::int64_t> stack_bytes;  ///< By default, the most that the routine can use.
  bool reuse_source = false;
  bool basic_block = false;
};

/// The rounds in which the routine takes the rows. @throws Error for what the vendor rejects.
[[nodiscard]] Plan plan_block(const BlockProblem& problem);

/// @throws Error unless the tiling data is consistent in itself and with `x`.
void require_consistent_tiling(const DeepNormTiling& record, const TensorSpec& x);

}  // namespace npuref::ops::deep_norm_block
