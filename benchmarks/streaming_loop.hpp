#pragma once

#include <span>

#include <npuref/tensor.hpp>

namespace npuref::bench {

/// The memory limit for a call: reads every input once and writes every output once, side by side,
/// with no arithmetic to speak of. It uses the same threads and instruction set as the library, and
/// streaming stores wherever the library would.
void stream_through(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs);

}  // namespace npuref::bench
