#pragma once

#include <npuref/ops/deep_norm_block.hpp>

namespace npuref::ops::deep_norm_block {

/// Runs the routine on tensors that have been checked against each other and the tiling data.
void run_rounds(const DeepNormBlockArgs& args, const DeepNormBlockOutputs& outputs);

}  // namespace npuref::ops::deep_norm_block
