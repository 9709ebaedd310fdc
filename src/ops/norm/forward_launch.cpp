#include "core/tasks.hpp"
#include "ops/norm/forward_tile_loop.hpp"
#include "ops/norm/launch.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::norm {
namespace {

ForwardContext make_context(const ForwardProblem& problem, const RowPlan& plan,
                            const Outputs& outputs, sim::Launch& launch, bool stream) {
  const Call& call = *problem.call;
  const ForwardRoles& roles = problem.roles;
  const std::int64_t columns = problem.shape.columns;
  const OperandBinder binder{launch, call, outputs};
  return {.problem = problem,
          .plan = plan,
          .kernels = get_forward_kernels({call.input(roles.a).dtype(), call.input(roles.b).dtype(),
                                          call.input(roles.gamma).dtype()}),
          .stream = stream,
          .a = binder.bind_input(roles.a, columns),
          .b = binder.bind_input(roles.b, columns),
          .bias = binder.bind_input(roles.bias, problem.bias_has_rows ? columns : 0),
          .gamma = binder.bind_input(roles.gamma, 0),
          .beta = binder.bind_input(roles.beta, 0),
          .y = binder.bind_output(roles.y, columns),
          .z = binder.bind_output(roles.z, columns),
          .mean = binder.bind_output(roles.mean, 1),
          .rstd = binder.bind_output(roles.rstd, 1)};
}

}  // namespace

void launch_directly(const ForwardProblem& problem, RowPlan plan, const Outputs& outputs) {
  if (problem.shape.rows == 0) return;
  // A task is a run of the plan's cores. Rows are independent, so its tiles may merge, and any
  // split row may be cached.
  const std::int64_t work = work_bytes(problem.shape, 8);
  plan.cores = partition_into_tasks(problem.shape.rows, work, /*multiple=*/plan.cores.size,
                                    /*tasks_per_thread=*/24);
  if (plan.splits_rows()) {
    // Threads share a streamed row, which pays once half of them would have no row of their own.
    const std::int64_t row_bytes = 4 * problem.shape.columns;
    const bool shared = 2 * problem.shape.rows <= choose_thread_count(row_bytes);
    plan.mode =
        !shared && may_cache(row_bytes, choose_thread_count(work)) ? Mode::cached : Mode::streamed;
  } else {
    plan.rows_per_tile = plan.cores.size;
  }
  sim::Launch launch(problem.call->platform(), plan.cores.chunk_count,
                     {.mode = sim::ExecutionMode::direct});
  const ForwardContext context = make_context(
      problem, plan, outputs, launch, simd::should_stream(operand_bytes(*problem.call, outputs)));
  run_phase(launch, [&](sim::TileCore& core) { ForwardTileLoop(context, core).run(); }, work);
}

void launch_simulated(const ForwardProblem& problem, const RowPlan& plan, const Outputs& outputs,
                      sim::Launch& launch) {
  const ForwardContext context = make_context(problem, plan, outputs, launch, false);
  run_phase(launch, plan.cores.chunk_count,
            [&](sim::TileCore& core) { ForwardTileLoop(context, core).run(); });
}

}  // namespace npuref::norm
