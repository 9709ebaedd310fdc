#include "ops/deep_norm/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/row_tiling.hpp"
#include "ops/norm/tensors.hpp"

namespace npuref::ops::deep_norm {
namespace {

using norm::ForwardProblem;
using norm::Mode;
using norm::RowPlan;

constexpr std::int64_t kMaxShortColumns = 500;
constexpr std::int64_t kMaxChunkColumns = 4096;
constexpr std::int64_t kMaxShortRowsPerTile = 255;

std::int64_t element_bytes(const ForwardProblem& problem) {
  return size_bytes(norm::result_dtype(problem));
}

Mode choose_mode(const ForwardProblem& problem) {
  const std::int64_t columns = problem.shape.columns;
  if (columns <= kMaxShortColumns) return Mode::short_rows;
  if (columns <= kMaxChunkColumns) return Mode::whole_rows;
  return columns <= (element_bytes(problem) == 4 ? 8192 : 15360) ? Mode::cached : Mode::streamed;
}

/// The planner's estimate for a tile of whole rows, in elements of the tensors' type.
struct Budget {
  std::int64_t per_row = 0;
  std::int64_t allowance = 0;
};

Budget compute_budget(const ForwardProblem& problem, Mode mode) {
  const std::int64_t element = element_bytes(problem);
  const std::int64_t padded = align_to_block(problem.shape.columns * element) / element;
  const std::int64_t usable = problem.call->platform().ub_bytes / element - 114;
  const bool is_short = mode == Mode::short_rows;
  if (element == 4) return {3 * padded + 16, usable - (is_short ? 3 : 6) * padded};
  return {(is_short ? 9 : 7) * padded + 32, usable - (is_short ? 4 : 10) * padded};
}

std::optional<std::string> find_hazard(const ForwardProblem& problem, const RowPlan& plan) {
  if (auto rows = norm::find_row_count_hazard(problem.shape, problem.call->platform())) return rows;
  if (problem.shape.columns > kTwoTo32 - (std::int64_t{1} << 24)) {
    return fmt::format("a row of {} elements wraps the planner's 32-bit row length",
                       problem.shape.columns);
  }
  if (plan.splits_rows()) return std::nullopt;
  const Budget budget = compute_budget(problem, plan.mode);
  if (budget.per_row > budget.allowance) {
    return fmt::format(
        "a row is charged {} elements of Unified Buffer and {} are left, so the vendor's planner "
        "puts no row in a tile",
        budget.per_row, budget.allowance);
  }
  if (budget.per_row * plan.cores.size >= kTwoTo31) {
    return fmt::format("the cost of a core's {} rows wraps the planner's 31-bit estimate",
                       plan.cores.size);
  }
  return std::nullopt;
}

}  // namespace

RowPlan plan_rows(const ForwardProblem& problem) {
  const auto [rows, columns] = problem.shape;
  RowPlan plan{.mode = choose_mode(problem),
               .cores = Partition::over_cores(rows, problem.call->platform().cores),
               .chunks = norm::make_single_chunk(columns)};
  if (plan.splits_rows()) {
    const std::int64_t count = ceil_div(columns, kMaxChunkColumns);
    plan.chunks = Partition::by_size(columns, 16 * ceil_div(columns, 16 * count));
    return plan;
  }
  const Budget budget = compute_budget(problem, plan.mode);
  if (rows > 0 && budget.per_row <= budget.allowance) {
    const std::int64_t core_rows = plan.cores.size;
    plan.rows_per_tile =
        core_rows / ceil_div(capped_product(budget.per_row, core_rows), budget.allowance);
  }
  if (plan.mode == Mode::short_rows) {
    plan.rows_per_tile = std::min(plan.rows_per_tile, kMaxShortRowsPerTile);
  }
  return plan;
}

Plan explain(const ForwardProblem& problem) {
  const Call& call = *problem.call;
  norm::require_plannable(call, call.input(problem.roles.a), call.input(problem.roles.gamma), 1);
  const RowPlan rows = plan_rows(problem);
  Plan plan{.tiling = encode_tiling(problem, rows), .hazard = find_hazard(problem, rows)};
  norm::explain_split(rows, plan);
  add_buffers(plan, norm::buffers(problem, rows, 0), call.platform().ub_bytes);
  return plan;
}

}  // namespace npuref::ops::deep_norm
