#pragma once

#include <cstdint>

#include "ops/voxel/problem.hpp"

namespace npuref::ops::dynamic_scatter_grad {

/// The inputs, with the order turned into a map. There is at least one voxel and one channel.
struct Gradient {
  voxel::Sizes sizes;
  Reduce reduce = Reduce::max;
  const std::byte* voxel_rows = nullptr;  ///< Of `sizes.dtype`, which is f32 for `Kernels`.
  const std::int32_t* offsets = nullptr;
  const std::int32_t* voxel_of_point = nullptr;
  const std::uint8_t* mask = nullptr;
};

struct Kernels {
  /// Writes the rows of some points to `target`.
  void (*gather_rows)(const Gradient& gradient, IndexRange points, float* target, bool stream);
};

[[nodiscard]] const Kernels& get_kernels();

}  // namespace npuref::ops::dynamic_scatter_grad
