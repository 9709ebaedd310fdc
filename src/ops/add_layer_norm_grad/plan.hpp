#pragma once

#include <cstdint>

#include <npuref/tiling/plan.hpp>

#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"

namespace npuref::ops::add_layer_norm_grad {

enum Attribute : std::uint8_t { kDeterministic, kHasDsum, kGammaRank, kTilingLayout };

/// A row plan, with the capacity that the tiling data also states.
struct VendorPlan {
  norm::RowPlan rows;
  std::int64_t rows_that_fit = 1;  ///< Not capped by a core's rows, as `rows_per_tile` is.
};

/// The vendor's plan. Where that would have chunks of no width, this makes them one block wide.
[[nodiscard]] VendorPlan plan_rows(const norm::BackwardProblem& problem);

/// Fills in what follows from the mode, the rows that fit, and the SoC.
[[nodiscard]] VendorPlan complete_plan(norm::RowPlan rows, std::int64_t rows_that_fit,
                                       const Platform& platform);

/// Except on Ascend 950 every core is launched, to attend the barriers and share the merge.
[[nodiscard]] std::int64_t get_block_dim(const norm::RowPlan& plan, const Platform& platform);

/// The plan with its tiling data, buffers and any hazard. @throws NoPlanError
[[nodiscard]] Plan explain(const norm::BackwardProblem& problem);

}  // namespace npuref::ops::add_layer_norm_grad
