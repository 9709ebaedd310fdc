#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <npuref/ops/dynamic_scatter.hpp>
#include <npuref/ops/dynamic_scatter_grad.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

// Clouds of millions of points, which take other ways than smaller ones so as to save memory.
namespace npuref {
namespace {

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;

DynamicScatterArgs make_args(const Floats& feats, const Ints& coors) {
  return {{feats, {std::ssize(feats), 1}}, {coors, {std::ssize(feats), 3}}};
}

TEST_CASE("a cloud too large to sort at once is grouped in the same way") {
  constexpr std::int32_t kPoints = 3200003;
  const auto [description, extents, threads] = GENERATE(table<std::string, Ints, std::int64_t>({
      {"several passes of the bitmap", {2048, 2048, 256}, 2},
      {"buckets of a few cells", {300, 70, 9}, 5},
      {"buckets that threads share", {1, 2, 1}, 3},
  }));
  CAPTURE(description);
  // A cell for each of a million numbers; every eleventh point is dropped.
  const auto get_key = [&](std::int32_t point) -> std::int64_t {
    const std::int64_t number = point * std::int64_t{7919} % 1000003;
    return point % 11 == 3 ? -1
                           : number * 1073 % (std::int64_t{extents[0]} * extents[1] * extents[2]);
  };
  const auto get_cell = [&](std::int32_t point) {
    const auto key = static_cast<std::int32_t>(get_key(point));
    return std::array{key / extents[2] / extents[1], key / extents[2] % extents[1],
                      key < 0 ? -1 : key % extents[2]};
  };
  Ints coors;
  std::vector<std::pair<std::int64_t, std::int32_t>> sorted;
  for (std::int32_t point = 0; point < kPoints; ++point) {
    std::ranges::copy(get_cell(point), std::back_inserter(coors));
    sorted.emplace_back(get_key(point), point);
  }
  std::ranges::sort(sorted);
  Ints order;
  Ints offsets;
  Ints cells;
  std::int64_t before = -1;
  for (const auto& [key, point] : sorted) {
    if (std::exchange(before, key) != key) {
      offsets.push_back(static_cast<std::int32_t>(order.size()));
      std::ranges::copy(get_cell(point), std::back_inserter(cells));
    }
    order.push_back(point);
  }
  const Floats feats(kPoints, 1);
  with_threads(threads, [&] {
    const DynamicScatterResult actual = dynamic_scatter(make_args(feats, coors));
    CHECK(std::ranges::equal(actual.argsort_coor.values<std::int32_t>(), order));
    CHECK(std::ranges::equal(actual.prefix_sum_point_per_voxel.values<std::int32_t>(), offsets));
    CHECK(std::ranges::equal(actual.voxel_coors.values<std::int32_t>(), cells));
  });
}

TEST_CASE("a large cloud may be dropped entirely") {
  const Ints coors(std::size_t{3} * 3200003, -1);
  const DynamicScatterResult actual = dynamic_scatter(make_args(Floats(coors.size() / 3), coors));
  CHECK(actual.voxel_coors.elements() == 0);
  Ints order(coors.size() / 3);
  std::iota(order.begin(), order.end(), 0);
  CHECK(std::ranges::equal(actual.argsort_coor.values<std::int32_t>(), order));
}

TEST_CASE("a cloud too large for a map of its points gets the same gradient") {
  constexpr std::int64_t kPoints = 21000001;
  constexpr std::int64_t kVoxels = kPoints / 3 - 1000;
  std::vector<std::int32_t> order(kPoints);
  std::vector<std::uint8_t> mask(kPoints);
  for (std::int64_t at = 0; at < kPoints; ++at) {
    order[at] = static_cast<std::int32_t>(at * 8 % kPoints);
    mask[at] = static_cast<std::uint8_t>(at % 7 % 4);
  }
  Ints offsets(kVoxels);
  Floats gradient(kVoxels);
  std::iota(gradient.begin(), gradient.end(), 1.0F);
  for (std::int32_t voxel = 0; voxel < kVoxels; ++voxel)
    offsets[voxel] = 500 + 3 * voxel + voxel % 4;
  const Reduce reduce = GENERATE(Reduce::mean, Reduce::max);
  Floats expected(kPoints);
  for (std::int64_t voxel = 0; voxel < kVoxels; ++voxel) {
    const std::int64_t end = voxel + 1 < kVoxels ? offsets[voxel + 1] : kPoints;
    for (std::int64_t at = offsets[voxel]; at < end; ++at) {
      expected[order[at]] = reduce == Reduce::max
                                ? gradient[voxel] * static_cast<float>(mask[order[at]] % 2)
                                : gradient[voxel] / static_cast<float>(end - offsets[voxel]);
    }
  }
  const Call call = DynamicScatterGradArgs{
      {gradient, {kVoxels, 1}}, offsets, order, {mask, {kPoints, 1}}, reduce};
  Outputs outputs = run(call);
  CHECK(std::ranges::equal(outputs[0].values<float>(), expected));
  CHECK(test::same_bits(golden(call)[0], outputs[0]));
  order[5] = order[4];
  CHECK_THROWS_WITH(run(call, outputs), ContainsSubstring("argsort_coor[5] is 32, and so is"));
  order[5] = -1;
  CHECK_THROWS_WITH(run(call, outputs), ContainsSubstring("argsort_coor[5] is -1, but"));
}

}  // namespace
}  // namespace npuref
