#include "ops/dynamic_scatter/vendor_limits.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/tasks.hpp"
#include "ops/dynamic_scatter/inputs.hpp"
#include "ops/voxel/tile_loop.hpp"

namespace npuref::ops::dynamic_scatter {
namespace {

void warn_of_grouping(const Call& call, const voxel::Groups& groups, Simulation& simulation) {
  const std::int32_t* const coors = call.input(kCoors).values<std::int32_t>().data();
  const auto cell_of = [&](std::int64_t point) { return coors + voxel::kAxes * point; };
  const auto is_past_grid = [](const std::int32_t* cell) {
    return !std::ranges::equal(std::span(cell, voxel::kAxes), voxel::kGrid, std::less());
  };
  const auto kept = groups.order.subspan(groups.get_start(0));
  // Any other policy has rejected or dropped such points already.
  const bool keeps_all = get_policy(call) == OutOfGrid::keep;
  const auto past_grid = keeps_all ? std::ranges::count_if(kept, is_past_grid, cell_of) : 0;
  if (past_grid > 0) {
    simulation.report_vendor_hazard("coors",
                                    fmt::format("the vendor's grouping drops the {} points that "
                                                "lie past its grid of 2048 x 2048 x 256 cells",
                                                past_grid));
  }
  if (kept.size() == groups.order.size()) return;
  constexpr std::array<std::int32_t, voxel::kAxes> kLastSafeFirstCell = {2016, 0, 0};
  if (kept.empty()) {
    simulation.report_vendor_hazard(
        "coors",
        "every point is dropped, for which the vendor's grouping reports one "
        "empty voxel rather than none");
  } else if (std::ranges::lexicographical_compare(kLastSafeFirstCell,
                                                  std::span(cell_of(kept.front()), voxel::kAxes))) {
    simulation.report_vendor_hazard(
        "coors",
        "a point is dropped and every voxel lies after (2016, 0, 0), so the "
        "vendor's grouping loses the first voxel");
  }
}

void warn_of_low_maxima(const TensorView& feats, const voxel::Groups& groups,
                        Simulation& simulation) {
  constexpr float kVendorStart = -3.4e38F;
  const auto values = feats.values<float>();
  const auto is_low = [](float value) { return value < kVendorStart; };
  if (!any_of(std::ssize(values), [=](std::int64_t at) { return is_low(values[at]); })) return;
  const std::int64_t channels = feats.shape()[1];
  for (std::int64_t index = 0; index < std::ssize(groups.offsets) * channels; ++index) {
    const auto feature = [&](std::int64_t point) {
      return values[point * channels + index % channels];
    };
    if (std::ranges::all_of(groups.get_points(index / channels), is_low, feature)) {
      return simulation.report_vendor_hazard(
          "feats", fmt::format("channel {} of voxel {} is below -3.4e38 throughout, where the "
                               "vendor's maximum starts; it gives that value and no winner",
                               index % channels, index / channels));
    }
  }
}

/// The rows of one voxel that the vendor's max kernel can hold. Its buffer sizes are not specified,
/// so this is a fit to the two known limits: 686 rows of 64 channels, and 20 of 2048.
std::int64_t estimate_max_row_capacity(std::int64_t channels, const Platform& platform) {
  constexpr std::int64_t kOtherBytes = 20480;
  const std::int64_t row_bytes = align_to_block(channels * voxel::kFloatBytes);
  return std::max<std::int64_t>((platform.ub_bytes - kOtherBytes) / row_bytes - 1, 0);
}

}  // namespace

void warn_of_vendor_kernels(const Call& call, const voxel::Groups& groups, Simulation& simulation) {
  constexpr std::int64_t kMaxChannels = 2048;
  const TensorView& feats = call.input(kFeats);
  const std::int64_t channels = feats.shape()[1];
  if (feats.elements() == 0 || channels > kMaxChannels) {
    simulation.report_vendor_hazard(
        "feats", fmt::format("feats has shape {}, but the vendor's operator takes no empty tensor "
                             "and at most {} channels",
                             to_string(feats.shape()), kMaxChannels));
  }
  warn_of_grouping(call, groups, simulation);
  voxel::warn_of_full_voxels(groups, voxel::kIndexCapacity, voxel::kOrderName, "index buffer",
                             simulation);
  if (voxel::get_reduce(call) != Reduce::max || channels == 0) return;
  voxel::warn_of_full_voxels(groups, estimate_max_row_capacity(channels, call.platform()), "feats",
                             "row buffer", simulation);
  warn_of_low_maxima(feats, groups, simulation);
}

}  // namespace npuref::ops::dynamic_scatter
