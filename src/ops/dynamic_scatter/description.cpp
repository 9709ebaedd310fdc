#include <npuref/ops/dynamic_scatter.hpp>

#include <algorithm>
#include <array>

#include "operator/typed.hpp"
#include "ops/builtin_operators.hpp"
#include "ops/dynamic_scatter/inputs.hpp"
#include "ops/dynamic_scatter/plan.hpp"
#include "ops/dynamic_scatter/tile_loop.hpp"
#include "ops/dynamic_scatter/vendor_limits.hpp"
#include "ops/voxel/cloud.hpp"
#include "ops/voxel/edge_cases.hpp"

namespace npuref {
namespace ops::dynamic_scatter {
namespace {

constexpr std::array<std::string_view, 3> kOutOfGridNames = {"error", "drop", "keep"};

constexpr std::size_t kVoxelsDimension = 0;

Signature make_signature() {
  return {
      .name = "dynamic_scatter",
      .summary = "Groups points into voxels and reduces each voxel's features",
      .inputs = {{.name = "feats",
                  .summary = "f32, f16 or bf16 [N, C]: the points' features",
                  .shape = "[N, C]"},
                 {.name = "coors",
                  .summary = "i32 [N, 3] or [N, 4]: cells as ([batch,] x, y, z); a negative value "
                             "drops the point",
                  .shape = "[N, coordinate_count]",
                  .dtypes = {DType::i32}}},
      .outputs = {{.name = "voxel_feats",
                   .summary = "[V, C] of feats' dtype: the voxels' features",
                   .shape = "[voxels, C]"},
                  {.name = "voxel_coors",
                   .summary = "i32 [V, 3] or [V, 4]: the voxels' cells, ascending",
                   .shape = "[voxels, coordinate_count]",
                   .dtypes = {DType::i32}},
                  voxel::make_offsets_info(),
                  voxel::make_order_info(),
                  voxel::make_mask_info(/*optional=*/false)},
      .attributes = {voxel::make_reduce_info(),
                     voxel::make_voxels_info(
                         "V; without inputs, a quarter of the points by default"),
                     {.name = "out_of_grid",
                      .kind = AttributeKind::choice,
                      .default_value = std::string(kOutOfGridNames[0]),
                      .summary = "for a point past 2048 x 2048 x 256: reject it, drop it as the "
                                 "vendor does, or keep it as mmcv does",
                      .choices = {kOutOfGridNames.begin(), kOutOfGridNames.end()}},
                     {.name = "coordinate_count",
                      .kind = AttributeKind::integer,
                      .default_value = voxel::kAxes,
                      .summary = "the columns of coors: 3, or 4 with a batch index",
                      .describes_problem = true}},
      .dtypes = {voxel::kFeatureDTypes.begin(), voxel::kFeatureDTypes.end()},
      .families = {SocFamily::ascend910b},
      .dimensions = {{.name = "voxels", .derive = count_voxels, .partitions = "N"},
                     voxel::make_mask_dimension(),
                     {.name = "coordinate_count", .min = voxel::kAxes, .max = voxel::kAxes + 1}}};
}

voxel::Sizes get_sizes(const BoundCall& call) {
  return {.points = call.input(kFeats).shape()[0],
          .channels = call.input(kFeats).shape()[1],
          .voxels = call.get_size(kVoxelsDimension),
          .dtype = call.input(kFeats).dtype(),
          .coordinate_count = call.input(kCoors).shape()[1]};
}

VoxelPlan make_plan(const BoundCall& call) {
  return VoxelPlan::of(get_sizes(call), voxel::get_reduce(call.call()), call.call().platform());
}

void run_cpu_kernel(const BoundCall& call, const Outputs& outputs) {
  run_kernel(VoxelPlan::of(get_sizes(call), voxel::get_reduce(call.call()), call.call().platform()),
             write_groups_and_free_sort(call, outputs), call.input(kFeats), outputs);
}

void simulate_kernel(const BoundCall& call, Simulation& simulation, const Outputs& outputs) {
  voxel::require_device_support(get_sizes(call));
  const voxel::Groups groups = write_groups_and_free_sort(call, outputs);
  const VoxelPlan decoded = decode_tiling(make_plan(call), simulation);
  if (sim::Launch* const launch = simulation.start_launch(decoded.block_dim())) {
    warn_of_vendor_kernels(call.call(), groups, simulation);
    launch_tile_loops(decoded, *launch, call.input(kFeats), outputs);
  }
}

Locator make_element_locator(const BoundCall& call, const Tiling* tiling) {
  const OwnedGroups owned(call.call());
  const VoxelPlan located =
      tiling == nullptr ? make_plan(call)
                        : decode_executable_plan(*tiling, [&](TilingDataValidator& validator) {
                            return decode_tiling(make_plan(call), validator);
                          });
  const auto mask_locator =
      std::make_shared<voxel::PointLocator>(located, owned.groups, owned.sizes.mask_row_bytes());
  return [located, mask_locator](std::size_t output, std::int64_t index) {
    if (output == kMask) return (*mask_locator)(index);
    if (output != kVoxelFeats) return ElementLocation{.burst_begin = index, .burst_end = index + 1};
    return voxel::locate_in_voxel_rows(located, located.sizes.channels, index);
  };
}

void generate_inputs(const BoundCall& call, InputBuilder& builder) {
  if (voxel::replaces_cloud(builder, kCoors)) return;
  const voxel::Sizes sizes = get_sizes(call);
  const Tensor cloud = voxel::draw_cloud(sizes, builder, kCoors);
  if (sizes.coordinate_count == voxel::kAxes) return void(builder.call().set_input(kCoors, cloud));
  // The low bits of x become the batch index, which preserves the voxels and the dropped points.
  const std::int32_t* cell = cloud.values<std::int32_t>().data();
  std::int32_t* row = builder.allocate(kCoors).values<std::int32_t>().data();
  for (std::int64_t point = 0; point < sizes.points; ++point, cell += voxel::kAxes) {
    row = std::ranges::copy(std::array{cell[0] & 3, cell[0] >> 2, cell[1], cell[2]}, row).out;
  }
}

OperatorParts make_parts() {
  return {.cpu_kernel = run_cpu_kernel,
          .planner =
              [](const BoundCall& call) {
                voxel::require_device_support(get_sizes(call));
                return explain(make_plan(call), call.call().platform());
              },
          .device_kernel = make_device_kernel(simulate_kernel),
          .locator = make_element_locator,
          .input_generator = generate_inputs,
          .edge_cases = voxel::list_forward_edge_cases,
          .tiling_layouts = get_only_layout<DynamicScatterRecord>,
          .streamed_reference =
              [](const BoundCall& call) {
                call.state.reset();  // The reference usually finds the groups in the outputs.
                return make_reference(call.call());
              }};
}

}  // namespace
}  // namespace ops::dynamic_scatter

const Operator& ops::get_dynamic_scatter() {
  static const Operator& op =
      make_builtin_operator(dynamic_scatter::make_signature(), dynamic_scatter::make_parts());
  return op;
}

DynamicScatterArgs::operator Call() const {
  using namespace ops::dynamic_scatter;
  Call call = call_with(ops::get_dynamic_scatter(), feats, coors);
  call.set_attribute(ops::voxel::kReduce, std::string(to_string(reduce)))
      .set_attribute(kOutOfGrid,
                     std::string(kOutOfGridNames.at(static_cast<std::size_t>(out_of_grid))))
      .set_platform(platform);
  return call;
}

DynamicScatterResult dynamic_scatter(const DynamicScatterArgs& args) {
  using namespace ops::dynamic_scatter;
  const Outputs results = run(args);
  return {results[kVoxelFeats], results[kVoxelCoors], results[kOffsets], results[kOrder],
          results[kMask]};
}

void dynamic_scatter(const DynamicScatterArgs& args, const DynamicScatterOutputs& outputs) {
  run_into(args, outputs.voxel_feats, outputs.voxel_coors, outputs.prefix_sum_point_per_voxel,
           outputs.argsort_coor, outputs.compare_mask);
}

}  // namespace npuref
