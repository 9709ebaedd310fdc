#include "ops/dynamic_scatter_grad/tile_loop.hpp"

#include "core/tasks.hpp"
#include "ops/voxel/tile_loop.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::ops::dynamic_scatter_grad {
namespace {

using voxel::get_elements;
using voxel::get_row_region;

struct Globals {
  sim::Global gradient;
  sim::Global offsets;
  sim::Global order;
  std::span<const std::int32_t> known_order;
  sim::Global mask;
  sim::Global output;
};

void run_core_tile_loop(const VoxelPlan& plan, const Globals& globals, voxel::Core& core) {
  const Buffers buffers(plan);
  const sim::Buffer gradient_buffer = core.allocate(buffers.gradient);
  const voxel::GroupReader groups{core, plan.sizes, globals.offsets, globals.order,
                                  globals.known_order};
  const sim::Buffer mask_buffer = core.allocate(buffers.mask);
  core.allocate(buffers.constants);
  const sim::Buffer result_buffer =
      plan.reduce == Reduce::sum ? gradient_buffer : core.allocate(buffers.result);

  const Kernels& kernel = get_kernels();
  const std::int64_t row_bytes = plan.sizes.row_bytes();
  const IndexRange voxels = plan.cores[core.index()];
  for (std::int64_t voxel = voxels.begin; voxel < voxels.end(); ++voxel) {
    core.next_tile();
    const sim::InTile row =
        core.load(gradient_buffer, globals.gradient, get_row_region(voxel, row_bytes));
    const IndexRange positions = groups.get_positions(voxel);
    // To the kernel, a tile is the first point of a cloud that has this voxel only.
    constexpr std::int32_t kFirst = 0;
    Gradient tile{
        .sizes = {.points = positions.count, .channels = plan.sizes.channels, .voxels = 1},
        .reduce = plan.reduce,
        .voxel_rows = row.data,
        .offsets = &kFirst,
        .voxel_of_point = &kFirst};
    groups.for_each_point(positions, [&](std::int64_t rank, std::int64_t point) {
      const sim::Region target = get_row_region(point, row_bytes);
      groups.prefetch_after(positions.begin + rank, globals.output, row_bytes);
      if (plan.reduce == Reduce::max) {
        groups.prefetch_after(positions.begin + rank, globals.mask, plan.sizes.mask_row_bytes());
        tile.mask = get_elements<std::uint8_t>(core.load(
            mask_buffer, globals.mask, get_row_region(point, plan.sizes.mask_row_bytes())));
      }
      if (plan.reduce == Reduce::max || (plan.reduce == Reduce::mean && rank == 0)) {
        kernel.gather_rows(tile, {0, 1},
                           get_elements<float>(core.stage(result_buffer, globals.output, target)),
                           false);
      }
      core.store(result_buffer, globals.output, target);
    });
  }
}

}  // namespace

void launch_tile_loops(const VoxelPlan& plan, sim::Launch& launch, const Call& call,
                       const MutableTensorView& grad_feats) {
  const auto input = [&](std::size_t index) {
    return launch.input(call.op().inputs[index].name, call.input(index));
  };
  const Globals globals{.gradient = input(kGradVoxelFeats),
                        .offsets = input(kOffsets),
                        .order = input(kOrder),
                        .known_order = call.input(kOrder).values<std::int32_t>(),
                        .mask = plan.reduce == Reduce::max ? input(kMask) : sim::Global{},
                        .output = launch.output("grad_feats", grad_feats, sim::Initially::zeroed)};
  if (plan.sizes.channels == 0) return;
  run_phase(launch, plan.cores.chunk_count,
            [&](voxel::Core& core) { run_core_tile_loop(plan, globals, core); });
}

void run_kernel(const Inputs& inputs, const MutableTensorView& grad_feats) {
  const voxel::Sizes& sizes = inputs.sizes;
  const bool stream = simd::should_stream((sizes.points + sizes.voxels) * sizes.row_bytes());
  inputs.for_each_block([&](IndexRange block, const Gradient& gradient) {
    std::byte* const rows = grad_feats.data() + block.begin * sizes.row_bytes();
    const auto write = [&](IndexRange points) {
      gather_rows(gradient, points, rows + points.begin * sizes.row_bytes(), stream);
      if (stream) simd::finish_streaming();
    };
    // A row costs at least the cache line that it is gathered from.
    const std::int64_t work_bytes = block.count * (sizes.row_bytes() + kCacheLineBytes);
    for_each_task(block.count, work_bytes, write, kCacheLineBytes / voxel::kFloatBytes);
  });
}

}  // namespace npuref::ops::dynamic_scatter_grad
