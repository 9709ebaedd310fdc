#include "ops/dynamic_scatter/inputs.hpp"

#include <utility>

#include "core/optional.hpp"
#include "ops/voxel/cloud.hpp"

namespace npuref::ops::dynamic_scatter {
namespace {

using SortState = std::shared_ptr<std::optional<SortedPoints>>;

/// An empty `SortState` from this thread's last run, so that a small call allocates nothing.
thread_local std::any spare_sort_state;

const SortedPoints& sort_into_state(const BoundCall& bound) {
  bound.state = std::exchange(spare_sort_state, {});
  if (!bound.state.has_value()) bound.state = std::make_shared<SortState::element_type>();
  return std::any_cast<SortState&>(bound.state)->emplace(bound.call());
}

}  // namespace

OutOfGrid get_policy(const Call& call) {
  return static_cast<OutOfGrid>(voxel::get_choice_index(call, kOutOfGrid));
}

std::int64_t count_voxels(const BoundCall& bound) {
  constexpr std::int64_t kDefaultPointsPerVoxel = 4;
  const Call& call = bound.call();
  if (call.input(kCoors).data() != nullptr) {
    return sort_into_state(bound).sizes.voxels;
  }
  const Shape& feats = call.input(kFeats).shape();
  const std::int64_t voxels = call.has_attribute(voxel::kVoxels)
                                  ? call.integer(voxel::kVoxels)
                                  : ceil_div(feats[0], kDefaultPointsPerVoxel);
  if (voxels >= 0) voxel::require_possible({feats[0], feats[1], voxels});
  return voxels;
}

voxel::Groups write_groups_and_free_sort(const BoundCall& bound, const Outputs& outputs) {
  if (!bound.state.has_value()) sort_into_state(bound);
  std::optional<SortedPoints>& sorted = *std::any_cast<SortState&>(bound.state);
  const voxel::Groups groups = require_value(sorted).write_groups(outputs);
  sorted.reset();
  spare_sort_state = std::exchange(bound.state, {});
  return groups;
}

SortedPoints::SortedPoints(const Call& call) : grouping(call.input(kCoors), get_policy(call)) {
  const Shape& feats = call.input(kFeats).shape();
  sizes = {.points = feats[0],
           .channels = feats[1],
           .voxels = grouping.voxels(),
           .dtype = call.input(kFeats).dtype()};
}

voxel::Groups SortedPoints::write_groups(const Outputs& bound) const {
  const auto data = [&](std::size_t index) {
    return reinterpret_cast<std::int32_t*>(bound[index].data());
  };
  return grouping.write(data(kOffsets), data(kOrder), data(kVoxelCoors));
}

OwnedGroups::OwnedGroups(const Call& call) : tensors(call.op()) {
  const SortedPoints sorted(call);
  sizes = sorted.sizes;
  OutputSpecs specs;
  specs[kOffsets] = sizes.offsets();
  specs[kOrder] = sizes.order();
  tensors.bind(call, specs);
  groups = write_reference_groups(call, sorted.grouping, tensors);
}

}  // namespace npuref::ops::dynamic_scatter
