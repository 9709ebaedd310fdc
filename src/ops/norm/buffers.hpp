#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"

// What a core holds in its Unified Buffer. Planners total these tables, and tile loops allocate
// them.
namespace npuref::norm {

[[nodiscard]] constexpr std::int64_t tile_bytes(std::int64_t rows, std::int64_t columns,
                                                std::int64_t element_bytes) {
  return capped_product(rows, align_to_block(capped_product(columns, element_bytes)));
}

[[nodiscard]] inline UbBuffer input_buffer(const Call& call, std::optional<std::size_t> input,
                                           std::int64_t rows, std::int64_t columns) {
  if (!input) return {"none", 0, 0};
  return {call.op().inputs[*input].name,
          tile_bytes(rows, columns, size_bytes(call.input(*input).dtype()))};
}

[[nodiscard]] inline UbBuffer output_buffer(const Call& call, std::optional<std::size_t> output,
                                            std::int64_t bytes) {
  return output ? UbBuffer{call.op().outputs[*output].name, bytes} : UbBuffer{"none", 0, 0};
}

/// The type of `y`: that of `a` and `b` if they agree, otherwise f32.
[[nodiscard]] inline DType result_dtype(const ForwardProblem& problem) {
  const DType dtype = problem.call->input(problem.roles.a).dtype();
  return dtype == problem.call->input(problem.roles.b).dtype() ? dtype : DType::f32;
}

namespace forward_buffer {
enum Index : std::uint8_t { a, b, bias, beta, gamma, y, z, mean, rstd };
}

[[nodiscard]] inline std::array<UbBuffer, 11> buffers(const ForwardProblem& problem,
                                                      const RowPlan& plan, std::int64_t core) {
  const Call& call = *problem.call;
  const ForwardRoles& roles = problem.roles;
  const std::int64_t element = size_bytes(result_dtype(problem));
  const std::int64_t rows = plan.buffer_rows(core);
  const std::int64_t chunk = plan.chunks.size;
  const std::int64_t result_columns = plan.mode == Mode::cached ? problem.shape.columns : chunk;
  const std::int64_t result = tile_bytes(rows, result_columns, element);
  const std::int64_t widening = 4 / element;

  UbBuffer scratch{"f32 scratch", tile_bytes(1, chunk, element) * widening, 4};
  UbBuffer more_scratch{"f32 rows", result * widening, element == 2 && !plan.splits_rows() ? 2 : 0};
  if (plan.mode == Mode::short_rows) {
    scratch.count = 1;
    more_scratch.count = element == 2 ? 3 : 0;
  } else if (plan.mode == Mode::cached) {
    scratch.count = 3;
    more_scratch.count = 1;
  }
  return {input_buffer(call, roles.a, rows, chunk),
          input_buffer(call, roles.b, rows, chunk),
          input_buffer(call, roles.bias, problem.bias_has_rows ? rows : 1, chunk),
          input_buffer(call, roles.beta, 1, chunk),
          input_buffer(call, roles.gamma, 1, chunk),
          output_buffer(call, roles.y, result),
          output_buffer(call, roles.z, result),
          output_buffer(call, roles.mean, tile_bytes(rows, 1, 4)),
          output_buffer(call, roles.rstd, tile_bytes(rows, 1, 4)),
          scratch,
          more_scratch};
}

namespace backward_buffer {
enum Index : std::uint8_t { dy, a, b, dsum, dz, da, rstd, mean, gamma, dgamma, dbeta };
}

[[nodiscard]] inline std::array<UbBuffer, 13> buffers(const BackwardProblem& problem,
                                                      const RowPlan& plan, std::int64_t core) {
  const Call& call = *problem.call;
  const BackwardRoles& roles = problem.roles;
  const bool rows_on_950 = !plan.splits_rows() && call.platform().family == SocFamily::ascend950;
  const std::int64_t element = size_bytes(call.input(roles.dy).dtype());
  const std::int64_t rows = rows_on_950 ? plan.rows_per_tile : plan.buffer_rows(core);
  const std::int64_t chunk = plan.chunks.size;
  const std::int64_t f32_row = tile_bytes(1, chunk, 4);

  const std::int64_t working_rows = (rows_on_950 ? 4 : 5) + (roles.dsum ? 1 : 0);
  UbBuffer scratch{"scratch", kBlockBytes, plan.splits_rows() ? 2 : 0};
  if (rows_on_950) scratch = {"scratch", 2 * f32_row + 512};
  return {input_buffer(call, roles.dy, rows, chunk),
          input_buffer(call, roles.a, rows, chunk),
          input_buffer(call, roles.b, rows, chunk),
          input_buffer(call, roles.dsum, rows, chunk),
          output_buffer(call, roles.dz, tile_bytes(rows, chunk, element)),
          output_buffer(call, roles.da, tile_bytes(rows, chunk, element)),
          input_buffer(call, roles.rstd, rows, 1),
          input_buffer(call, roles.mean, rows, 1),
          input_buffer(call, roles.gamma, 1, chunk),
          output_buffer(call, roles.dgamma, f32_row),
          output_buffer(call, roles.dbeta, f32_row),
          UbBuffer{"f32 rows", f32_row, element == 2 ? working_rows : 0},
          scratch};
}

/// The deterministic merge adds strips of this many columns, from this many cores at a time.
inline constexpr std::int64_t kMergeColumns = 64;
inline constexpr std::int64_t kMergeCores = 180;
inline constexpr std::array<UbBuffer, 2> kMergeBuffers = {
    UbBuffer{"merge input", 4 * kMergeColumns * kMergeCores, 4},
    UbBuffer{"merge output", 4 * kMergeColumns, 4}};

}  // namespace npuref::norm
