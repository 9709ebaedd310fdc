#include <algorithm>
#include <array>
#include <bit>

#include <npuref/ops/deep_norm.hpp>

#include "core/fail.hpp"
#include "ops/deep_norm/plan.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/row_group.hpp"
#include "ops/norm/row_tiling.hpp"

namespace npuref {

RecordLayout DeepNormRecord::layout() {
  using Record = DeepNormRecord;
  static constexpr auto kAsFloat = [](FieldInfo field) {
    field.has_f32_bits = true;
    return field;
  };
  static constexpr std::array kFields = {
      NPUREF_FIELD(num_core, "cores"),
      NPUREF_FIELD(num_last_dim, "elements in a row"),
      NPUREF_FIELD(num_first_dim, "rows in all"),
      NPUREF_FIELD(nl_firstdim_per_core, "rows on every core but the last"),
      NPUREF_FIELD(l_firstdim_per_core, "rows on the last core"),
      NPUREF_FIELD(first_dim_per_times, "rows in a tile"),
      NPUREF_FIELD(updated_last_dim, "elements in a chunk; 0 if rows are not split"),
      NPUREF_FIELD(updated_last_times, "chunks in a row; 0 if rows are not split"),
      kAsFloat(NPUREF_FIELD(eps_str, "epsilon, stored as f32 bits")),
      kAsFloat(NPUREF_FIELD(ave_str, "1 / num_last_dim, stored as f32 bits")),
      kAsFloat(NPUREF_FIELD(alpha_str, "alpha, stored as f32 bits"))};
  return kFields;
}

namespace ops::deep_norm {
namespace {

constexpr norm::RowFields kRowFields = {.cores = "num_core",
                                        .columns = "num_last_dim",
                                        .rows = "num_first_dim",
                                        .rows_per_core = "nl_firstdim_per_core",
                                        .rows_on_last_core = "l_firstdim_per_core",
                                        .rows_per_tile = "first_dim_per_times",
                                        .chunk_columns = "updated_last_dim",
                                        .chunks = "updated_last_times"};

/// The tiling key of each mode for this problem's dtype, in the order of `norm::Mode`.
norm::ModeKeys get_mode_keys(const norm::ForwardProblem& problem) {
  const DType dtype = norm::result_dtype(problem);
  const std::int64_t code = dtype == DType::bf16 ? 0 : dtype == DType::f16 ? 1 : 2;
  return {16 + code, code, 4 + code, 12 + code};
}

}  // namespace

Tiling encode_tiling(const norm::ForwardProblem& problem, const norm::RowPlan& plan) {
  Tiling tiling = Tiling::of(DeepNormRecord{
      .num_core = encode_u32(plan.cores.chunk_count),
      .num_last_dim = encode_u32(problem.shape.columns),
      .num_first_dim = encode_u32(problem.shape.rows),
      .nl_firstdim_per_core = encode_u32(plan.cores.size),
      .l_firstdim_per_core = encode_u32(plan.cores.last),
      .first_dim_per_times = encode_u32(plan.rows_per_tile),
      .updated_last_dim = plan.splits_rows() ? encode_u32(plan.chunks.size) : 0,
      .updated_last_times = plan.splits_rows() ? encode_u32(plan.chunks.chunk_count) : 0,
      .eps_str = std::bit_cast<std::uint32_t>(problem.epsilon),
      .ave_str = std::bit_cast<std::uint32_t>(norm::reciprocal(problem.shape.columns)),
      .alpha_str = std::bit_cast<std::uint32_t>(problem.alpha)});
  tiling.tiling_key = get_mode_keys(problem).at(static_cast<std::size_t>(plan.mode));
  tiling.block_dim = plan.cores.chunk_count;
  tiling.workspace_bytes = 1;
  return tiling;
}

norm::RowPlan decode_tiling(const norm::ForwardProblem& problem, TilingDataValidator& validator) {
  const norm::Mode mode = norm::decode_mode(validator, get_mode_keys(problem));
  const norm::RowPlan plan = norm::decode_rows(validator, kRowFields, problem.shape, mode);
  norm::expect_fields(validator, encode_tiling(problem, plan));
  validator.expect_equal("block_dim", plan.cores.chunk_count, kRowFields.cores);
  return plan;
}

}  // namespace ops::deep_norm
}  // namespace npuref
