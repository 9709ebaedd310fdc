#include "ops/matrix_diag/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace npuref::ops::matrix_diag {
namespace {

constexpr std::int64_t kRegisterBytes = 256;
constexpr std::int64_t kSimtThreads = 1024;
constexpr std::int64_t kCopyBytesPerCore = 512;
constexpr std::int64_t kSimtBytesPerCore = 128;
constexpr std::int64_t kPositionsIn16Bits = 65536;

Strategy choose_strategy(const Sizes& sizes, const Platform& platform) {
  if (sizes.side == 1) return Strategy::copy;
  if (sizes.rows() <= kSimtThreads * platform.cores) return Strategy::simt;
  if (sizes.row_bytes() <= kRegisterBytes / 2) return Strategy::scatter_low;
  return sizes.row_bytes() <= kRegisterBytes ? Strategy::scatter_high : Strategy::scatter_large;
}

/// Below 1 if no matrix fits.
std::int64_t compute_matrices_per_tile(const Sizes& sizes, Strategy strategy,
                                       const Platform& platform) {
  // The elements of one input tile and one output tile together.
  const std::int64_t capacity =
      sizes.element_bytes == 1 ? kPositionsIn16Bits
                               : (platform.ub_bytes - kRegisterBytes) / (2 * sizes.element_bytes);
  if (strategy == Strategy::scatter_low) {
    const std::int64_t fitting = capacity / (sizes.side * (sizes.side + 1));
    const bool leaves_cores_idle =
        fitting >= 1 && ceil_div(sizes.matrices, fitting) < platform.cores;
    return leaves_cores_idle ? ceil_div(sizes.matrices, platform.cores) : fitting;
  }
  if (sizes.element_bytes == 1) return kRegisterBytes / sizes.side;
  std::int64_t largest_side = 0;
  while ((largest_side + 1) * (largest_side + 2) <= capacity) ++largest_side;
  return largest_side / sizes.side;
}

std::vector<CoreGroup> make_core_groups(const DiagPlan& plan) {
  const auto group = [&](std::int64_t cores, std::int64_t units) {
    const std::int64_t tiles = plan.partitions_rows()
                                   ? ceil_div(units * plan.sizes.side, plan.get_chunk_elements())
                                   : units;
    return CoreGroup{.cores = cores, .units = units, .tiles = tiles};
  };
  const EvenSplit& split = plan.split;
  std::vector groups = {group(split.long_core_count, split.long_units)};
  if (split.long_core_count < split.cores) {
    groups.push_back(group(split.cores - split.long_core_count, split.short_units));
  }
  return groups;
}

TileCut make_tile_cut(const DiagPlan& plan) {
  if (plan.partitions_rows()) {
    return {"piece", plan.split.long_units * plan.sizes.side, plan.get_chunk_elements()};
  }
  return {plan.strategy == Strategy::scatter_large ? "block" : "tile", plan.tiles.total(),
          plan.tiles.size};
}

/// The elements of `y` in a unit of work, unless that is a block.
std::int64_t get_unit_elements(const DiagPlan& plan) {
  const std::int64_t side = plan.sizes.side;
  return plan.partitions_rows() ? side : capped_product(plan.tiles.size, side * side);
}

/// Where a row of blocks starts in `y`. Such rows are counted through all matrices.
std::int64_t get_block_row_start(const DiagPlan& plan, std::int64_t block_row) {
  const Block first = get_block(plan, block_row * plan.tiles.chunk_count);
  return (first.matrix * plan.sizes.side + first.rows.begin) * plan.sizes.side;
}

/// Where the contiguous range starts that the core with the blocks `run` owns around a row of `y`.
std::int64_t find_contiguous_start(const DiagPlan& plan, IndexRange run, std::int64_t block_row,
                                   std::int64_t row_start) {
  const std::int64_t across = plan.tiles.chunk_count;
  const std::int64_t skipped_columns = run.begin % across * plan.tiles.size;
  if (block_row * across < run.begin) return row_start + skipped_columns;
  const bool ends_early = (block_row + 1) * across > run.end();
  if (ends_early && row_start != get_block_row_start(plan, block_row)) return row_start;
  const std::int64_t full_rows_start = get_block_row_start(plan, ceil_div(run.begin, across));
  return full_rows_start - (skipped_columns == 0 ? 0 : plan.sizes.side - skipped_columns);
}

ElementLocation locate_in_blocks(const DiagPlan& plan, std::int64_t index) {
  const std::int64_t side = plan.sizes.side;
  const std::int64_t row = index / side;
  const std::int64_t block_row =
      row / side * plan.tiles.chunk_count + plan.tiles.find_chunk(row % side);
  const std::int64_t block_column = plan.tiles.find_chunk(index % side);
  const std::int64_t unit = block_row * plan.tiles.chunk_count + block_column;
  if (unit >= plan.split.total()) return {};
  const std::int64_t core = plan.split.find_core(unit);
  const IndexRange columns = plan.tiles[block_column];
  return {.core = core,
          .tile = unit - plan.split[core].begin,
          .core_begin = find_contiguous_start(plan, plan.split[core], block_row, row * side),
          .burst_begin = row * side + columns.begin,
          .burst_end = row * side + columns.end()};
}

}  // namespace

EvenSplit EvenSplit::of(std::int64_t units, std::int64_t max_core_count) {
  const std::int64_t cores = std::min(units, max_core_count);
  return {.cores = cores,
          .long_core_count = units % cores == 0 ? cores : units % cores,
          .long_units = ceil_div(units, cores),
          .short_units = units / cores};
}

IndexRange EvenSplit::operator[](std::int64_t core) const {
  if (core < long_core_count) return {core * long_units, long_units};
  return {long_core_count * long_units + (core - long_core_count) * short_units, short_units};
}

std::int64_t EvenSplit::find_core(std::int64_t unit) const {
  const std::int64_t on_long_cores = long_core_count * long_units;
  return unit < on_long_cores ? unit / long_units
                              : long_core_count + (unit - on_long_cores) / short_units;
}

std::int64_t DiagPlan::units() const {
  if (partitions_rows()) return sizes.rows();
  return strategy == Strategy::scatter_large
             ? sizes.matrices * tiles.chunk_count * tiles.chunk_count
             : tiles.chunk_count;
}

Block get_block(const DiagPlan& plan, std::int64_t unit) {
  const std::int64_t across = plan.tiles.chunk_count;
  return {.matrix = unit / across / across,
          .rows = plan.tiles[unit / across % across],
          .columns = plan.tiles[unit % across]};
}

void for_each_output_range(const DiagPlan& plan, IndexRange cores,
                           FunctionRef<void(IndexRange)> body) {
  const auto emit = [&](std::int64_t begin, std::int64_t end) {
    body({begin, std::min(end, plan.sizes.output_elements()) - begin});
  };
  std::int64_t unit = plan.split[cores.begin].begin;
  const std::int64_t end = plan.split[cores.end()].begin;
  if (plan.strategy != Strategy::scatter_large) {
    return emit(unit * get_unit_elements(plan), end * get_unit_elements(plan));
  }
  // Full rows of blocks are contiguous; a partial one has a range in each of its rows of `y`.
  const std::int64_t across = plan.tiles.chunk_count;
  while (unit < end) {
    const bool has_full_rows = unit % across == 0 && end - unit >= across;
    const std::int64_t next =
        has_full_rows ? end - end % across : std::min(end, align_up(unit + 1, across));
    const std::int64_t start = get_block_row_start(plan, unit / across);
    if (has_full_rows) emit(start, get_block_row_start(plan, next / across));
    const Block first = get_block(plan, unit);
    const std::int64_t end_column = get_block(plan, next - 1).columns.end();
    for (std::int64_t row = 0; !has_full_rows && row < first.rows.count; ++row) {
      const std::int64_t row_start = start + row * plan.sizes.side;
      emit(row_start + first.columns.begin, row_start + end_column);
    }
    unit = next;
  }
}

DiagPlan make_plan(const Sizes& sizes, const Platform& platform) {
  DiagPlan plan{.sizes = sizes, .strategy = choose_strategy(sizes, platform)};
  std::int64_t cores = platform.cores;
  if (plan.partitions_rows()) {
    const std::int64_t bytes_per_core =
        plan.strategy == Strategy::copy ? kCopyBytesPerCore : kSimtBytesPerCore;
    plan.ub_bytes = platform.ub_bytes;
    cores = std::min(cores, ceil_div(sizes.rows() * sizes.element_bytes, bytes_per_core));
  } else if (plan.strategy == Strategy::scatter_large) {
    plan.tiles = Partition::by_size(sizes.side, kRegisterBytes / sizes.element_bytes);
  } else {
    const std::int64_t matrices = compute_matrices_per_tile(sizes, plan.strategy, platform);
    plan.exceeds_ub_capacity = matrices < 1;
    plan.tiles = Partition::by_size(sizes.matrices, std::max<std::int64_t>(matrices, 1));
  }
  plan.split = EvenSplit::of(plan.units(), cores);
  return plan;
}

std::array<UbBuffer, 3> get_buffers(const DiagPlan& plan) {
  const Sizes& sizes = plan.sizes;
  if (plan.strategy == Strategy::copy) {
    return {{{}, {"elements", plan.get_chunk_elements() * sizes.element_bytes, 2}, {}}};
  }
  if (plan.strategy == Strategy::simt) return {{{}, {"zeros", plan.ub_bytes / 2, 2}, {}}};
  if (plan.strategy == Strategy::scatter_large) {
    const std::int64_t row_bytes = plan.tiles.size * sizes.element_bytes;
    return {{{"diagonal", row_bytes, 2},
             {"block", capped_product(plan.tiles.size, align_to_block(row_bytes)), 2},
             {"index table", kRegisterBytes, 2}}};
  }
  const std::int64_t input_bytes = capped_product(plan.tiles.size, sizes.row_bytes());
  return {{{"diagonals", input_bytes, 2},
           {"matrices", capped_product(input_bytes, sizes.side), 2},
           {"index table", kRegisterBytes}}};
}

std::optional<std::string> find_index_overflow(const DiagPlan& plan) {
  const Sizes& sizes = plan.sizes;
  if (plan.strategy == Strategy::copy && plan.split.long_units >= kTwoTo32) {
    return fmt::format("a core copies {} elements, but the kernel holds that length in 32 bits",
                       plan.split.long_units);
  }
  if (plan.strategy == Strategy::simt && sizes.output_elements() > kTwoTo32) {
    return fmt::format("y has {} elements, but the kernel's offsets into it have 32 bits",
                       sizes.output_elements());
  }
  const std::int64_t tile_elements = capped_product(plan.tiles.size, sizes.side * sizes.side);
  if (plan.strategy <= Strategy::scatter_high && sizes.element_bytes <= 2 &&
      tile_elements > kPositionsIn16Bits) {
    return fmt::format("a tile has {} elements, but the kernel's positions in it have 16 bits",
                       tile_elements);
  }
  return std::nullopt;
}

Plan explain(const DiagPlan& plan, const Platform& platform) {
  struct StrategyNames {
    const char* strategy;
    std::string_view unit;
  };
  constexpr std::array<StrategyNames, 5> kStrategyNames = {
      {{"scatter_low", "tiles of whole matrices"},
       {"scatter_high", "tiles of whole matrices"},
       {"simt", "elements of x"},
       {"copy", "elements"},
       {"scatter_large", "square blocks"}}};
  const StrategyNames& names = kStrategyNames[static_cast<std::size_t>(plan.strategy) -
                                              static_cast<std::size_t>(Strategy::scatter_low)];
  Plan result{.tiling = encode_tiling(plan),
              .strategy = names.strategy,
              .hazard = find_index_overflow(plan),
              .unit = names.unit,
              .split = make_core_groups(plan),
              .cuts = {make_tile_cut(plan)}};
  result.tiling.block_dim = platform.cores;
  result.tiling.workspace_bytes = platform.system_workspace_bytes();
  if (plan.exceeds_ub_capacity) {
    result.hazard = fmt::format(
        "with a Unified Buffer of {} bytes, the planner's tile holds no matrix of side {}",
        platform.ub_bytes, plan.sizes.side);
  }
  add_buffers(result, get_buffers(plan), platform.ub_bytes);
  return result;
}

ElementLocation locate_element(const DiagPlan& plan, std::int64_t index) {
  if (plan.strategy == Strategy::scatter_large) return locate_in_blocks(plan, index);
  const Sizes& sizes = plan.sizes;
  const std::int64_t unit_elements = get_unit_elements(plan);
  if (index / unit_elements >= plan.split.total()) return {};
  const std::int64_t core = plan.split.find_core(index / unit_elements);
  const std::int64_t begin = plan.split[core].begin * unit_elements;
  const std::int64_t end =
      std::min(capped_product(plan.split[core].end(), unit_elements), sizes.output_elements());
  const std::int64_t burst = plan.partitions_rows() ? plan.get_chunk_elements() : unit_elements;
  const std::int64_t tile = (index - begin) / burst;
  return {.core = core,
          .tile = tile,
          .core_begin = begin,
          .burst_begin = begin + tile * burst,
          .burst_end = std::min(begin + (tile + 1) * burst, end)};
}

}  // namespace npuref::ops::matrix_diag
