#pragma once

#include <vector>

#include <npuref/generate.hpp>

// The clouds and features that expose the bugs of scatter kernels. `base` has shape [N, C].
namespace npuref::ops::voxel {

[[nodiscard]] std::vector<EdgeCase> list_forward_edge_cases(const Problem& base);
[[nodiscard]] std::vector<EdgeCase> list_backward_edge_cases(const Problem& base);

}  // namespace npuref::ops::voxel
