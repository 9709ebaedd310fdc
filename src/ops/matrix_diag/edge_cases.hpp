#pragma once

#include <algorithm>
#include <vector>

#include <npuref/generate.hpp>

#include "core/arithmetic.hpp"

namespace npuref::ops::matrix_diag {

/// The operator only moves data, so its boundary values are the encodings that arithmetic changes.
[[nodiscard]] inline std::vector<EdgeCase> list_diag_edge_cases(const Problem& base) {
  constexpr std::int64_t kMinElementCount = 32;
  const std::int64_t side = base.shape[1];
  Problem problem = base;
  problem.shape = {std::max(base.shape[0], ceil_div(kMinElementCount, side)), side};
  return {{.name = "bit patterns",
           .problem = problem,
           .distributions = {{"x", {.pattern = "bit_patterns"}}},
           .min_first_extent = 1}};
}

}  // namespace npuref::ops::matrix_diag
