#include <algorithm>
#include <array>

#include <npuref/ops/matrix_diag.hpp>

#include "core/fail.hpp"
#include "ops/matrix_diag/plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref {

RecordLayout MatrixDiagCopyRecord::layout() {
  using Record = MatrixDiagCopyRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(size, "elements"),
      NPUREF_FIELD(ubSize, "bytes of UB for the two buffers"),
      NPUREF_FIELD(realCoreNum, "cores with work"),
      NPUREF_FIELD(mainBlockCount, "cores with a long run"),
      NPUREF_FIELD(mainBlockFactor, "elements in a long run"),
      NPUREF_FIELD(tailBlockFactor, "elements in a short run"),
  };
  return kFields;
}

RecordLayout MatrixDiagSimtRecord::layout() {
  using Record = MatrixDiagSimtRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(batchSize, "matrices"),
      NPUREF_FIELD(nSize, "elements along a matrix's side"),
      NPUREF_FIELD(ubSize, "bytes of UB for the two buffers of zeros"),
      NPUREF_FIELD(realCoreNum, "cores with work"),
      NPUREF_FIELD(mainBlockCount, "cores with a long run"),
      NPUREF_FIELD(mainBlockFactor, "elements of x in a long run"),
      NPUREF_FIELD(tailBlockFactor, "elements of x in a short run"),
  };
  return kFields;
}

RecordLayout MatrixDiagTileRecord::layout() {
  using Record = MatrixDiagTileRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(realCoreNum, "cores with work"),
      NPUREF_FIELD(batchSize, "matrices; 0 under key 101"),
      NPUREF_FIELD(nSize, "elements along a matrix's side"),
      NPUREF_FIELD(batchUbFactor, "matrices per tile"),
      NPUREF_FIELD(batchUbTailFactor, "matrices in the very last tile"),
      NPUREF_FIELD(batchUbCount, "tiles"),
      NPUREF_FIELD(blockFactor, "tiles in a long run"),
      NPUREF_FIELD(blockTailFactor, "tiles in a short run; under key 101, 0 if none is short"),
      NPUREF_FIELD(blockMainCount, "cores with a long run"),
  };
  return kFields;
}

RecordLayout MatrixDiagBlockRecord::layout() {
  using Record = MatrixDiagBlockRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(realCoreNum, "cores with work"),
      NPUREF_FIELD(batchSize, "matrices"),
      NPUREF_FIELD(nSize, "elements along a matrix's side"),
      NPUREF_FIELD(nUbFactor, "elements along a block's side"),
      NPUREF_FIELD(nUbTailFactor, "elements along the last block's side; 0 if it is full"),
      NPUREF_FIELD(nUbCount, "blocks along a matrix's side"),
      NPUREF_FIELD(blockFactor, "blocks in a long run"),
      NPUREF_FIELD(blockTailFactor, "blocks in a short run; 0 if none is short"),
      NPUREF_FIELD(blockMainCount, "cores with a long run"),
  };
  return kFields;
}

namespace ops::matrix_diag {
namespace {

// Far above any valid value, and low enough that no offset overflows.
constexpr std::int64_t kMaxFieldValue = std::int64_t{1} << 40;
constexpr std::string_view kInputs = "the shape of x";

/// The field names for the members of an `EvenSplit`.
struct SplitFields {
  std::string_view long_core_count;
  std::string_view long_units;
  std::string_view short_units;
};

SplitFields get_split_fields(const DiagPlan& plan) {
  if (plan.partitions_rows()) return {"mainBlockCount", "mainBlockFactor", "tailBlockFactor"};
  return {"blockMainCount", "blockFactor", "blockTailFactor"};
}

void encode_split(const DiagPlan& plan, Tiling& tiling) {
  const EvenSplit& split = plan.split;
  const SplitFields fields = get_split_fields(plan);
  const bool omits_unused_run =
      plan.strategy == Strategy::scatter_high || plan.strategy == Strategy::scatter_large;
  tiling.set("realCoreNum", split.cores);
  tiling.set(fields.long_core_count, split.long_core_count);
  tiling.set(fields.long_units, split.long_units);
  tiling.set(fields.short_units,
             omits_unused_run && split.long_core_count == split.cores ? 0 : split.short_units);
}

EvenSplit decode_split(const DiagPlan& plan, TilingDataValidator& validator) {
  const SplitFields fields = get_split_fields(plan);
  EvenSplit split{.cores = validator.get_bounded("realCoreNum", 1, limits::kCores)};
  split.long_core_count = validator.get_bounded(fields.long_core_count, 0, split.cores);
  // The length of a run that no core takes may be anything.
  if (split.long_core_count > 0)
    split.long_units = validator.get_bounded(fields.long_units, 0, kMaxFieldValue);
  if (split.long_core_count < split.cores) {
    split.short_units = validator.get_bounded(fields.short_units, 0, kMaxFieldValue);
  }
  if (validator.is_executable() && split.total() != plan.units()) {
    validator.report_error(
        fields.long_units,
        fmt::format("realCoreNum, {}, {} and {} cover {} units of work, but there "
                    "are {}",
                    fields.long_core_count, fields.long_units, fields.short_units, split.total(),
                    plan.units()));
  }
  const std::int64_t block_dim = validator.tiling().block_dim;
  if (block_dim != Tiling::kNotGiven && block_dim < split.cores) {
    validator.report_error("block_dim",
                           fmt::format("block_dim launches {} cores, but realCoreNum gives "
                                       "work to {}",
                                       block_dim, split.cores));
  }
  return split;
}

Partition decode_tiles(const Sizes& sizes, TilingDataValidator& validator) {
  Partition tiles{.chunk_count = validator.get_bounded("batchUbCount", 1, kMaxFieldValue),
                  .size = validator.get_bounded("batchUbFactor", 1, kMaxFieldValue)};
  tiles.last = validator.get_bounded("batchUbTailFactor", 1, tiles.size);
  const std::int64_t covered = capped_product(tiles.chunk_count - 1, tiles.size) + tiles.last;
  if (validator.is_executable() && covered != sizes.matrices) {
    validator.report_error("batchUbCount",
                           fmt::format("batchUbCount, batchUbFactor and batchUbTailFactor cover {} "
                                       "matrices, but x has {}",
                                       covered, sizes.matrices));
  }
  return tiles;
}

Partition decode_blocks(const Sizes& sizes, TilingDataValidator& validator) {
  const Partition blocks =
      Partition::by_size(sizes.side, validator.get_bounded("nUbFactor", 1, kMaxFieldValue));
  validator.expect_equal("nUbCount", blocks.chunk_count, "nSize and nUbFactor");
  if (validator.get_value("nUbTailFactor") != blocks.last) {
    validator.expect_equal("nUbTailFactor", blocks.last % blocks.size, "nSize and nUbFactor");
  }
  return blocks;
}

/// Rejects tiling data unless its key names a strategy that suits its fields and the problem.
std::optional<Strategy> decode_strategy(const Sizes& sizes, TilingDataValidator& validator) {
  const Tiling& tiling = validator.tiling();
  const std::optional<Strategy> strategy = find_strategy(tiling.tiling_key);
  const auto is_present = [&](const FieldInfo& field) { return tiling.has_field(field.name); };
  const char* reason = nullptr;
  if (!strategy) {
    reason = "the keys are 100 to 104";
  } else if (!std::ranges::all_of(get_layout(*strategy), is_present)) {
    reason = "the tiling data has the fields of another key";
  } else if (*strategy == Strategy::copy && sizes.side != 1) {
    reason = "a plain copy is right only where the last extent of x is 1";
  } else {
    return strategy;
  }
  validator.reject_field("tiling_key",
                         fmt::format("tiling_key is {}, but {}", tiling.tiling_key, reason));
  return std::nullopt;
}

}  // namespace

std::optional<Strategy> find_strategy(std::int64_t tiling_key) {
  if (tiling_key < static_cast<std::int64_t>(Strategy::scatter_low) ||
      tiling_key > static_cast<std::int64_t>(Strategy::scatter_large)) {
    return std::nullopt;
  }
  return static_cast<Strategy>(tiling_key);
}

RecordLayout get_layout(Strategy strategy) {
  if (strategy == Strategy::copy) return MatrixDiagCopyRecord::layout();
  if (strategy == Strategy::simt) return MatrixDiagSimtRecord::layout();
  return strategy == Strategy::scatter_large ? MatrixDiagBlockRecord::layout()
                                             : MatrixDiagTileRecord::layout();
}

Tiling encode_tiling(const DiagPlan& plan) {
  Tiling tiling(get_layout(plan.strategy));
  tiling.tiling_key = static_cast<std::int64_t>(plan.strategy);
  encode_split(plan, tiling);
  if (plan.strategy == Strategy::copy) {
    tiling.set("size", plan.sizes.matrices);
  } else {
    tiling.set("batchSize", plan.strategy == Strategy::scatter_high ? 0 : plan.sizes.matrices);
    tiling.set("nSize", plan.sizes.side);
  }
  if (plan.partitions_rows()) {
    tiling.set("ubSize", plan.ub_bytes);
  } else if (plan.strategy == Strategy::scatter_large) {
    tiling.set("nUbFactor", plan.tiles.size);
    tiling.set("nUbTailFactor", plan.tiles.last % plan.tiles.size);
    tiling.set("nUbCount", plan.tiles.chunk_count);
  } else if (!plan.exceeds_ub_capacity) {
    tiling.set("batchUbFactor", plan.tiles.size);
    tiling.set("batchUbTailFactor", plan.tiles.last);
    tiling.set("batchUbCount", plan.tiles.chunk_count);
  }
  return tiling;
}

DiagPlan decode_tiling(const Sizes& sizes, TilingDataValidator& validator) {
  const std::optional<Strategy> strategy = decode_strategy(sizes, validator);
  if (!strategy) return {.sizes = sizes};
  DiagPlan plan{.sizes = sizes, .strategy = *strategy};
  if (plan.strategy == Strategy::copy) {
    validator.expect_equal("size", sizes.matrices, kInputs);
  } else {
    if (plan.strategy != Strategy::scatter_high || validator.get_value("batchSize") != 0) {
      validator.expect_equal("batchSize", sizes.matrices, kInputs);
    }
    validator.expect_equal("nSize", sizes.side, kInputs);
  }
  if (plan.partitions_rows()) {
    plan.ub_bytes = validator.get_bounded("ubSize", 2 * sizes.element_bytes, kMaxFieldValue);
  } else {
    plan.tiles = plan.strategy == Strategy::scatter_large ? decode_blocks(sizes, validator)
                                                          : decode_tiles(sizes, validator);
  }
  plan.split = decode_split(plan, validator);
  return plan;
}

}  // namespace ops::matrix_diag
}  // namespace npuref
