#include "ops/add_layer_norm_grad/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/add_layer_norm_grad/tiling_data.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/row_tiling.hpp"
#include "ops/norm/tensors.hpp"

namespace npuref::ops::add_layer_norm_grad {
namespace {

using norm::BackwardProblem;
using norm::Mode;
using norm::RowPlan;

/// The planner's estimate of the Unified Buffer, in bytes.
struct Budget {
  std::int64_t allowance = 0;
  std::int64_t fixed = 0;
  std::int64_t per_row = 0;
  std::int64_t chunk_columns = 0;  ///< If rows must be split. It may be 0.
  std::int64_t block_columns = 0;
};

Budget compute_budget(const BackwardProblem& problem) {
  const Call& call = *problem.call;
  const std::int64_t element = size_bytes(call.input(problem.roles.dy).dtype());
  const std::int64_t dsum = problem.roles.dsum ? 1 : 0;
  const std::int64_t f32_row = norm::tile_bytes(1, problem.shape.columns, 4);
  const std::int64_t row = norm::tile_bytes(1, problem.shape.columns, element);
  Budget budget{.allowance = call.platform().ub_bytes - 1280,
                .block_columns = kBlockBytes / element};
  std::int64_t raw_columns = 0;
  if (element == 4) {
    budget.fixed = 4 * f32_row;
    budget.per_row = (5 + dsum) * f32_row + 64;
    raw_columns = (budget.allowance - 64) / (36 + 4 * dsum);
  } else {
    budget.fixed = 3 * f32_row + row;
    budget.per_row = (4 + dsum) * (f32_row + row) + 64;
    raw_columns = budget.allowance / (38 + 6 * dsum);
  }
  // The vendor gives up one more block than rounding down would, unless a block is nearly full.
  const std::int64_t block = budget.block_columns;
  budget.chunk_columns = std::max<std::int64_t>(raw_columns - block + 1, 0) / block * block;
  return budget;
}

bool wraps_core_elements(const BackwardProblem& problem, const RowPlan& plan) {
  return capped_product(plan.cores.size, problem.shape.columns) >= kTwoTo32;
}

std::optional<std::string> find_hazard(const BackwardProblem& problem, const RowPlan& plan) {
  const Platform& platform = problem.call->platform();
  const auto [rows, columns] = problem.shape;
  const bool checks_sizes = platform.family == SocFamily::ascend950;
  const auto reject = [&](std::string_view what) {
    fail<NoPlanError>("{} reaches 2^32, which the planner for {} rejects; use a smaller shape",
                      what, platform.name);
  };
  if (checks_sizes && std::max(rows, columns) >= kTwoTo32) {
    reject(fmt::format("{} rows of {} elements: one of these counts", rows, columns));
  }
  if (auto hazard = norm::find_row_count_hazard(problem.shape, platform)) return hazard;
  if (wraps_core_elements(problem, plan)) {
    const std::string core_rows =
        fmt::format("a core's range, {} rows of {} elements,", plan.cores.size, columns);
    if (checks_sizes) reject(core_rows);
    return core_rows + " wraps the tiling data's 32-bit element count";
  }
  if (columns > std::int64_t{1} << 29) {
    return fmt::format("the cost of a row of {} elements wraps the planner's 32 bits", columns);
  }
  if (plan.splits_rows() && compute_budget(problem).chunk_columns == 0) {
    return fmt::format("{} bytes of Unified Buffer leave the vendor's planner chunks of no width",
                       platform.ub_bytes);
  }
  return std::nullopt;
}

}  // namespace

VendorPlan complete_plan(RowPlan rows, std::int64_t rows_that_fit, const Platform& platform) {
  rows.rows_per_tile = std::clamp<std::int64_t>(rows.cores.size, 1, rows_that_fit);
  rows.offset_first = rows.splits_rows() && platform.family != SocFamily::ascend950;
  return {rows, rows_that_fit};
}

VendorPlan plan_rows(const BackwardProblem& problem) {
  const Call& call = *problem.call;
  const Budget budget = compute_budget(problem);
  RowPlan plan{.cores = Partition::over_cores(problem.shape.rows, call.platform().cores),
               .chunks = norm::make_single_chunk(problem.shape.columns),
               .deterministic = call.flag(kDeterministic)};
  if (budget.fixed + budget.per_row <= budget.allowance) {
    return complete_plan(plan, (budget.allowance - budget.fixed) / budget.per_row, call.platform());
  }
  plan.mode = Mode::streamed;
  plan.chunks = Partition::by_size(problem.shape.columns,
                                   std::max(budget.chunk_columns, budget.block_columns));
  return complete_plan(plan, 1, call.platform());
}

std::int64_t get_block_dim(const RowPlan& plan, const Platform& platform) {
  if (platform.family == SocFamily::ascend950) return plan.cores.chunk_count;
  return std::max(platform.cores, plan.cores.chunk_count);
}

Plan explain(const BackwardProblem& problem) {
  const Call& call = *problem.call;
  norm::require_plannable(call, call.input(problem.roles.dy), call.input(problem.roles.gamma), 0);
  const VendorPlan planned = plan_rows(problem);
  const RowPlan& rows = planned.rows;
  Plan plan{.tiling = encode_tiling(problem, planned), .hazard = find_hazard(problem, rows)};
  norm::explain_split(rows, plan);
  plan.strategy = fmt::format("{} mode, {}", rows.splits_rows() ? "column" : "row",
                              rows.deterministic ? "deterministic merge" : "atomic adds");
  add_buffers(plan, norm::buffers(problem, rows, 0), call.platform().ub_bytes);
  if (rows.deterministic) add_buffers(plan, norm::kMergeBuffers, call.platform().ub_bytes);
  return plan;
}

}  // namespace npuref::ops::add_layer_norm_grad
