#pragma once

#include <npuref/tiling/plan.hpp>

#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops::deep_norm {

/// The vendor's plan. Where that would put no row in a tile, this puts one.
[[nodiscard]] norm::RowPlan plan_rows(const norm::ForwardProblem& problem);

/// The plan with its tiling data, buffers and any hazard. @throws NoPlanError
[[nodiscard]] Plan explain(const norm::ForwardProblem& problem);

/// Encodes a plan as the vendor's tiling data, and decodes it.
[[nodiscard]] Tiling encode_tiling(const norm::ForwardProblem& problem, const norm::RowPlan& plan);
[[nodiscard]] norm::RowPlan decode_tiling(const norm::ForwardProblem& problem,
                                          TilingDataValidator& validator);

}  // namespace npuref::ops::deep_norm
