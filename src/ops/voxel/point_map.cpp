#include "ops/voxel/point_map.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "core/fail.hpp"
#include "core/tasks.hpp"

namespace npuref::ops::voxel {
namespace {

constexpr std::int32_t kUnlisted = -2;

void require_valid_offsets(const Groups& groups) {
  const auto offsets = groups.offsets;
  if (offsets.empty()) return;
  const auto decreases = [offsets](std::int64_t voxel) {
    return offsets[voxel + 1] < offsets[voxel];
  };
  if (any_of(std::ssize(offsets) - 1, decreases)) {
    const auto lower = std::ranges::is_sorted_until(offsets);
    fail(
        "{}[{}] is {}, after {}, but offsets must not decrease; pass where each voxel starts in "
        "{}, "
        "not how many points it has",
        kOffsetsName, lower - offsets.begin(), *lower, *(lower - 1), kOrderName);
  }
  if (offsets.front() < 0 || offsets.back() > std::ssize(groups.order)) {
    const std::size_t voxel = offsets.front() < 0 ? 0 : offsets.size() - 1;
    fail("{}[{}] is {}, but must lie in [0, {}], the length of {}; pass both from one forward pass",
         kOffsetsName, voxel, offsets[voxel], groups.order.size(), kOrderName);
  }
}

/// Throws for the first entry that keeps `order` from being a permutation.
void require_permutation(std::span<const std::int32_t> order) {
  std::vector<bool> listed(order.size());
  for (std::size_t position = 0; position < order.size(); ++position) {
    const std::int32_t point = order[position];
    if (point < 0 || point >= std::ssize(order)) {
      fail(
          "{}[{}] is {}, but a point's index must lie in [0, {}); list every point once, the "
          "dropped ones first",
          kOrderName, position, point, order.size());
    }
    if (listed[point]) {
      fail(
          "{0}[{1}] is {2}, and so is {0}[{3}], but no point may repeat; list every point once, "
          "the dropped ones first",
          kOrderName, position, point, std::ranges::find(order, point) - order.begin());
    }
    listed[point] = true;
  }
}

/// Calls `body(position, voxel)` for some positions of the order. The offsets are valid.
///
/// A loop over each voxel's few points would mispredict at every voxel. So the voxels' starts are
/// marked first, and a running maximum spreads each mark over the positions after it.
template <class Body>
void for_each_position(const Groups& groups, IndexRange positions, Body body) {
  constexpr std::int64_t kBatch = 1024;
  const auto offsets = groups.offsets;
  std::int64_t next_voxel = std::ranges::lower_bound(offsets, positions.begin) - offsets.begin();
  auto voxel = static_cast<std::int32_t>(next_voxel - 1);
  std::array<std::int32_t, kBatch> marks;
  for (std::int64_t begin = positions.begin; begin < positions.end(); begin += kBatch) {
    const std::int64_t count = std::min(kBatch, positions.end() - begin);
    std::fill_n(marks.begin(), count, Groups::kDropped);
    for (; next_voxel < std::ssize(offsets) && offsets[next_voxel] < begin + count; ++next_voxel) {
      marks[offsets[next_voxel] - begin] = static_cast<std::int32_t>(next_voxel);
    }
    for (std::int64_t index = 0; index < count; ++index) {
      voxel = std::max(voxel, marks[index]);
      body(begin + index, voxel);
    }
  }
}

constexpr std::int64_t kPointPrefetchDistance = 96;  ///< In positions.

/// Sets the entries of the points at some positions to `value(voxel)`. `entries` has one more than
/// there are points, which takes any index that is out of range.
template <class Entry, class Value>
void store_entries(const Groups& groups, IndexRange positions, Entry* entries, Value value) {
  const auto points = static_cast<std::uint32_t>(groups.order.size());
  const auto entry = [entries, points, order = groups.order.data()](std::int64_t position) {
    return entries + std::min(static_cast<std::uint32_t>(order[position]), points);
  };
  for_each_position(groups, positions, [=](std::int64_t position, std::int32_t voxel) {
    __builtin_prefetch(entry(std::min<std::int64_t>(position + kPointPrefetchDistance, points - 1)),
                       /*rw=*/1);
    // Atomic, because a bad order may send two threads to one entry.
    __atomic_store_n(entry(position), value(voxel), __ATOMIC_RELAXED);
  });
}

/// Gives every point's entry `value(voxel)`, which is never `unlisted`, and so validates the
/// groups.
template <class Entry, class Value>
void store_all_entries(const Groups& groups, Entry* entries, Entry unlisted, Value value) {
  require_valid_offsets(groups);
  const std::int64_t points = std::ssize(groups.order);
  // Threads that scatter into one map pass its cache lines to and fro. While it fits one core's
  // cache, only many threads make up for that.
  constexpr std::int64_t kCachedMapBytes = std::int64_t{2} << 20;
  const std::int64_t bytes = points * std::int64_t{sizeof(Entry)};
  const std::int64_t work_bytes =
      bytes > kCachedMapBytes || choose_thread_count(4 * bytes) >= 8 ? 4 * bytes : 0;
  for_each_task(points, work_bytes,
                [&](IndexRange task) { std::fill_n(entries + task.begin, task.count, unlisted); });
  for_each_task(points, work_bytes,
                [&](IndexRange task) { store_entries(groups, task, entries, value); });
  // N entries that reach all N points can hold neither a repeat nor a stray index.
  if (any_of(points, [=](std::int64_t point) { return entries[point] == unlisted; })) {
    require_permutation(groups.order);
  }
}

/// Enters those points at some positions that are among `mapped`. Which they are is random, so they
/// are first picked out without a branch.
void store_mapped_entries(const Groups& groups, IndexRange positions, IndexRange mapped,
                          std::int32_t* map) {
  constexpr std::int64_t kBatch = 4096;
  std::array<std::uint32_t, kBatch> indices;
  std::array<std::int32_t, kBatch> voxels;
  for (std::int64_t begin = positions.begin; begin < positions.end(); begin += kBatch) {
    std::int64_t count = 0;
    const auto pick = [&, mapped](std::int64_t position, std::int32_t voxel) {
      const auto index = static_cast<std::uint32_t>(groups.order[position] - mapped.begin);
      indices[count] = index;
      voxels[count] = voxel;
      count += index < mapped.count ? 1 : 0;
    };
    for_each_position(groups, {begin, std::min(kBatch, positions.end() - begin)}, pick);
    for (std::int64_t at = 0; at < count; ++at) {
      __builtin_prefetch(map + indices[std::min(at + kPointPrefetchDistance, count - 1)], /*rw=*/1);
      map[indices[at]] = voxels[at];
    }
  }
}

/// The entries of a table over all points.
std::int64_t get_entry_count(const Groups& groups) {
  require_indexable(std::ssize(groups.order), "points");
  require_indexable(std::ssize(groups.offsets), "voxels");
  return std::ssize(groups.order) + 1;
}

}  // namespace

void require_valid(const Groups& groups) {
  const Memory listed = allocate(get_entry_count(groups), "working memory");
  store_all_entries(groups, reinterpret_cast<std::uint8_t*>(listed.get()), std::uint8_t{0},
                    [](std::int32_t /*voxel*/) { return std::uint8_t{1}; });
}

PointMap::PointMap(const Groups& groups) : memory_(get_entry_count(groups) * kIndexBytes) {
  store_all_entries(groups, memory_.data<std::int32_t>(), kUnlisted, std::identity());
}

PointMap::PointMap(const Groups& valid, IndexRange points) : memory_(points.count * kIndexBytes) {
  const std::int64_t positions = std::ssize(valid.order);
  for_each_task(positions, 16 * positions, [&](IndexRange task) {
    store_mapped_entries(valid, task, points, memory_.data<std::int32_t>());
  });
}

}  // namespace npuref::ops::voxel
