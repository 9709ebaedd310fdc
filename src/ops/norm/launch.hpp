#pragma once

#include <npuref/run.hpp>

#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"

namespace npuref::sim {
class Launch;
}

// Runs a plan's tile loop in a direct or a checked launch, with the same bits. The outputs are
// bound.
namespace npuref::norm {

/// Forward outputs other than `mean` and `rstd` may be left absent.
void launch_directly(const ForwardProblem& problem, RowPlan plan, const Outputs& outputs);
void launch_directly(const BackwardProblem& problem, const RowPlan& plan, const Outputs& outputs);

void launch_simulated(const ForwardProblem& problem, const RowPlan& plan, const Outputs& outputs,
                      sim::Launch& launch);
void launch_simulated(const BackwardProblem& problem, const RowPlan& plan, const Outputs& outputs,
                      sim::Launch& launch);

/// Whether each thread may hold this much scratch, to avoid reading a split row again.
[[nodiscard]] constexpr bool may_cache(std::int64_t scratch_bytes, std::int64_t threads) {
  return scratch_bytes <= std::max<std::int64_t>((std::int64_t{16} << 20) / threads, 512 << 10);
}

/// The bytes of a call's inputs and outputs.
[[nodiscard]] inline std::int64_t operand_bytes(const Call& call, const Outputs& outputs) {
  std::int64_t bytes = 0;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    if (call.input(index).present()) bytes += call.input(index).bytes();
  }
  for (std::size_t index = 0; index < call.op().outputs.size(); ++index) {
    if (outputs[index].present()) bytes += outputs[index].bytes();
  }
  return bytes;
}

/// Arithmetic on an element takes about as long as moving this many bytes in cache, and so does
/// finishing a row take as long as this many elements.
[[nodiscard]] constexpr std::int64_t work_bytes(RowShape shape, std::int64_t bytes_per_element) {
  constexpr std::int64_t kElementsPerRow = 64;
  return capped_product(shape.rows, (shape.columns + kElementsPerRow) * bytes_per_element);
}

}  // namespace npuref::norm
