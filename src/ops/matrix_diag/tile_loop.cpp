#include "ops/matrix_diag/tile_loop.hpp"

#include <algorithm>

#include "core/tasks.hpp"
#include "ops/matrix_diag/kernel.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::ops::matrix_diag {
namespace {

using Core = sim::TileCore;

/// One core's part of a launch.
class CoreTileLoop {
 public:
  CoreTileLoop(const DiagPlan& plan, Core& core, sim::Global x, sim::Global y)
      : plan_(&plan), core_(&core), x_(x), y_(y), units_(plan.split[core.index()]) {
    const auto [input, output, index_table] = get_buffers(plan);
    input_ = core.allocate(input);
    output_ = core.allocate(output);
    core.allocate(index_table);
  }

  void copy() {
    for_each_chunk([&](const sim::Region& chunk) {
      core_->load(output_, x_, chunk);
      core_->store(output_, y_, chunk);
    });
  }

  void zero_then_scatter() {
    std::int64_t zeroed_bytes = 0;
    for_each_chunk([&](const sim::Region& chunk) {
      if (zeroed_bytes < chunk.row_bytes) {
        zeroed_bytes = chunk.row_bytes;
        const sim::OutTile zeros = core_->stage(output_, y_, chunk);
        if (!core_->is_dry_run()) simd::zero_bytes(zeros.data, zeroed_bytes, false);
      }
      core_->store(output_, y_, chunk);
    });
    core_->allow_overwrite(y_);
    const std::int64_t size = plan_->sizes.element_bytes;
    for (std::int64_t row = units_.begin; row < units_.end(); ++row) {
      const std::byte* element = core_->read_global(x_, row * size, size);
      core_->write_global(y_, (row * side() + row % side()) * size,
                          {element, static_cast<std::size_t>(size)});
    }
  }

  void scatter_tiles() {
    for (std::int64_t tile = units_.begin; tile < units_.end(); ++tile) {
      core_->next_tile();
      const IndexRange rows{
          capped_product(tile, plan_->tiles.size * side()),
          (tile == plan_->tiles.chunk_count - 1 ? plan_->tiles.last : plan_->tiles.size) * side()};
      const sim::InTile in = core_->load(input_, x_, get_region(rows));
      const sim::Region matrices = get_region({rows.begin * side(), rows.count * side()});
      const sim::OutTile out = core_->stage(output_, y_, matrices);
      if (!core_->is_dry_run()) {
        kernels_->write_range({in.data, side(), plan_->sizes.element_bytes},
                              {0, rows.count * side()}, out.data, false);
      }
      core_->store(output_, y_, matrices);
    }
  }

  void scatter_blocks() {
    for (std::int64_t unit = units_.begin; unit < units_.end(); ++unit) {
      core_->next_tile();
      scatter_block(get_block(*plan_, unit));
    }
  }

 private:
  [[nodiscard]] std::int64_t side() const { return plan_->sizes.side; }

  [[nodiscard]] sim::Region get_region(IndexRange elements) const {
    const std::int64_t size = plan_->sizes.element_bytes;
    return {.offset_bytes = elements.begin * size, .row_bytes = elements.count * size};
  }

  /// Partitions the core's rows of `y` into chunks that fit a buffer.
  template <class Body>
  void for_each_chunk(const Body& body) {
    const std::int64_t first = capped_product(units_.begin, side());
    const Partition chunks =
        Partition::by_size(capped_product(units_.count, side()), plan_->get_chunk_elements());
    for (std::int64_t chunk = 0; chunk < chunks.chunk_count; ++chunk) {
      core_->next_tile();
      body(get_region({first + chunks[chunk].begin, chunks[chunk].count}));
    }
  }

  void scatter_block(const Block& block) {
    const std::int64_t width = block.columns.count;
    const std::int64_t first_row = capped_product(block.matrix, side()) + block.rows.begin;
    sim::Region target =
        get_region({capped_product(first_row, side()) + block.columns.begin, width});
    target.row_count = block.rows.count;
    target.pitch_bytes = plan_->sizes.row_bytes();
    const sim::OutTile out = core_->stage(output_, y_, target);
    const bool is_on_diagonal = block.rows.begin == block.columns.begin;
    const sim::InTile in =
        is_on_diagonal ? core_->load(input_, x_, get_region({first_row, width})) : sim::InTile{};
    if (core_->is_dry_run()) return core_->store(output_, y_, target);
    if (!is_on_diagonal) {
      simd::zero_bytes(out.data, (target.row_count - 1) * out.pitch_bytes + target.row_bytes,
                       false);
    } else {
      const Diagonals diagonal{in.data, width, plan_->sizes.element_bytes};
      const std::int64_t rows_per_call = out.pitch_bytes == target.row_bytes ? width : 1;
      for (std::int64_t row = 0; row < width; row += rows_per_call) {
        kernels_->write_range(diagonal, {row * width, rows_per_call * width}, out.from(row).data,
                              false);
      }
    }
    core_->store(output_, y_, target);
  }

  const Kernels* kernels_ = &get_kernels();
  const DiagPlan* plan_;
  Core* core_;
  sim::Global x_;
  sim::Global y_;
  IndexRange units_;
  sim::Buffer input_;
  sim::Buffer output_;
};

}  // namespace

void launch_tile_loops(const DiagPlan& plan, sim::Launch& launch, const TensorView& x,
                       const MutableTensorView& y) {
  const sim::Global input = launch.input("x", x);
  const sim::Global output = launch.output("y", y);
  run_phase(launch, plan.split.cores, [&](Core& core) {
    CoreTileLoop loop(plan, core, input, output);
    if (plan.strategy == Strategy::copy) return loop.copy();
    if (plan.strategy == Strategy::simt) return loop.zero_then_scatter();
    if (plan.strategy == Strategy::scatter_large) return loop.scatter_blocks();
    loop.scatter_tiles();
  });
}

void run_kernel(const Sizes& sizes, const Platform& platform, const TensorView& x,
                const MutableTensorView& y) {
  if (y.elements() == 0) return;
  const std::int64_t work_bytes = x.bytes() + y.bytes();
  const bool stream = simd::should_stream(work_bytes);
  const auto write_range = get_kernels().write_range;
  const auto write = [&](IndexRange elements) {
    write_range({x.data(), sizes.side, sizes.element_bytes}, elements,
                y.data() + elements.begin * sizes.element_bytes, stream);
    if (stream) simd::finish_streaming();
  };
  // A single task has all cores, which cover y under any plan.
  if (choose_thread_count(work_bytes) == 1) return write({0, y.elements()});
  const DiagPlan plan = make_plan(sizes, platform);
  for_each_task(plan.split.cores, work_bytes,
                [&](IndexRange cores) { for_each_output_range(plan, cores, write); });
}

}  // namespace npuref::ops::matrix_diag
