// The backward launch as a device runs it: clear, accumulate with atomic adds and, if
// deterministic, merge the cores' slots.

#include <algorithm>
#include <array>

#include "core/memory.hpp"
#include "ops/norm/backward_tile_loop.hpp"
#include "ops/norm/launch.hpp"

namespace npuref::norm {
namespace {

using Core = sim::TileCore;

/// Where one of dgamma and dbeta accumulates: the output, or a core's slot in the workspace.
struct Accumulator {
  sim::Global global;
  std::int64_t offset_bytes = 0;

  [[nodiscard]] sim::Region get_region(IndexRange columns) const {
    return {offset_bytes + 4 * columns.begin, 4 * columns.count};
  }
};
using Accumulators = std::array<Accumulator, 2>;

struct Workspace {
  sim::Global global;
  std::int64_t slot_bytes = 0;

  [[nodiscard]] Accumulators get_slots(std::int64_t core) const {
    return {{{global, 2 * core * slot_bytes}, {global, (2 * core + 1) * slot_bytes}}};
  }
};

/// Adds each tile's sums to the accumulators atomically.
class AtomicSums {
 public:
  AtomicSums(const BackwardContext& context, Core& core, const BackwardTileLoop& loop,
             const Accumulators& targets)
      : core_(core),
        buffers_{loop.get_buffer(backward_buffer::dgamma), loop.get_buffer(backward_buffer::dbeta)},
        targets_(targets),
        pitch_(work_pitch(context.plan.widest_chunk())),
        sums_(8 * pitch_) {}

  [[nodiscard]] ColumnSums open(const TileSums& /*tile*/) const {
    return {sums_.data<float>(), sums_.data<float>() + pitch_, true};
  }

  void close(const TileSums& tile) {
    const std::byte* sums = sums_.data();
    for (std::size_t index = 0; index < targets_.size(); ++index, sums += 4 * pitch_) {
      const sim::Global global = targets_[index].global;
      const sim::Region region = targets_[index].get_region(tile.columns);
      const sim::OutTile staged = core_.stage(buffers_[index], global, region);
      if (!core_.is_dry_run()) std::copy_n(sums, region.row_bytes, staged.data);
      core_.add(buffers_[index], global, region);
    }
  }

 private:
  Core& core_;
  std::array<sim::Buffer, 2> buffers_;
  Accumulators targets_;
  std::int64_t pitch_;
  Scratch sums_;
};

void clear_sums(const BackwardContext& context, Core& core, const Accumulators& targets) {
  const RowPlan& plan = context.plan;
  const sim::Buffer zeros =
      core.allocate(buffers(context.problem, plan, core.index())[backward_buffer::dgamma]);
  for (const Accumulator& target : targets) {
    for (std::int64_t chunk = 0; chunk < plan.chunks.chunk_count; ++chunk) {
      const sim::Region region = target.get_region(plan.chunks[chunk]);
      const sim::OutTile staged = core.stage(zeros, target.global, region);
      if (!core.is_dry_run()) std::fill_n(staged.data, region.row_bytes, std::byte{0});
      core.store(zeros, target.global, region);
    }
  }
}

/// Strips of columns go to the launched cores in turn; each adds all slots in core order.
void merge_slots(const BackwardContext& context, Core& core, const Workspace& workspace,
                 const Accumulators& outputs) {
  const auto [input, output] = allocate_all(core, kMergeBuffers);
  const Partition strips = Partition::by_size(context.problem.shape.columns, kMergeColumns);
  const Partition groups = Partition::by_size(context.plan.cores.chunk_count, kMergeCores);
  for (std::int64_t strip = core.index(); strip < strips.chunk_count; strip += core.block_dim()) {
    const IndexRange columns = strips[strip];
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const sim::Region target = outputs[index].get_region(columns);
      auto* total =
          reinterpret_cast<float*>(core.stage(output, outputs[index].global, target).data);
      for (std::int64_t group = 0; group < groups.chunk_count; ++group) {
        sim::Region slots = workspace.get_slots(groups[group].begin)[index].get_region(columns);
        slots.row_count = groups[group].count;
        slots.pitch_bytes = 2 * workspace.slot_bytes;
        const sim::InTile terms = core.load(input, workspace.global, slots);
        if (core.is_dry_run()) continue;
        context.kernels.add(terms, {slots.row_count, columns.count}, total, group == 0);
      }
      core.store(output, outputs[index].global, target);
    }
  }
}

}  // namespace

void launch_simulated(const BackwardProblem& problem, const RowPlan& plan, const Outputs& outputs,
                      sim::Launch& launch) {
  const BackwardContext context(problem, plan, {launch, *problem.call, outputs}, false);
  const Accumulators results = {{{context.dgamma.global}, {context.dbeta.global}}};
  const std::int64_t cores = plan.cores.chunk_count;

  Tensor slots;
  Workspace workspace{.slot_bytes = tile_bytes(1, problem.shape.columns, 4)};
  if (plan.deterministic) {
    const TensorSpec spec{DType::f32, {cores, 2, workspace.slot_bytes / 4}};
    workspace.global = launch.is_dry_run() ? launch.workspace("workspace", spec)
                                           : launch.workspace("workspace", slots = Tensor(spec));
  }
  const auto get_accumulators = [&](const Core& core) {
    return plan.deterministic ? workspace.get_slots(core.index()) : results;
  };

  run_phase(launch, plan.deterministic ? cores : 1,
            [&](Core& core) { clear_sums(context, core, get_accumulators(core)); });
  run_phase(launch, cores, [&](Core& core) {
    BackwardTileLoop loop(context, core);
    AtomicSums sums(context, core, loop, get_accumulators(core));
    loop.run(core.index(), sums);
  });
  if (plan.deterministic) {
    run_phase(launch, limits::kCores,
              [&](Core& core) { merge_slots(context, core, workspace, results); });
  }
}

}  // namespace npuref::norm
