#include <algorithm>
#include <atomic>
#include <numeric>
#include <stdexcept>

#include "core/tasks.hpp"
#include "ops/dynamic_scatter/inputs.hpp"

// The definition of the grouping, which shares no logic with `voxel::Grouping`: the order lists the
// points by ascending (cell rank, index), and a voxel starts wherever the rank changes. Exactly one
// grouping satisfies it, and verifying one needs no memory and less time than sorting.
namespace npuref::ops::dynamic_scatter {
namespace {

/// Maps a point to 0 if it is dropped, and otherwise to a number that ascends with its cell.
class CellRanks {
 public:
  __extension__ using Rank = unsigned __int128;

  explicit CellRanks(const Call& call)
      : coors_(call.input(kCoors).values<std::int32_t>().data()),
        column_count_(call.input(kCoors).shape()[1]) {
    if (get_policy(call) == OutOfGrid::drop) std::ranges::copy(voxel::kGrid, limits_.begin());
  }

  [[nodiscard]] Rank operator()(std::int64_t point) const {
    const auto* const row = reinterpret_cast<const std::uint32_t*>(coors_ + column_count_ * point);
    const std::uint64_t batch = column_count_ == voxel::kAxes ? 0 : row[0];
    const std::uint64_t x = row[column_count_ - 3];
    const std::uint64_t y = row[column_count_ - 2];
    const std::uint64_t z = row[column_count_ - 1];
    // A mask, since dropped points would mispredict a branch.
    const std::uint64_t kept = -(std::uint64_t{batch < kTwoTo31} & std::uint64_t{x < limits_[0]} &
                                 std::uint64_t{y < limits_[1]} & std::uint64_t{z < limits_[2]});
    return Rank{((batch + 1) << 32U | x) & kept} << 64U | ((y << 32U | z) & kept);
  }

  void prefetch(std::int64_t point) const { __builtin_prefetch(coors_ + column_count_ * point); }

 private:
  const std::int32_t* coors_;
  std::int64_t column_count_;
  std::array<std::uint64_t, voxel::kAxes> limits_ = {kTwoTo31, kTwoTo31, kTwoTo31};
};

/// Whether the definition holds at some positions of the order. The offsets ascend.
bool is_in_order(const CellRanks& get_rank, const voxel::Groups& groups, IndexRange positions) {
  constexpr std::int64_t kPrefetchDistance = 32;
  const auto last = static_cast<std::uint32_t>(groups.order.size() - 1);
  const auto get_point = [&](std::int64_t position) -> std::int64_t {
    return std::min(static_cast<std::uint32_t>(groups.order[position]), last);
  };
  auto next_start = std::ranges::lower_bound(groups.offsets, positions.begin);
  std::int64_t previous_point = positions.begin == 0 ? -1 : get_point(positions.begin - 1);
  CellRanks::Rank previous_rank = positions.begin == 0 ? 0 : get_rank(previous_point);
  bool is_valid = true;
  for (std::int64_t position = positions.begin; position < positions.end(); ++position) {
    get_rank.prefetch(get_point(std::min<std::int64_t>(position + kPrefetchDistance, last)));
    const std::int64_t point = get_point(position);
    const CellRanks::Rank rank = get_rank(point);
    const bool starts_voxel = next_start != groups.offsets.end() && *next_start == position;
    is_valid &= point == groups.order[position];
    is_valid &= rank >= previous_rank;
    is_valid &= starts_voxel == (rank != previous_rank);
    is_valid &= starts_voxel | (point > previous_point);
    next_start += starts_voxel ? 1 : 0;
    previous_point = point;
    previous_rank = rank;
  }
  return is_valid;
}

}  // namespace

std::optional<voxel::Groups> find_correct_groups(const Outputs& outputs, const Call& call) {
  if (!outputs[kOffsets].present() || !outputs[kOrder].present()) return std::nullopt;
  const voxel::Groups groups{outputs[kOffsets].values<std::int32_t>(),
                             outputs[kOrder].values<std::int32_t>()};
  const std::int64_t point_count = call.input(kCoors).shape()[0];
  const auto is_empty_or_reversed = [&](std::int64_t voxel) {
    return groups.get_start(voxel) < 0 || groups.get_start(voxel) >= groups.get_start(voxel + 1);
  };
  if (std::ssize(groups.order) != point_count ||
      any_of(std::ssize(groups.offsets), is_empty_or_reversed)) {
    return std::nullopt;
  }
  std::atomic<bool> is_valid = true;
  for_each_task(point_count, point_count * kCacheLineBytes, [&](IndexRange positions) {
    if (is_valid && !is_in_order(CellRanks(call), groups, positions)) is_valid = false;
  });
  return is_valid ? std::optional(groups) : std::nullopt;
}

voxel::Groups write_reference_groups(const Call& call, const voxel::Grouping& candidate,
                                     const Outputs& outputs) {
  const std::span offsets = outputs[kOffsets].values<std::int32_t>();
  const std::span order = outputs[kOrder].values<std::int32_t>();
  candidate.write(offsets.data(), order.data(), nullptr);
  if (const auto groups = find_correct_groups(outputs, call)) return *groups;

  const CellRanks get_rank(call);
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, get_rank);
  std::vector<std::int32_t> starts;
  for (std::int32_t position = 0; position < std::ssize(order); ++position) {
    const CellRanks::Rank previous_rank = position == 0 ? 0 : get_rank(order[position - 1]);
    if (get_rank(order[position]) != previous_rank) starts.push_back(position);
  }
  if (starts.size() != offsets.size())
    throw std::logic_error("the outputs were sized for an incorrect voxel count");
  std::ranges::copy(starts, offsets.begin());
  return {offsets, order};
}

}  // namespace npuref::ops::dynamic_scatter
