#include "ops/dynamic_scatter/tile_loop.hpp"

#include "core/tasks.hpp"
#include "ops/dynamic_scatter/inputs.hpp"
#include "ops/dynamic_scatter/kernel.hpp"
#include "ops/voxel/tile_loop.hpp"
#include "simd/convert.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::ops::dynamic_scatter {
namespace {

using voxel::get_elements;
using voxel::get_row_region;

struct Globals {
  sim::Global feats;
  sim::Global offsets;
  sim::Global order;
  std::span<const std::int32_t> known_order;
  sim::Global voxel_feats;
  sim::Global mask;
};

void run_core_tile_loop(const VoxelPlan& plan, const Globals& globals, voxel::Core& core) {
  const Buffers buffers(plan);
  const voxel::GroupReader groups{core, plan.sizes, globals.offsets, globals.order,
                                  globals.known_order};
  const sim::Buffer point_buffer = core.allocate(buffers.point);
  const sim::Buffer accumulator_buffer = core.allocate(buffers.accumulator);
  const sim::Buffer argmax_buffer = core.allocate(buffers.argmax);
  const sim::Buffer mask_buffer = core.allocate(buffers.mask);

  const std::int64_t padded = Accumulator::padded(plan.sizes.channels);
  Accumulator accumulator{.channels = plan.sizes.channels,
                          .values = core.write<float>(accumulator_buffer, padded).data()};
  if (plan.reduce == Reduce::max) {
    accumulator.argmax = core.write<std::int32_t>(argmax_buffer, padded).data();
  }
  const Kernels& kernel = get_kernels();
  const std::int64_t row_bytes = plan.sizes.row_bytes();
  const IndexRange voxels = plan.cores[core.index()];
  for (std::int64_t voxel = voxels.begin; voxel < voxels.end(); ++voxel) {
    core.next_tile();
    const IndexRange positions = groups.get_positions(voxel);
    accumulator.points = positions.count;
    groups.for_each_point(positions, [&](std::int64_t rank, std::int64_t point) {
      groups.prefetch_after(positions.begin + rank, globals.feats, row_bytes);
      const sim::InTile row =
          core.load(point_buffer, globals.feats, get_row_region(point, row_bytes));
      kernel.fold(plan.reduce, accumulator, rank, get_elements<float>(row));
    });
    core.store(accumulator_buffer, globals.voxel_feats, get_row_region(voxel, row_bytes));
    if (plan.reduce != Reduce::max) continue;
    groups.for_each_point(positions, [&](std::int64_t rank, std::int64_t point) {
      const sim::Region row = get_row_region(point, plan.sizes.mask_row_bytes());
      groups.prefetch_after(positions.begin + rank, globals.mask, row.row_bytes);
      kernel.mark(accumulator, rank,
                  get_elements<std::uint8_t>(core.stage(mask_buffer, globals.mask, row)));
      core.store(mask_buffer, globals.mask, row);
    });
  }
}

/// Reduces 16-bit features in f32, a row at a time, and rounds each result once.
void reduce_widened(const VoxelPlan& plan, const voxel::Groups& groups, const TensorView& feats,
                    const Outputs& outputs, IndexRange voxels) {
  constexpr std::int64_t kPrefetchDistance = 12;
  const voxel::Sizes& sizes = plan.sizes;
  const std::int64_t row_bytes = sizes.row_bytes();
  const std::int64_t padded = Accumulator::padded(sizes.channels);
  const Scratch memory(3 * padded * voxel::kFloatBytes);
  auto* const row = memory.data<float>();
  Accumulator accumulator{.channels = sizes.channels,
                          .values = row + padded,
                          .argmax = memory.data<std::int32_t>() + 2 * padded};
  const Kernels& kernels = get_kernels();
  auto* const mask = outputs[kMask].values<std::uint8_t>().data();
  for (std::int64_t voxel = voxels.begin; voxel < voxels.end(); ++voxel) {
    const auto [first, count] = groups.get_positions(voxel);
    accumulator.points = count;
    for (std::int64_t rank = 0; rank < count; ++rank) {
      const std::int64_t later = std::min(first + rank + kPrefetchDistance, sizes.points - 1);
      __builtin_prefetch(feats.data() + groups.order[later] * row_bytes);
      simd::widen(sizes.dtype, feats.data() + groups.order[first + rank] * row_bytes, row,
                  sizes.channels);
      kernels.fold(plan.reduce, accumulator, rank, row);
    }
    simd::narrow(accumulator.values, sizes.dtype, outputs[kVoxelFeats].data() + voxel * row_bytes,
                 sizes.channels);
    for (std::int64_t rank = 0; plan.reduce == Reduce::max && rank < count; ++rank) {
      kernels.mark(accumulator, rank, mask + groups.order[first + rank] * sizes.mask_row_bytes());
    }
  }
}

}  // namespace

void launch_tile_loops(const VoxelPlan& plan, sim::Launch& launch, const TensorView& feats,
                       const Outputs& outputs) {
  const Globals globals{
      .feats = launch.input("feats", feats),
      .offsets = launch.input(voxel::kOffsetsName, outputs[kOffsets]),
      .order = launch.input(voxel::kOrderName, outputs[kOrder]),
      .known_order = outputs[kOrder].values<std::int32_t>(),
      .voxel_feats = launch.output("voxel_feats", outputs[kVoxelFeats]),
      .mask = launch.output(voxel::kMaskName, outputs[kMask], sim::Initially::zeroed)};
  if (plan.sizes.channels == 0) return;
  run_phase(launch, plan.cores.chunk_count,
            [&](voxel::Core& core) { run_core_tile_loop(plan, globals, core); });
}

void run_kernel(const VoxelPlan& plan, const voxel::Groups& groups, const TensorView& feats,
                const Outputs& outputs) {
  const voxel::Sizes& sizes = plan.sizes;
  if (sizes.channels == 0) return;
  const Tensor& mask = outputs[kMask];
  // What no point wins is zero, so that the bits which mean nothing are the same on every run.
  for_each_task(mask.bytes(), mask.bytes(), [&](IndexRange bytes) {
    simd::zero_bytes(mask.data() + bytes.begin, bytes.count, false);
  });
  if (sizes.voxels == 0) return;
  const auto reduce_voxels = get_kernels().reduce_voxels;
  // A row costs at least the cache line that it is gathered from. Cores have equal numbers of
  // voxels but not of points, so short runs of them balance the threads.
  const std::int64_t work_bytes = sizes.points * (sizes.row_bytes() + kCacheLineBytes);
  const Partition tasks =
      partition_into_tasks(sizes.voxels, work_bytes, plan.cores.size, /*tasks_per_thread=*/12);
  const Cloud cloud{.sizes = sizes,
                    .reduce = plan.reduce,
                    .groups = groups,
                    .point_rows = reinterpret_cast<const float*>(feats.data()),
                    .voxel_rows = reinterpret_cast<float*>(outputs[kVoxelFeats].data()),
                    .mask = mask.values<std::uint8_t>().data()};
  parallel_for(tasks.chunk_count, work_bytes, [&](std::int64_t task) {
    if (sizes.dtype == DType::f32) return reduce_voxels(cloud, tasks[task]);
    reduce_widened(plan, groups, feats, outputs, tasks[task]);
  });
}

}  // namespace npuref::ops::dynamic_scatter
