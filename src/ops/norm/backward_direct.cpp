// The backward launch on a CPU. Each schedule here adds the same floats in the same order: a tile's
// rows, then a core's tiles, then the cores.

#include <algorithm>
#include <optional>

#include "core/memory.hpp"
#include "core/tasks.hpp"
#include "ops/norm/backward_tile_loop.hpp"
#include "ops/norm/launch.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::norm {
namespace {

/// A direct launch's context, and the memory of its dgamma and dbeta.
struct DirectContext : BackwardContext {
  std::array<std::byte*, 2> column_sums;
};

// A wider row and its sums would not stay in the second-level cache.
constexpr std::int64_t kMaxCachedColumns = std::int64_t{1} << 16;
// Above this, the sums of all cores are not held at once.
constexpr std::int64_t kMaxSlotBytes = std::int64_t{12} << 20;

/// Floats from a core's dgamma to its dbeta. The gap holds a vector that starts at the last
/// column, and keeps the two apart within a page, or a store to one would delay a load of the
/// other.
constexpr std::int64_t get_slot_pitch(std::int64_t columns) {
  return work_pitch(columns) + (columns < 512 ? 1 : 9) * kWidestVector;
}

/// One core's dgamma and dbeta for a range of columns.
class CoreSums {
 public:
  /// `memory` holds two slot pitches.
  CoreSums(const DirectContext& context, IndexRange columns, float* memory)
      : context_(context),
        columns_(columns),
        pitch_(get_slot_pitch(columns.count)),
        sums_(memory) {}

  /// A first tile or a single row is added directly to the core's sums, since adding it to zero
  /// beforehand would change nothing.
  ColumnSums open(const TileSums& tile) {
    if (is_added_directly(tile)) {
      float* dgamma = sums_ + (tile.columns.begin - columns_.begin);
      return {dgamma, dgamma + pitch_, tile.is_first};
    }
    if (!tile_) tile_.emplace(8 * pitch_);
    return {tile_->data<float>(), tile_->data<float>() + pitch_, true};
  }

  void close(const TileSums& tile) const {
    if (is_added_directly(tile) || !tile_) return;
    for (const std::int64_t offset : {std::int64_t{0}, pitch_}) {
      context_.kernels.add({tile_->data() + 4 * offset}, {1, columns_.count}, sums_ + offset,
                           false);
    }
  }

  /// Adds `part` of these columns to the outputs, which core 0 replaces. The sums of any further
  /// `cores` follow these in memory.
  void fold(IndexRange cores, IndexRange part) const {
    const float* terms = sums_ + (part.begin - columns_.begin);
    for (std::byte* output : context_.column_sums) {
      context_.kernels.add({reinterpret_cast<const std::byte*>(terms), 8 * pitch_},
                           {cores.count, part.count}, reinterpret_cast<float*>(output) + part.begin,
                           cores.begin == 0);
      terms += pitch_;
    }
  }

 private:
  static bool is_added_directly(const TileSums& tile) { return tile.is_first || tile.rows == 1; }

  const DirectContext& context_;
  IndexRange columns_;
  std::int64_t pitch_;
  float* sums_;
  std::optional<Scratch> tile_;
};

/// On one thread, each core's sums are folded as soon as it is done.
void run_cores_serially(const DirectContext& context, sim::TileCore& core) {
  const IndexRange columns{0, context.problem.shape.columns};
  const Scratch slot(8 * get_slot_pitch(columns.count));
  BackwardTileLoop loop(context, core);
  CoreSums sums(context, columns, slot.data<float>());
  for (std::int64_t core_index = 0; core_index < context.plan.cores.chunk_count; ++core_index) {
    loop.run(core_index, sums);
    sums.fold({core_index, 1}, columns);
  }
  if (context.stream) simd::finish_streaming();
}

/// Cores run as tasks, each into a slot of its own; then strips of columns are folded as tasks.
void run_cores_then_merge(const DirectContext& context, sim::Launch& launch,
                          std::int64_t work_bytes) {
  const IndexRange columns{0, context.problem.shape.columns};
  const std::int64_t cores = context.plan.cores.chunk_count;
  const std::int64_t slot_floats = 2 * get_slot_pitch(columns.count);
  const Scratch slots(4 * slot_floats * cores);
  const auto get_sums = [&](std::int64_t core) {
    return CoreSums(context, columns, slots.data<float>() + core * slot_floats);
  };
  run_phase(
      launch,
      [&](sim::TileCore& core) {
        BackwardTileLoop loop(context, core);
        CoreSums sums = get_sums(core.index());
        loop.run(core.index(), sums);
        if (context.stream) simd::finish_streaming();
      },
      work_bytes);
  constexpr std::int64_t kStripColumns = 512;
  const Partition strips = Partition::by_size(columns.count, kStripColumns);
  parallel_for(strips.chunk_count, 8 * slot_floats * cores, [&](std::int64_t strip) {
    // A few at a time, or the processor could not follow their streams.
    const Partition groups = Partition::by_size(cores, 8);
    for (std::int64_t group = 0; group < groups.chunk_count; ++group) {
      get_sums(groups[group].begin).fold(groups[group], strips[strip]);
    }
  });
}

/// For very wide rows, or very few: first every row's coefficients, then each chunk of columns down
/// all rows.
void run_rows_then_chunks(const DirectContext& context, sim::TileCore& core) {
  const RowPlan& plan = context.plan;
  const std::int64_t rows = context.problem.shape.rows;
  const std::int64_t chunk_count = rows * plan.chunks.chunk_count;
  // Each chunk's sums, row after row. The first chunk's are replaced by the row's coefficients.
  const Scratch chunk_sums(chunk_count * std::int64_t{sizeof(RowCoefficients)});
  auto* coefficients = chunk_sums.data<RowCoefficients>();
  for_each_task(chunk_count, work_bytes(context.problem.shape, 8), [&](IndexRange task) {
    BackwardTileLoop loop(context, core);
    NoColumnSums none;
    for (std::int64_t index = task.begin; index < task.end(); ++index) {
      coefficients[index] =
          loop.reduce_chunk(index % rows, {plan.chunks[index / rows]}, none, Fetch::chunk_below);
    }
  });
  for_each_task(rows, 16 * chunk_count, [&](IndexRange task) {
    const BackwardTileLoop loop(context, core);
    for (std::int64_t row = task.begin; row < task.end(); ++row) {
      coefficients[row] = loop.compute_coefficients(
          [&](std::int64_t chunk) { return coefficients[chunk * rows + row]; });
    }
  });
  parallel_for(
      plan.chunks.chunk_count, work_bytes(context.problem.shape, 16), [&](std::int64_t chunk) {
        const IndexRange columns = plan.chunks[chunk];
        const Scratch slot(8 * get_slot_pitch(columns.count));
        BackwardTileLoop loop(context, core);
        CoreSums sums(context, columns, slot.data<float>());
        for (std::int64_t core_index = 0; core_index < plan.cores.chunk_count; ++core_index) {
          const IndexRange core_rows = plan.cores[core_index];
          for (std::int64_t row = core_rows.begin; row < core_rows.end(); ++row) {
            loop.reduce_chunk(row, {columns, row == core_rows.begin}, sums, Fetch::chunk_below);
            loop.emit_chunk(row, columns, coefficients[row], Fetch::chunk_below);
          }
          sums.fold({core_index, 1}, columns);
        }
        if (context.stream) simd::finish_streaming();
      });
}

}  // namespace

void launch_directly(const BackwardProblem& problem, const RowPlan& plan, const Outputs& outputs) {
  const auto [rows, columns] = problem.shape;
  if (rows == 0 || columns == 0) {
    for (const std::size_t sums : {problem.roles.dgamma, problem.roles.dbeta}) {
      simd::zero_bytes(outputs[sums].data(), outputs[sums].bytes(), false);
    }
    return;
  }
  const std::int64_t work = work_bytes(problem.shape, 16);
  const std::int64_t threads = choose_thread_count(work);
  const bool one_thread = threads == 1;
  const bool slots_fit = 8 * columns * (one_thread ? 1 : plan.cores.chunk_count) <= kMaxSlotBytes;
  const bool by_chunks =
      plan.splits_rows() && (!slots_fit || columns > kMaxCachedColumns || 2 * rows <= threads);

  const bool by_cores = !by_chunks && !one_thread && slots_fit;

  sim::Launch launch(problem.call->platform(), by_cores ? plan.cores.chunk_count : 1,
                     {.mode = sim::ExecutionMode::direct});
  const DirectContext context{
      {problem,
       plan,
       {launch, *problem.call, outputs},
       simd::should_stream(operand_bytes(*problem.call, outputs))},
      {outputs[problem.roles.dgamma].data(), outputs[problem.roles.dbeta].data()}};
  if (by_cores) return run_cores_then_merge(context, launch, work);
  run_phase(launch, 1, [&](sim::TileCore& core) {
    by_chunks ? run_rows_then_chunks(context, core) : run_cores_serially(context, core);
  });
}

}  // namespace npuref::norm
