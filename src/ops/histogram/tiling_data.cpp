#include <npuref/ops/histogram.hpp>

#include <array>
#include <string>

#include "core/fail.hpp"
#include "ops/histogram/kernel.hpp"
#include "ops/histogram/plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref {

RecordLayout HistogramRecord::layout() {
  using Record = HistogramRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(bins, "bins in all"),
      NPUREF_FIELD(ubBinsLength, "bins in the Unified Buffer at a time"),
      NPUREF_FIELD(formerNum, "cores with the long range"),
      NPUREF_FIELD(formerLength, "elements in the long range"),
      NPUREF_FIELD(formerLengthAligned, "elements, the above rounded up to 8"),
      NPUREF_FIELD(tailLength, "elements on each other core"),
      NPUREF_FIELD(tailLengthAligned, "elements, the above rounded up to 8"),
      NPUREF_FIELD(formerTileNum, "full tiles in the long range"),
      NPUREF_FIELD(formerTileDataLength, "elements in each of those tiles"),
      NPUREF_FIELD(formerTileLeftDataLength, "elements left after them"),
      NPUREF_FIELD(formerTileLeftDataLengthAligned, "elements, the above rounded up to 8"),
      NPUREF_FIELD(tailTileNum, "full tiles on each other core"),
      NPUREF_FIELD(tailTileDataLength, "elements in each of those tiles"),
      NPUREF_FIELD(tailTileLeftDataLength, "elements left after them"),
      NPUREF_FIELD(tailTileLeftDataLengthAligned, "elements, the above rounded up to 8"),
  };
  return kFields;
}

RecordLayout HistogramSimtRecord::layout() {
  using Record = HistogramSimtRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(bins, "bins in all"),
      NPUREF_FIELD(ubNumCanUse, "bins in a window"),
      NPUREF_FIELD(ubLoopNum, "windows"),
      NPUREF_FIELD(needXCoreNum, "cores that count"),
      NPUREF_FIELD(formerLength, "elements on each counting core but the last"),
      NPUREF_FIELD(tailLength, "elements on the last counting core"),
      NPUREF_FIELD(clearYCoreNum, "cores that clear y"),
      NPUREF_FIELD(clearYFactor, "bins on each clearing core but the last"),
      NPUREF_FIELD(clearYTail, "bins on the last clearing core"),
  };
  return kFields;
}

namespace ops::histogram {
namespace {

/// Above any size that can be simulated, yet safe to multiply by a number of cores.
constexpr std::int64_t kMaxItems = std::int64_t{1} << 46;

std::int64_t align_elements(std::int64_t elements) { return align_up(elements, 8); }

std::int64_t read_bins(const Task& task, TilingDataValidator& validator) {
  validator.expect_equal("bins", task.bins, "the attribute bins");
  return validator.get_bounded("bins", 1, kMaxItems);
}

std::int64_t read_block_dim(TilingDataValidator& validator, std::int64_t implied) {
  if (validator.tiling().block_dim == Tiling::kNotGiven) return std::min(implied, limits::kCores);
  return validator.get_bounded("block_dim", 1, limits::kCores);
}

/// `kind` is "former" or "tail", the prefix of the field names.
CoreElements read_core_elements(const std::string& kind, TilingDataValidator& validator) {
  const std::string length = kind + "Length";
  const std::string left = kind + "TileLeftDataLength";
  CoreElements core_elements{
      .elements = validator.get_bounded(length, 0, kMaxItems),
      .full_tile_count = validator.get_bounded(kind + "TileNum", 0, kMaxItems)};
  core_elements.tile_elements = validator.get_bounded(
      kind + "TileDataLength", core_elements.elements + core_elements.full_tile_count > 0 ? 1 : 0,
      kMaxItems);
  core_elements.remainder_elements = validator.get_bounded(left, 0, core_elements.tile_elements);
  validator.expect_equal(
      length,
      capped_product(core_elements.full_tile_count, core_elements.tile_elements) +
          core_elements.remainder_elements,
      fmt::format("{0}TileNum, {0}TileDataLength and {1}", kind, left));
  validator.expect_equal(length + "Aligned", align_elements(core_elements.elements), length);
  validator.expect_equal(left + "Aligned", align_elements(core_elements.remainder_elements), left);
  return core_elements;
}

MembasePlan read_membase(const Task& task, const Platform& platform,
                         TilingDataValidator& validator) {
  validator.expect_equal("tiling_key", get_membase_key(task.dtype), "the dtype of x");
  MembasePlan plan{.dtype = task.dtype,
                   .through_workspace = platform.family == SocFamily::ascend310p,
                   .bins = read_bins(task, validator),
                   .window_bins = validator.get_bounded("ubBinsLength", 1, kMaxWindowBins),
                   .former_core_count = validator.get_bounded("formerNum", 0, limits::kCores),
                   .former = read_core_elements("former", validator),
                   .tail = read_core_elements("tail", validator)};
  const std::int64_t rest =
      std::max<std::int64_t>(task.elements - plan.get_core_offset(plan.former_core_count), 0);
  const std::int64_t tail_cores = plan.tail.elements > 0 ? ceil_div(rest, plan.tail.elements) : 0;
  plan.block_dim = read_block_dim(validator, plan.former_core_count + tail_cores);
  if (plan.former_core_count > plan.block_dim) {
    validator.report_error("formerNum",
                           fmt::format("formerNum is {}, but only {} cores are launched",
                                       plan.former_core_count, plan.block_dim));
  }
  if (const std::int64_t covered_count = plan.get_core_offset(plan.block_dim);
      covered_count != task.elements) {
    validator.report_error(
        "formerLength",
        fmt::format("formerNum, formerLength and tailLength assign {} elements to {} "
                    "cores, but x has {}",
                    covered_count, plan.block_dim, task.elements));
  }
  const std::int64_t given = validator.tiling().workspace_bytes;
  const std::int64_t needed = platform.system_workspace_bytes() + plan.user_workspace_bytes();
  if (plan.through_workspace && given != Tiling::kNotGiven && given < needed) {
    validator.report_error("workspace_bytes",
                           fmt::format("workspace_bytes is {}, but the rows of {} cores need {}",
                                       given, plan.block_dim, needed));
  }
  return plan;
}

struct PartitionFields {
  std::string_view chunk_count;
  std::string_view size;
  std::string_view last;
};

Partition read_partition(const PartitionFields& fields, std::int64_t total, std::string_view unit,
                         TilingDataValidator& validator) {
  const Partition partition{
      .chunk_count = validator.get_bounded(fields.chunk_count, 0, limits::kCores),
      .size = validator.get_bounded(fields.size, 0, kMaxItems),
      .last = validator.get_bounded(fields.last, 0, kMaxItems)};
  if (partition.total() != total) {
    validator.report_error(
        fields.last, fmt::format("{}, {} and {} cover {} {}, but there are {}", fields.chunk_count,
                                 fields.size, fields.last, partition.total(), unit, total));
  }
  return partition;
}

/// Any strategy may be chosen, and exact counting where it was not requested.
void read_simt_key(const Task& task, SimtPlan& plan, TilingDataValidator& validator) {
  const std::int64_t key = validator.tiling().tiling_key;
  Task keyed = task;
  keyed.deterministic = task.deterministic || key > 1000;
  for (const Strategy strategy : {Strategy::resident, Strategy::windowed, Strategy::direct}) {
    if (key != get_simt_key(keyed, strategy)) continue;
    plan.strategy = strategy;
    plan.converts_counts = key > 1000 && strategy != Strategy::direct;
    return;
  }
  validator.reject_field(
      "tiling_key",
      fmt::format("tiling_key is {}, but the dtypes and attributes need {}, {} or {}", key,
                  get_simt_key(task, Strategy::resident), get_simt_key(task, Strategy::windowed),
                  get_simt_key(task, Strategy::direct)));
}

SimtPlan read_simt(const Task& task, TilingDataValidator& validator) {
  SimtPlan plan{.bins = read_bins(task, validator),
                .window_bins = validator.get_bounded("ubNumCanUse", 1, kMaxWindowBins),
                .counting = read_partition({"needXCoreNum", "formerLength", "tailLength"},
                                           task.elements, "elements", validator),
                .clearing = read_partition({"clearYCoreNum", "clearYFactor", "clearYTail"},
                                           task.bins, "bins", validator)};
  read_simt_key(task, plan, validator);
  validator.expect_equal("ubLoopNum", ceil_div(plan.bins, plan.window_bins),
                         "bins and ubNumCanUse");
  if (plan.strategy == Strategy::resident && plan.bins > plan.window_bins) {
    validator.report_error(
        "ubNumCanUse",
        fmt::format("ubNumCanUse is {}, but this key keeps all {} bins in one window",
                    plan.window_bins, plan.bins));
  }
  const std::int64_t needed = std::max(plan.counting.chunk_count, plan.clearing.chunk_count);
  plan.block_dim = read_block_dim(validator, needed);
  if (plan.block_dim < needed) {
    validator.report_error(
        "block_dim",
        fmt::format("block_dim is {}, but needXCoreNum and clearYCoreNum need {} cores",
                    plan.block_dim, needed));
  }
  return plan;
}

// About how many elements and counters a launch touches; each copy weighs as much as this many.
constexpr double kStepsPerCopy = 256;

double estimate_steps(const MembasePlan& plan) {
  const auto windows = static_cast<double>(plan.windows().chunk_count);
  const double per_tile =
      windows * kStepsPerCopy + (windows > 1 ? static_cast<double>(plan.bins) : 0);
  double steps = static_cast<double>(plan.block_dim) * static_cast<double>(plan.bins);
  for (std::int64_t core = 0; core < plan.block_dim; ++core) {
    const CoreElements& core_elements = plan.get_core_elements(core);
    const auto tile_elements =
        static_cast<double>(std::min(core_elements.tile_elements, core_elements.elements));
    steps += static_cast<double>(core_elements.tiles().chunk_count) *
             (per_tile + windows * tile_elements);
  }
  return steps;
}

double estimate_steps(const SimtPlan& plan) {
  if (plan.window_bins == 0) return 0;
  const auto cores = static_cast<double>(plan.block_dim);
  return static_cast<double>(plan.windows().chunk_count) *
             (static_cast<double>(plan.counting.total()) + cores * kStepsPerCopy) +
         cores * static_cast<double>(plan.bins);
}

}  // namespace

RecordLayout get_layout(const Platform& platform) {
  return platform.family == SocFamily::ascend950 ? HistogramSimtRecord::layout()
                                                 : HistogramRecord::layout();
}

Tiling encode_tiling(const MembasePlan& plan) {
  Tiling tiling = Tiling::of(HistogramRecord{
      .bins = plan.bins,
      .ubBinsLength = plan.window_bins,
      .formerNum = plan.former_core_count,
      .formerLength = plan.former.elements,
      .formerLengthAligned = align_elements(plan.former.elements),
      .tailLength = plan.tail.elements,
      .tailLengthAligned = align_elements(plan.tail.elements),
      .formerTileNum = plan.former.full_tile_count,
      .formerTileDataLength = plan.former.tile_elements,
      .formerTileLeftDataLength = plan.former.remainder_elements,
      .formerTileLeftDataLengthAligned = align_elements(plan.former.remainder_elements),
      .tailTileNum = plan.tail.full_tile_count,
      .tailTileDataLength = plan.tail.tile_elements,
      .tailTileLeftDataLength = plan.tail.remainder_elements,
      .tailTileLeftDataLengthAligned = align_elements(plan.tail.remainder_elements)});
  tiling.block_dim = plan.block_dim;
  return tiling;
}

Tiling encode_tiling(const SimtPlan& plan) {
  Tiling tiling = Tiling::of(HistogramSimtRecord{
      .bins = plan.bins,
      .ubNumCanUse = plan.window_bins,
      .ubLoopNum = plan.window_bins > 0 ? ceil_div(plan.bins, plan.window_bins) : 0,
      .needXCoreNum = plan.counting.chunk_count,
      .formerLength = plan.counting.size,
      .tailLength = plan.counting.last,
      .clearYCoreNum = plan.clearing.chunk_count,
      .clearYFactor = plan.clearing.size,
      .clearYTail = plan.clearing.last});
  tiling.block_dim = plan.block_dim;
  return tiling;
}

DevicePlan decode_tiling(const Task& task, const Platform& platform,
                         TilingDataValidator& validator) {
  const bool is_simt = platform.family == SocFamily::ascend950;
  const DevicePlan plan = is_simt ? DevicePlan(read_simt(task, validator))
                                  : DevicePlan(read_membase(task, platform, validator));
  const auto estimate = [](const auto& each) { return estimate_steps(each); };
  const double steps = std::visit(estimate, plan);
  const double planned_steps = std::visit(estimate, make_plan(task, platform));
  if (validator.is_executable() && steps > 0x1p31 + 16 * planned_steps) {
    validator.reject_field(
        is_simt ? "ubNumCanUse" : "ubBinsLength",
        fmt::format("its tiles and windows take about {:.0g} steps where the planner's "
                    "take {:.0g}, too many to simulate",
                    steps, planned_steps));
  }
  return plan;
}

void require_bounded_simulation(const DevicePlan& plan, const Task& task) {
  const auto [steps, windows] = std::visit(
      [](const auto& each) { return std::pair(estimate_steps(each), each.windows()); }, plan);
  const double max_steps = 0x1p33 + 256 * static_cast<double>(task.elements + task.bins);
  if (steps > max_steps) {
    fail<NoPlanError>(
        "simulating {} elements in {} windows of {} bins takes about {:.2g} steps, which exceeds "
        "the "
        "limit of {:.2g}; use fewer bins or a larger Unified Buffer, or use run, golden or check",
        task.elements, windows.chunk_count, windows.size, steps, max_steps);
  }
}

}  // namespace ops::histogram
}  // namespace npuref
