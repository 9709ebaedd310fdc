#include "ops/voxel/tile_loop.hpp"

#include "core/fail.hpp"
#include "core/tasks.hpp"

namespace npuref::ops::voxel {

void warn_of_full_voxels(const Groups& groups, std::int64_t max_point_count,
                         std::string_view tensor, std::string_view buffer, Simulation& simulation) {
  const auto is_too_full = [&](std::int64_t voxel) {
    return groups.get_positions(voxel).count > max_point_count;
  };
  if (!any_of(std::ssize(groups.offsets), is_too_full)) return;
  std::int64_t too_full = 0;
  std::int64_t largest_voxel = 0;
  for (std::int64_t voxel = 0; voxel < std::ssize(groups.offsets); ++voxel) {
    const std::int64_t points = groups.get_positions(voxel).count;
    if (points > max_point_count) ++too_full;
    if (points > groups.get_positions(largest_voxel).count) largest_voxel = voxel;
  }
  simulation.report_vendor_hazard(
      tensor, fmt::format("voxel {} has {} points, but the vendor's kernel overruns its {} beyond "
                          "{}; voxels that are too full: {}",
                          largest_voxel, groups.get_positions(largest_voxel).count, buffer,
                          max_point_count, too_full));
}

}  // namespace npuref::ops::voxel
