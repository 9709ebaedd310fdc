#include <npuref/ops/dynamic_scatter_grad.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "operator/typed.hpp"
#include "ops/builtin_operators.hpp"
#include "ops/dynamic_scatter_grad/inputs.hpp"
#include "ops/dynamic_scatter_grad/plan.hpp"
#include "ops/dynamic_scatter_grad/tile_loop.hpp"
#include "ops/voxel/cloud.hpp"
#include "ops/voxel/edge_cases.hpp"
#include "ops/voxel/grouping.hpp"
#include "ops/voxel/tile_loop.hpp"
#include "simd/random.hpp"

namespace npuref {
namespace ops::dynamic_scatter_grad {
namespace {

Signature make_signature() {
  return {
      .name = "dynamic_scatter_grad",
      .summary = "Propagates each voxel's gradient to its points",
      .inputs = {{.name = "grad_voxel_feats",
                  .summary = "f32, f16 or bf16 [V, C]: the voxels' gradient",
                  .shape = "[voxels, C]"},
                 voxel::make_offsets_info(),
                 voxel::make_order_info(),
                 voxel::make_mask_info(/*optional=*/true)},
      .outputs = {{.name = "grad_feats",
                   .summary = "[N, C] of the same dtype, the primary shape: the points' gradient",
                   .shape = "[N, C]"}},
      .attributes = {voxel::make_reduce_info(),
                     voxel::make_voxels_info("V; required without inputs")},
      .dtypes = {voxel::kFeatureDTypes.begin(), voxel::kFeatureDTypes.end()},
      .families = {SocFamily::ascend910b},
      .forward = "dynamic_scatter",
      .dimensions = {{.name = "voxels", .partitions = "N"}, voxel::make_mask_dimension()},
      .primary = "grad_feats"};
}

VoxelPlan make_plan(const Call& call) {
  return VoxelPlan::of(get_sizes(call), voxel::get_reduce(call), call.platform());
}

void warn_of_vendor_kernel(const VoxelPlan& plan, const Call& call, Simulation& simulation) {
  voxel::warn_of_full_voxels(get_groups(call), voxel::kIndexCapacity, voxel::kOrderName,
                             "index buffer", simulation);
  // The last 8 KiB of the physical UB, of which the platform's figure leaves out 256 bytes.
  const std::int64_t select_scratch_start = call.platform().ub_bytes + 256 - 8192;
  const std::int64_t used_bytes = count_ub_bytes(Buffers(plan).all());
  if (plan.reduce == Reduce::max && used_bytes > select_scratch_start) {
    simulation.report_vendor_hazard(
        voxel::kMaskName,
        fmt::format("the buffers take {} bytes, but the vendor's select instruction uses the "
                    "Unified Buffer from byte {} on as scratch",
                    used_bytes, select_scratch_start));
  }
}

/// Gives each channel of each voxel one winner, as a forward pass does.
void draw_argmax(const voxel::Sizes& sizes, const voxel::Groups& groups,
                 const InputBuilder& builder, std::uint8_t* mask) {
  parallel_for(sizes.voxels, 16 * sizes.voxels * sizes.row_bytes(), [&](std::int64_t voxel) {
    const auto points = groups.get_points(voxel);
    std::uint64_t random = builder.bits(kMask, voxel) | 1U;
    for (std::int64_t channel = 0; channel < sizes.channels; ++channel) {
      random *= 0xD1342543DE82EF95;  // A multiplicative generator, whose high bits are good.
      const std::int64_t winner = points[below(points.size(), random)];
      voxel::set_bit(mask + winner * sizes.mask_row_bytes(), channel);
    }
  });
}

void generate_inputs(const BoundCall& /*described*/, InputBuilder& builder) {
  const voxel::Sizes sizes = get_sizes(builder.call());
  const Tensor coors = voxel::draw_cloud(sizes, builder, kOrder);
  const voxel::Groups groups =
      voxel::Grouping(coors, OutOfGrid::error)
          .write(builder.allocate(kOffsets).values<std::int32_t>().data(),
                 builder.allocate(kOrder).values<std::int32_t>().data(), nullptr);
  if (builder.call().input(kMask).present()) {
    const auto mask = builder.allocate(kMask).values<std::uint8_t>();
    std::ranges::fill(mask, 0);
    if (voxel::get_reduce(builder.call()) == Reduce::max) {
      draw_argmax(sizes, groups, builder, mask.data());
    }
  }
  for (const std::size_t input : {kGradVoxelFeats, kOffsets, kOrder, kMask}) {
    if (input == kOrder ? voxel::replaces_cloud(builder, input)
                        : input == kGradVoxelFeats || builder.has_distribution_override(input)) {
      builder.draw(input);
    }
  }
}

void require_mask_for_max(const BoundCall& bound) {
  const Call& call = bound.call();
  if (!call.input(kMask).present() && voxel::get_reduce(call) == Reduce::max) {
    fail<TypeError>(
        "input {} is required when reduce is max; supply the forward pass's, or set "
        "reduce to sum or mean",
        voxel::kMaskName);
  }
}

void simulate_kernel(const BoundCall& bound, Simulation& simulation, const Outputs& outputs) {
  const Call& call = bound.call();
  voxel::require_device_support(get_sizes(call));
  static_cast<void>(Inputs(call));  // Validates the offsets and the order.
  const VoxelPlan decoded = decode_tiling(make_plan(call), call.platform(), simulation);
  if (sim::Launch* const launch = simulation.start_launch(decoded.block_dim())) {
    warn_of_vendor_kernel(decoded, call, simulation);
    launch_tile_loops(decoded, *launch, call, outputs[kGradFeats]);
  }
}

Locator make_element_locator(const BoundCall& bound, const Tiling* tiling) {
  const Call& call = bound.call();
  const VoxelPlan located =
      tiling == nullptr ? make_plan(call)
                        : decode_executable_plan(*tiling, [&](TilingDataValidator& validator) {
                            return decode_tiling(make_plan(call), call.platform(), validator);
                          });
  return [locator = std::make_shared<voxel::PointLocator>(located, get_groups(call),
                                                          located.sizes.channels)](
             std::size_t /*output*/, std::int64_t index) { return (*locator)(index); };
}

OperatorParts make_parts() {
  return {.bind = require_mask_for_max,
          .cpu_kernel =
              [](const BoundCall& call, const Outputs& outputs) {
                run_kernel(Inputs(call.call()), outputs[kGradFeats]);
              },
          .planner =
              [](const BoundCall& call) {
                voxel::require_device_support(get_sizes(call.call()));
                return explain(make_plan(call.call()), call.call().platform());
              },
          .device_kernel = make_device_kernel(simulate_kernel),
          .locator = make_element_locator,
          .input_generator = generate_inputs,
          .edge_cases = voxel::list_backward_edge_cases,
          .tiling_layouts = get_only_layout<DynamicScatterGradRecord>,
          .streamed_reference = [](const BoundCall& call) { return make_reference(call.call()); }};
}

}  // namespace
}  // namespace ops::dynamic_scatter_grad

const Operator& ops::get_dynamic_scatter_grad() {
  static const Operator& op = make_builtin_operator(dynamic_scatter_grad::make_signature(),
                                                    dynamic_scatter_grad::make_parts());
  return op;
}

DynamicScatterGradArgs::operator Call() const {
  Call call = call_with(ops::get_dynamic_scatter_grad(), grad_voxel_feats,
                        prefix_sum_point_per_voxel, argsort_coor, compare_mask);
  call.set_attribute(ops::voxel::kReduce, std::string(to_string(reduce))).set_platform(platform);
  return call;
}

Tensor dynamic_scatter_grad(const DynamicScatterGradArgs& args) {
  return run(args)[ops::dynamic_scatter_grad::kGradFeats];
}

void dynamic_scatter_grad(const DynamicScatterGradArgs& args,
                          const DynamicScatterGradOutputs& outputs) {
  run_into(args, outputs.grad_feats);
}

}  // namespace npuref
