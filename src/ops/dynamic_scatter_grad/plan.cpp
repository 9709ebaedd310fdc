#include "ops/dynamic_scatter_grad/plan.hpp"

#include "core/fail.hpp"

namespace npuref::ops::dynamic_scatter_grad {
namespace {

/// Set if the vendor's planner cannot cope with the problem's sizes: the reason.
std::optional<std::string> find_planner_hazard(const VoxelPlan& plan, const Platform& platform) {
  const auto [points, channels, voxels, dtype, coordinate_count] = plan.sizes;
  if (voxels == 0) return "there are no voxels, so the vendor's planner divides by zero";
  if (channels == 0) return "there are no channels; the vendor's planner ignores its failed check";
  if (voxels + std::max(platform.cores, plan.cores.size) > kTwoTo32) {
    return fmt::format(
        "distributing {} voxels over {} cores overflows the planner's 32-bit arithmetic", voxels,
        platform.cores);
  }
  const auto wraps = [](std::string_view field, std::int64_t elements) {
    return fmt::format("{} should be {}, which does not fit its 32 bits", field, elements);
  };
  if (points * channels >= kTwoTo32) return wraps("pointGradNum", points * channels);
  if (plan.cores.size * channels >= kTwoTo32) {
    return wraps("eleNumPerCore", plan.cores.size * channels);
  }
  return std::nullopt;
}

}  // namespace

Buffers::Buffers(const VoxelPlan& plan) {
  const std::int64_t row_bytes = align_to_block(plan.sizes.row_bytes());
  gradient = {"voxel gradient row", row_bytes};
  if (plan.reduce == Reduce::max) mask = {"mask row", align_to_block(plan.sizes.mask_row_bytes())};
  if (plan.reduce != Reduce::sum) {
    constants = {"constant row", row_bytes};
    result = {"result row", row_bytes};
  }
}

Plan explain(const VoxelPlan& plan, const Platform& platform) {
  return voxel::explain(plan,
                        {.tiling = encode_tiling(plan, platform),
                         .strategy = {},
                         .hazard = find_planner_hazard(plan, platform)},
                        Buffers(plan).all(), platform);
}

}  // namespace npuref::ops::dynamic_scatter_grad
