#pragma once

#include <vector>

#include <npuref/generate.hpp>

// The data that exposes the bugs of normalisation kernels. `base` has shape [rows, D].
namespace npuref::norm {

[[nodiscard]] std::vector<EdgeCase> list_deep_norm_edge_cases(const Problem& base);
[[nodiscard]] std::vector<EdgeCase> list_add_layer_norm_edge_cases(const Problem& base);
[[nodiscard]] std::vector<EdgeCase> list_deep_norm_grad_edge_cases(const Problem& base);
[[nodiscard]] std::vector<EdgeCase> list_add_layer_norm_grad_edge_cases(const Problem& base);

}  // namespace npuref::norm
