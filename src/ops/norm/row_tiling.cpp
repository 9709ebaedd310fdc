#include "ops/norm/row_tiling.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <npuref/tiling/row_record.hpp>

#include "core/fail.hpp"

namespace npuref {

RecordLayout RowRecord::layout() {
  using Record = RowRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(cores, "cores"),
      NPUREF_FIELD(columns, "elements in a row"),
      NPUREF_FIELD(rows, "rows in all"),
      NPUREF_FIELD(rows_per_core, "rows on every core but the last"),
      NPUREF_FIELD(rows_on_last_core, "rows on the last core"),
      NPUREF_FIELD(rows_per_tile, "rows in a tile"),
      NPUREF_FIELD(chunk_columns, "elements in a chunk"),
      NPUREF_FIELD(chunks, "chunks in a row")};
  return kFields;
}

namespace norm {
namespace {

constexpr RowFields kBuiltinFields = {
    "cores",         "columns",       "rows",  "rows_per_core", "rows_on_last_core",
    "rows_per_tile", "chunk_columns", "chunks"};

// Above any count that fits in memory, and low enough to multiply by a core count.
constexpr std::int64_t kMaxRowsOrColumns = std::int64_t{1} << 48;

Partition decode_chunks(TilingDataValidator& validator, const RowFields& fields,
                        std::int64_t columns) {
  const std::int64_t width = validator.get_bounded(fields.chunk_columns, 1, kMaxRowsOrColumns);
  const std::int64_t count = validator.get_bounded(fields.chunks, 1, columns);
  const std::int64_t last = columns - capped_product(width, count - 1);
  if (last >= 1 && last <= width) return {count, width, last};
  std::string message = fmt::format(
      "{} is {} and {} is {}, but a row of {} elements takes {} such chunks", fields.chunks, count,
      fields.chunk_columns, width, columns, ceil_div(columns, width));
  if (last < 1) {
    validator.reject_field(fields.chunks, std::move(message));
    return make_single_chunk(columns);
  }
  validator.report_error(fields.chunks, std::move(message));
  return {count, width, last};
}

}  // namespace

Mode decode_mode(TilingDataValidator& validator, const ModeKeys& keys) {
  const std::int64_t key = validator.tiling().tiling_key;
  const auto* found = std::ranges::find(keys, key);
  if (key >= 0 && found != keys.end()) return static_cast<Mode>(found - keys.begin());
  std::vector<std::int64_t> known(keys.begin(), keys.end());
  std::erase(known, kNoKey);
  validator.reject_field(
      "tiling_key",
      fmt::format("tiling_key is {}, but these inputs take one of {}", key,
                  listed(known, [](std::int64_t each) { return std::to_string(each); })));
  return Mode::whole_rows;
}

RowPlan decode_rows(TilingDataValidator& validator, const RowFields& fields, RowShape shape,
                    Mode mode) {
  if (const std::int64_t columns = validator.get_value(fields.columns); columns != shape.columns) {
    validator.reject_field(fields.columns,
                           fmt::format("{} is {}, but the inputs' rows have {} elements",
                                       fields.columns, columns, shape.columns));
  }
  validator.expect_equal(fields.rows, shape.rows, "the inputs");
  RowPlan plan{
      .mode = mode,
      .cores = {validator.get_bounded(fields.cores, 1, std::min(shape.rows, limits::kCores)),
                validator.get_bounded(fields.rows_per_core, 1, kMaxRowsOrColumns),
                validator.get_bounded(fields.rows_on_last_core, 1, kMaxRowsOrColumns)},
      .rows_per_tile = validator.get_bounded(fields.rows_per_tile, 1, kMaxRowsOrColumns),
      .chunks = make_single_chunk(shape.columns)};
  if (validator.is_executable() && plan.cores.total() != shape.rows) {
    validator.report_error(
        fields.rows_on_last_core,
        fmt::format("{} = {}, {} = {} and {} = {} cover {} rows, but there are {}", fields.cores,
                    plan.cores.chunk_count, fields.rows_per_core, plan.cores.size,
                    fields.rows_on_last_core, plan.cores.last, plan.cores.total(), shape.rows));
  }
  if (plan.splits_rows()) {
    validator.expect_equal(fields.rows_per_tile, 1, "a tiling key that cuts rows into chunks");
    plan.rows_per_tile = 1;
    plan.chunks = decode_chunks(validator, fields, shape.columns);
  }
  return plan;
}

void expect_fields(TilingDataValidator& validator, const Tiling& implied) {
  if (validator.has_error()) return;  // The rest would only repeat it.
  for (const FieldInfo& field : implied.layout()) {
    validator.expect_equal(field.name, implied.get(field.name), "the other fields and the problem");
  }
}

RowPlan clamp_to_shape(RowPlan plan, RowShape shape) {
  plan.cores.size = std::min(plan.cores.size, shape.rows + 1);
  plan.cores.last = std::min(plan.cores.last, shape.rows + 1);
  return plan;
}

void explain_split(const RowPlan& rows, Plan& plan) {
  constexpr std::array kNames = {"short rows", "whole rows", "cached chunks", "streamed chunks"};
  plan.strategy = kNames.at(static_cast<std::size_t>(rows.mode));
  plan.unit = "rows";
  plan.cuts = {rows.splits_rows() ? TileCut{"chunk", rows.chunks.total(), rows.chunks.size}
                                  : TileCut{"tile", rows.cores[0].count, rows.rows_per_tile}};
  plan.split = make_core_groups(rows.cores, [&](std::int64_t core_rows) {
    return ceil_div(core_rows, std::max<std::int64_t>(rows.rows_per_tile, 1));
  });
}

std::optional<std::string> find_row_count_hazard(RowShape shape, const Platform& platform) {
  if (shape.rows + std::max(platform.cores, ceil_div(shape.rows, platform.cores)) <= kTwoTo32) {
    return std::nullopt;
  }
  return fmt::format("distributing {} rows over {} cores wraps the planner's 32-bit row count",
                     shape.rows, platform.cores);
}

ElementLocation locate_in_rows(const RowPlan& plan, std::int64_t row_elements, std::int64_t index) {
  const std::int64_t row = index / row_elements;
  const std::int64_t core = plan.cores.find_chunk(row);
  const IndexRange core_rows = plan.cores[core];
  if (row >= core_rows.end()) return {};
  const IndexRange burst = row_elements == 1
                               ? IndexRange{0, 1}
                               : plan.chunks[plan.chunks.find_chunk(index % row_elements)];
  return {.core = core,
          .tile = (row - core_rows.begin) / plan.rows_per_tile,
          .core_begin = core_rows.begin * row_elements,
          .burst_begin = row * row_elements + burst.begin,
          .burst_end = row * row_elements + burst.end()};
}

RowPlan make_builtin_plan(RowShape shape, const Platform& platform,
                          FunctionRef<std::int64_t(const RowPlan&)> compute_ub_bytes) {
  // How many steps fit, given the bytes of one step and of two; at least one.
  const auto steps_that_fit = [&](std::int64_t one, std::int64_t two) {
    return 1 + std::max<std::int64_t>(platform.ub_bytes - one, 0) / (two - one);
  };
  const auto bytes_for = [&](Mode mode, std::int64_t rows, std::int64_t columns) {
    return compute_ub_bytes({mode, make_single_chunk(rows), rows, make_single_chunk(columns)});
  };
  constexpr std::int64_t kChunkStep = 16;  // Full blocks in every type.
  RowPlan plan{.cores = Partition::over_cores(shape.rows, platform.cores),
               .chunks = make_single_chunk(shape.columns)};
  const std::int64_t one_row = bytes_for(Mode::whole_rows, 1, shape.columns);
  if (one_row > platform.ub_bytes && shape.columns > kChunkStep) {
    plan.mode = Mode::streamed;
    const std::int64_t steps = steps_that_fit(bytes_for(Mode::streamed, 1, kChunkStep),
                                              bytes_for(Mode::streamed, 1, 2 * kChunkStep));
    const std::int64_t even = ceil_div(shape.columns, ceil_div(shape.columns, steps * kChunkStep));
    plan.chunks = Partition::by_size(shape.columns, align_up(even, kChunkStep));
  } else if (plan.cores.size > 1) {
    plan.rows_per_tile = std::min(
        plan.cores.size, steps_that_fit(one_row, bytes_for(Mode::whole_rows, 2, shape.columns)));
  }
  return plan;
}

Tiling encode_builtin_tiling(const RowPlan& plan) {
  Tiling tiling = Tiling::of(RowRecord{.cores = plan.cores.chunk_count,
                                       .columns = plan.chunks.total(),
                                       .rows = plan.cores.total(),
                                       .rows_per_core = plan.cores.size,
                                       .rows_on_last_core = plan.cores.last,
                                       .rows_per_tile = plan.rows_per_tile,
                                       .chunk_columns = plan.chunks.size,
                                       .chunks = plan.chunks.chunk_count});
  tiling.tiling_key = plan.splits_rows() ? 1 : 0;
  tiling.block_dim = plan.cores.chunk_count;
  tiling.workspace_bytes = 0;
  return tiling;
}

RowPlan decode_builtin_tiling(TilingDataValidator& validator, RowShape shape) {
  const Mode mode = decode_mode(validator, {kNoKey, 0, kNoKey, 1});
  const RowPlan plan = decode_rows(validator, kBuiltinFields, shape, mode);
  expect_fields(validator, encode_builtin_tiling(plan));
  validator.expect_equal("block_dim", plan.cores.chunk_count, kBuiltinFields.cores);
  return plan;
}

}  // namespace norm
}  // namespace npuref
