#include "ops/deep_norm_block/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/norm/row_group.hpp"
#include "tiling/planning.hpp"

namespace npuref::ops::deep_norm_block {
namespace {

constexpr std::int64_t kMaxColumns = 2040;
constexpr std::int64_t kBasicRows = 8;
constexpr std::int64_t kBasicColumns = 64;

/// The sizes that follow from a problem of rank 3. Scratch is counted in floats.
struct Sizes {
  explicit Sizes(const BlockProblem& problem)
      : rows(problem.x.shape[0] * problem.x.shape[1]),
        columns(problem.x.shape[2]),
        padded_rows(align_up(rows, 8)),
        areas(problem.x.dtype == DType::f32 && problem.reuse_source ? 2 : 3),
        statistics(problem.x.dtype == DType::f32 ? 0 : 2 * padded_rows) {}

  /// The planner charges for the statistics even in f32, where they go straight to the outputs.
  [[nodiscard]] std::int64_t tmp_bytes(std::int64_t round_rows) const {
    return capped_product(4 * areas, round_rows * columns) + capped_product(8, padded_rows);
  }
  [[nodiscard]] std::int64_t rows_that_fit(std::int64_t floats) const {
    return std::min(rows, (floats - statistics) / (areas * columns));
  }

  std::int64_t rows, columns, padded_rows, areas, statistics;
};

void require_valid(const BlockProblem& problem, const Sizes& sizes) {
  const std::string shape = to_string(problem.x.shape);
  if (problem.x.shape.elements() == 0) {
    fail("shape {} is empty, but B, S and H must be positive; give each a size", shape);
  }
  const std::int64_t block = kBlockBytes / size_bytes(problem.x.dtype);
  if (sizes.columns % block != 0 || sizes.columns > kMaxColumns) {
    fail("H is {}, but must be a multiple of {} up to {}; pad the rows and set original_h",
         sizes.columns, block, kMaxColumns);
  }
  if (problem.original_h < 1 || problem.original_h > sizes.columns) {
    fail("original_h is {}; give the unpadded row length, from 1 to H = {}", problem.original_h,
         sizes.columns);
  }
  if (problem.basic_block && (sizes.columns % kBasicColumns != 0 || sizes.rows % kBasicRows != 0 ||
                              problem.original_h != sizes.columns)) {
    fail(
        "shape {} with original_h {} is not a basic block, which has unpadded rows of a multiple "
        "of {} and a multiple of {} of them; leave basic_block off",
        shape, problem.original_h, kBasicColumns, kBasicRows);
  }
}

DeepNormTiling encode_tiling(const BlockProblem& problem, std::int64_t floats,
                             std::int64_t round_rows) {
  const Sizes sizes(problem);
  const std::int64_t area = round_rows * sizes.columns;
  const std::int64_t remainder = sizes.rows % round_rows;
  return {.bLength = encode_u32(problem.x.shape[0]),
          .sLength = encode_u32(problem.x.shape[1]),
          .hLength = encode_u32(sizes.columns),
          .originalHLength = encode_u32(problem.original_h),
          .inputXSize = encode_u32(sizes.rows * sizes.columns),
          .meanVarSize = encode_u32(sizes.rows),
          .numberOfTmpBuf = encode_u32(sizes.areas),
          .meanTmpTensorPos = 0,
          .meanTmpTensorSize = encode_u32(sizes.padded_rows),
          .varianceTmpTensorPos = encode_u32(sizes.padded_rows),
          .varianceTmpTensorSize = encode_u32(sizes.padded_rows),
          .tmpBufSize = encode_u32(floats),
          .oneTmpSize = encode_u32(area),
          .firstTmpStartPos = encode_u32(sizes.statistics),
          .secondTmpStartPos = encode_u32(sizes.statistics + area),
          .thirdTmpStartPos = encode_u32(sizes.statistics + 2 * area),
          .loopRound = encode_u32(sizes.rows / round_rows),
          .inputRoundSize = encode_u32(area),
          .inputTailSize = encode_u32(remainder * sizes.columns),
          .inputTailPos = encode_u32((sizes.rows - remainder) * sizes.columns),
          .meanVarRoundSize = encode_u32(round_rows),
          .meanVarTailSize = encode_u32(remainder),
          .meanVarTailPos = encode_u32(sizes.rows - remainder),
          .bshCurLength = encode_u32(area),
          .bsCurLength = encode_u32(round_rows),
          .lastDimValueBack = norm::reciprocal(problem.original_h)};
}

}  // namespace

Plan plan_block(const BlockProblem& problem) {
  Plan plan{.tiling = Tiling(DeepNormTiling::layout()),
            .strategy = problem.basic_block ? "rounds of basic blocks" : "rounds of rows",
            .unit = "rows"};
  if (problem.x.shape.rank() != 3) {
    plan.hazard =
        fmt::format("shape {} is not [B, S, H], yet the vendor's planner reads three extents",
                    to_string(problem.x.shape));
    return plan;
  }
  const Sizes sizes(problem);
  require_valid(problem, sizes);
  const std::int64_t min_bytes = sizes.tmp_bytes(1);
  const std::int64_t max_bytes = sizes.tmp_bytes(sizes.rows);
  const std::int64_t stack_bytes = problem.stack_bytes.value_or(max_bytes);
  plan.figures = {{"min_tmp_bytes", min_bytes}, {"max_tmp_bytes", max_bytes}};
  if (std::max(max_bytes, stack_bytes) >= kTwoTo32) {
    plan.hazard = fmt::format("{} bytes of scratch wrap the planner's 32 bits",
                              std::max(max_bytes, stack_bytes));
    return plan;
  }
  if (stack_bytes < min_bytes) {
    fail("stack_bytes is {}, but one row at a time needs {}; offer at least that", stack_bytes,
         min_bytes);
  }
  std::int64_t round_rows = sizes.rows_that_fit(stack_bytes / 4);
  if (problem.basic_block && round_rows >= kBasicRows) round_rows -= round_rows % kBasicRows;
  plan.tiling = Tiling::of(encode_tiling(problem, stack_bytes / 4, round_rows));
  plan.split = {{1, sizes.rows, ceil_div(sizes.rows, round_rows)}};
  const std::array<UbBuffer, 2> scratch = {
      UbBuffer{"statistics", 4 * sizes.statistics},
      UbBuffer{"working areas", 4 * round_rows * sizes.columns, sizes.areas}};
  add_buffers(plan, scratch, stack_bytes);
  return plan;
}

void require_consistent_tiling(const DeepNormTiling& record, const TensorSpec& x) {
  const Shape planned{record.bLength, record.sLength, record.hLength};
  if (x.shape != planned) {
    fail("x has shape {}, but the tiling data was planned for {}; plan it for these tensors",
         to_string(x.shape), to_string(planned));
  }
  const BlockProblem problem{
      .x = x, .original_h = record.originalHLength, .reuse_source = record.numberOfTmpBuf == 2};
  const Sizes sizes(problem);
  require_valid(problem, sizes);
  const std::int64_t fitting = sizes.rows_that_fit(record.tmpBufSize);
  if (record.meanVarRoundSize < 1 || record.meanVarRoundSize > fitting) {
    fail("meanVarRoundSize is {}, but the scratch and the tensors allow 1 to {} rows; plan again",
         record.meanVarRoundSize, fitting);
  }
  const Tiling given = Tiling::of(record);
  const Tiling implied =
      Tiling::of(encode_tiling(problem, record.tmpBufSize, record.meanVarRoundSize));
  for (const FieldInfo& field : given.layout()) {
    if (given.get(field.name) != implied.get(field.name)) {
      fail("{} is {}, but the other fields and {} inputs imply {}; plan again", field.name,
           given.text(field.name), to_string(x.dtype), implied.text(field.name));
    }
  }
}

}  // namespace npuref::ops::deep_norm_block
