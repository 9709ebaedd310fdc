#include "ops/norm/row_operator.hpp"

#include <npuref/tiling/row_record.hpp>

#include "ops/norm/buffers.hpp"
#include "ops/norm/formula/formula.hpp"
#include "ops/norm/launch.hpp"
#include "ops/norm/row_tiling.hpp"
#include "ops/norm/tensors.hpp"

namespace npuref::norm {
namespace {

/// How many elements of an output belong to one row; 0 for sums down the columns.
std::int64_t get_row_element_count(const ForwardProblem& problem, std::size_t output) {
  return output == problem.roles.mean || output == problem.roles.rstd ? 1 : problem.shape.columns;
}

std::int64_t get_row_element_count(const BackwardProblem& problem, std::size_t output) {
  return output == problem.roles.dgamma || output == problem.roles.dbeta ? 0
                                                                         : problem.shape.columns;
}

template <class Problem>
RowPlan make_default_plan(const Problem& problem) {
  return make_builtin_plan(problem.shape, problem.call->platform(), [&](const RowPlan& trial) {
    return count_ub_bytes(buffers(problem, trial, 0));
  });
}

template <class Problem>
Plan explain_default_plan(const Problem& problem) {
  const Call& call = *problem.call;
  require_plannable(call, call.input(0), call.input(problem.roles.gamma), 0);
  const RowPlan rows = make_default_plan(problem);
  Plan explained{.tiling = encode_builtin_tiling(rows), .is_vendor_tiling = false};
  explain_split(rows, explained);
  add_buffers(explained, buffers(problem, rows, 0), call.platform().ub_bytes);
  return explained;
}

}  // namespace

TensorInfo make_parameters_info(std::string name, std::string summary, std::vector<DType> dtypes) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .shape = kParametersShape,
          .dtypes = std::move(dtypes)};
}

TensorInfo make_statistics_info(std::string name, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .shape = kStatisticsShape,
          .dtypes = {DType::f32}};
}

AttributeInfo make_gamma_rank_info() {
  return {.name = "gamma_rank",
          .kind = AttributeKind::integer,
          .default_value = std::int64_t{1},
          .summary = "how many trailing axes are normalised",
          .describes_problem = true};
}

template <class Problem>
OperatorParts RowOperator<Problem>::add_parts(OperatorParts parts) const {
  RowOperator steps = *this;
  if (plan_rows == nullptr) {
    steps.plan_rows = make_default_plan<Problem>;
    steps.explain = explain_default_plan<Problem>;
    steps.decode_tiling = [](const Problem& problem, TilingDataValidator& validator) {
      return decode_builtin_tiling(validator, problem.shape);
    };
    parts.tiling_layouts = ops::get_only_layout<RowRecord>;
  }
  parts.streamed_reference = [steps](const BoundCall& call) {
    if constexpr (std::is_same_v<Problem, ForwardProblem>) {
      return forward_reference(steps.make_problem(call));
    } else {
      return backward_reference(steps.make_problem(call));
    }
  };
  parts.cpu_kernel = [steps](const BoundCall& call, const Outputs& outputs) {
    const Problem problem = steps.make_problem(call);
    launch_directly(problem, steps.plan_rows(problem), outputs);
  };
  parts.planner = [steps](const BoundCall& call) {
    return steps.explain(steps.make_problem(call));
  };
  parts.supports_dry_run = true;
  parts.device_kernel = ops::make_device_kernel(
      [steps](const BoundCall& call, Simulation& simulation, const Outputs& outputs) {
        const Problem problem = steps.make_problem(call);
        const RowPlan rows =
            clamp_to_shape(steps.decode_tiling(problem, simulation), problem.shape);
        if (sim::Launch* const launch = simulation.start_launch(
                steps.get_block_dim != nullptr ? steps.get_block_dim(rows, call.call().platform())
                                               : rows.cores.chunk_count)) {
          if (steps.warn != nullptr) steps.warn(problem, rows, simulation);
          launch_simulated(problem, rows, outputs, *launch);
        }
      });
  parts.locator = [steps](const BoundCall& call, const Tiling* tiling) -> Locator {
    const Problem problem = steps.make_problem(call);
    const RowPlan rows =
        tiling == nullptr
            ? steps.plan_rows(problem)
            : ops::decode_executable_plan(*tiling, [&](TilingDataValidator& validator) {
                return clamp_to_shape(steps.decode_tiling(problem, validator), problem.shape);
              });
    return [problem, rows](std::size_t output, std::int64_t index) {
      const std::int64_t width = get_row_element_count(problem, output);
      return width == 0 ? ElementLocation{} : locate_in_rows(rows, width, index);
    };
  };
  return parts;
}

template struct RowOperator<ForwardProblem>;
template struct RowOperator<BackwardProblem>;

}  // namespace npuref::norm
