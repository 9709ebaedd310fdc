#include "ops/add_layer_norm_grad/tiling_data.hpp"

#include <npuref/ops/add_layer_norm_grad.hpp>

#include "core/fail.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/row_tiling.hpp"

namespace npuref::ops::add_layer_norm_grad {
namespace {

using norm::BackwardProblem;
using norm::RowPlan;

constexpr norm::RowFields kRowFields = {.cores = "numCore",
                                        .columns = "numLastDim",
                                        .rows = "numFirstDim",
                                        .rows_per_core = "nInOneCoreLength",
                                        .rows_on_last_core = "nInOneCoreLengthTail",
                                        .rows_per_tile = "nAvailInUb",
                                        .chunk_columns = "dInnerLength",
                                        .chunks = "dOuterLength"};

constexpr std::int64_t kRuntimeWorkspaceBytes = std::int64_t{16} << 20;
constexpr std::int64_t kBaseWorkspaceBytes = std::int64_t{36} << 20;

norm::ModeKeys get_mode_keys(const BackwardProblem& problem) {
  const DType dtype = problem.call->input(problem.roles.dy).dtype();
  const std::int64_t tens = dtype == DType::f32 ? 10 : dtype == DType::f16 ? 20 : 30;
  const std::int64_t row_key = tens + (problem.roles.dsum ? 1 : 0);
  return {norm::kNoKey, row_key, norm::kNoKey, row_key + 30};
}

/// Two rows of f32 for each core, if its sums are merged.
std::int64_t slot_bytes(const BackwardProblem& problem, const RowPlan& plan) {
  return plan.deterministic ? norm::tile_bytes(2 * plan.cores.chunk_count, problem.shape.columns, 4)
                            : 0;
}

/// The launch values may be larger than needed, but not smaller.
void validate_launch(const BackwardProblem& problem, const RowPlan& plan,
                     TilingDataValidator& validator) {
  const Tiling& given = validator.tiling();
  if (given.block_dim != Tiling::kNotGiven && given.block_dim < plan.cores.chunk_count) {
    validator.report_error("block_dim",
                           fmt::format("block_dim is {}, but numCore gives rows to {} cores",
                                       given.block_dim, plan.cores.chunk_count));
  }
  const std::int64_t needed = kRuntimeWorkspaceBytes + slot_bytes(problem, plan);
  if (plan.deterministic && given.workspace_bytes != Tiling::kNotGiven &&
      given.workspace_bytes < needed) {
    validator.report_error(
        "workspace_bytes",
        fmt::format("workspace_bytes is {}, but the merge's slots end at byte {}",
                    given.workspace_bytes, needed));
  }
}

}  // namespace

Tiling encode_tiling(const BackwardProblem& problem, const VendorPlan& planned) {
  const RowPlan& plan = planned.rows;
  const std::int64_t columns = problem.shape.columns;
  const std::int64_t element = size_bytes(problem.call->input(problem.roles.dy).dtype());
  const std::int64_t row_bytes = norm::tile_bytes(1, columns, element);
  const std::int64_t core_rows = plan.cores.size;
  const std::int64_t last_core_rows = plan.cores.last;
  const Partition tiles = Partition::by_size(core_rows, std::min(core_rows, planned.rows_that_fit));
  const Partition last_tiles =
      Partition::by_size(last_core_rows, std::min(last_core_rows, planned.rows_that_fit));
  const Tiling original = Tiling::of(AddLayerNormGradRecord{
      .numCore = encode_u32(plan.cores.chunk_count),
      .numLastDim = encode_u32(columns),
      .numFirstDim = encode_u32(problem.shape.rows),
      .nInOneCoreLength = encode_u32(core_rows),
      .nInOneCoreLengthTail = encode_u32(last_core_rows),
      .ndInOneCoreLength = encode_u32(capped_product(core_rows, columns)),
      .nAvailInUb = encode_u32(planned.rows_that_fit),
      .dInnerLength = encode_u32(plan.chunks.size),
      .dInnerLengthTail = encode_u32(plan.chunks.last),
      .dOuterLength = encode_u32(plan.chunks.chunk_count),
      .nInOneCoreNorm = encode_u32(core_rows),
      .gmOneCoreElemXYNorm = encode_u32(capped_product(core_rows, columns)),
      .nAvailInUbNorm = encode_u32(tiles.size),
      .nMiddleCountNorm = encode_u32(tiles.chunk_count),
      .ndRoundUpDtypeNorm = encode_u32(capped_product(tiles.size, row_bytes)),
      .n1RoundUpFloatNorm = encode_u32(tiles.size * kBlockBytes),
      .nInUbTotalNormTail = encode_u32(tiles.last),
      .nInOneCoreTail = encode_u32(last_core_rows),
      .gmOneCoreElemXYTail = encode_u32(capped_product(last_core_rows, columns)),
      .nAvailInUbTail = encode_u32(last_tiles.size),
      .nMiddleCountTail = encode_u32(last_tiles.chunk_count),
      .ndRoundUpDtypeTail = encode_u32(capped_product(last_tiles.size, row_bytes)),
      .n1RoundUpFloatTail = encode_u32(last_tiles.size * kBlockBytes),
      .nInUbTotalTailTail = encode_u32(last_tiles.last),
      .dyPadRight = encode_u32(row_bytes / element - columns),
      .rstdPadRight = 7,
      .roundUpNumLastDim = encode_u32(row_bytes / element),
      .roundUpNumLastDimDtype = encode_u32(row_bytes),
      .roundUp1Dtype = 8,
      .roundUpNumLastDimFloat = encode_u32(norm::tile_bytes(1, columns, 4)),
      .isDeterministicKey = plan.deterministic ? 1U : 0U});
  Tiling tiling(get_layouts(*problem.call).front());
  for (const FieldInfo& field : original.layout()) tiling.set(field.name, original.get(field.name));
  if (tiling.has_field(kRstdCountField) &&
      problem.call->platform().family == SocFamily::ascend950) {
    tiling.set(kRstdCountField, encode_u32(problem.shape.rows));
  }
  tiling.tiling_key = get_mode_keys(problem).at(static_cast<std::size_t>(plan.mode));
  tiling.block_dim = get_block_dim(plan, problem.call->platform());
  tiling.workspace_bytes = kBaseWorkspaceBytes + slot_bytes(problem, plan);
  return tiling;
}

RowPlan decode_tiling(const BackwardProblem& problem, TilingDataValidator& validator) {
  const Call& call = *problem.call;
  const norm::Mode mode = norm::decode_mode(validator, get_mode_keys(problem));
  RowPlan stated = norm::decode_rows(validator, kRowFields, problem.shape, mode);
  // Tiling data may merge where the call does not ask for it, but not the reverse.
  stated.deterministic =
      validator.get_value("isDeterministicKey") != 0 || call.flag(kDeterministic);
  const VendorPlan plan = complete_plan(stated, stated.rows_per_tile, call.platform());
  // Only the fields that every layout has.
  norm::expect_fields(validator,
                      Tiling::of(encode_tiling(problem, plan).as<AddLayerNormGradRecord>()));
  if (validator.tiling().has_field(kRstdCountField) &&
      call.platform().family == SocFamily::ascend950) {
    validator.expect_equal(kRstdCountField, problem.shape.rows, "the inputs");
  }
  validate_launch(problem, plan.rows, validator);
  return plan.rows;
}

}  // namespace npuref::ops::add_layer_norm_grad
