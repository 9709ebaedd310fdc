#include "ops/norm/tensors.hpp"

#include <npuref/input_builder.hpp>

#include "core/fail.hpp"
#include "ops/norm/launch.hpp"

namespace npuref::norm {

void generate_inputs(InputBuilder& inputs, const BackwardProblem& problem, float epsilon) {
  const BackwardRoles& roles = problem.roles;
  for (const std::size_t input : {roles.dy, roles.a, roles.b, roles.gamma}) inputs.draw(input);
  if (roles.dsum) inputs.draw(*roles.dsum);

  // The forward pass borrows this operator's first output slots, and leaves `y` out.
  const ForwardProblem forward{.call = &inputs.call(),
                               .roles = {.a = roles.a,
                                         .b = roles.b,
                                         .gamma = roles.gamma,
                                         .beta = roles.gamma,
                                         .y = 2,
                                         .mean = 0,
                                         .rstd = 1},
                               .shape = problem.shape,
                               .alpha = problem.alpha,
                               .epsilon = epsilon};
  Outputs statistics(inputs.call().op());
  statistics.set(forward.roles.mean, inputs.allocate(roles.mean));
  statistics.set(forward.roles.rstd, inputs.allocate(roles.rstd));
  // The split is fixed, so that generated inputs do not depend on the platform.
  constexpr std::int64_t kChunkColumns = 4096;
  constexpr std::int64_t kTasks = 64;
  const auto [rows, columns] = problem.shape;
  launch_directly(forward,
                  {.mode = columns > kChunkColumns ? Mode::streamed : Mode::whole_rows,
                   .cores = Partition::over_cores(rows, kTasks),
                   .chunks = Partition::by_size(columns, kChunkColumns)},
                  statistics);
  for (const std::size_t input : {roles.mean, roles.rstd}) {
    if (inputs.has_distribution_override(input)) inputs.draw(input);
  }
}

void require_plannable(const Call& call, const TensorView& primary, const TensorView& gamma,
                       std::size_t leading_axes) {
  constexpr std::size_t kMaxAxes = 8;
  const Shape& shape = primary.shape();
  const std::size_t normalised = gamma.shape().rank();
  if (normalised < 1 || normalised + leading_axes > shape.rank() || shape.rank() > kMaxAxes) {
    fail<NoPlanError>(
        "shape {} with gamma_rank {} has no plan: the device takes up to {} axes, normalises at "
        "least 1 and leaves at least {}; reshape the tensors",
        to_string(shape), normalised, kMaxAxes, leading_axes);
  }
  if (shape.elements() == 0) {
    fail<NoPlanError>("shape {} is empty, and the device has no plan for that; use run or golden",
                      to_string(shape));
  }
  if (primary.dtype() == DType::bf16 && call.platform().family == SocFamily::ascend310p) {
    fail<NoPlanError>("{} has no bf16; plan with f16 or f32, or for another SoC",
                      call.platform().name);
  }
}

}  // namespace npuref::norm
