#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "huge/engines.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

// Point p lies in voxel p % kVoxels, so the first voxels have two points and the others one.
namespace npuref::test {
namespace {

constexpr std::int64_t kChannels = 512;
constexpr std::int64_t kMaskBytes = kChannels / 8;
constexpr std::int64_t kPoints = kPast31Bits / kChannels;
constexpr std::int64_t kVoxels = kPoints - 50'021;
constexpr std::int64_t kPairs = kPoints - kVoxels;
static_assert(kVoxels * kChannels > std::int64_t{1} << 31);

/// Whole numbers, so that every sum and half is exact.
Tensor features(std::int64_t rows) {
  constexpr std::int64_t kPeriod = std::int64_t{251} << 14;
  std::vector<float> values(kPeriod);
  for (std::int64_t at = 0; at < kPeriod; ++at) values[at] = static_cast<float>(1 + at % 251);
  return periodic(values, {rows, kChannels});
}

Tensor cells(std::int64_t rows) {
  Tensor coors(DType::i32, {rows, 3});
  for (std::int32_t row = 0; row < rows; ++row) {
    const auto voxel = static_cast<std::int32_t>(row % kVoxels);
    std::ranges::copy(std::array{voxel >> 19, (voxel >> 8) % 2048, voxel % 256},
                      &coors.values<std::int32_t>()[std::size_t{3} * row]);
  }
  return coors;
}

struct Grouping {
  std::vector<std::int32_t> offsets;
  std::vector<std::int32_t> order;

  Grouping() {
    for (std::int32_t voxel = 0; voxel < kVoxels; ++voxel) {
      offsets.push_back(static_cast<std::int32_t>(order.size()));
      order.push_back(voxel);
      if (voxel < kPairs) order.push_back(static_cast<std::int32_t>(voxel + kVoxels));
    }
  }
};

/// The elements of a [rows, kChannels] tensor that are not `expected(row, index)`.
template <class Expected>
std::int64_t wrong_elements(const Tensor& tensor, const Expected& expected) {
  const auto got = tensor.values<float>();
  std::int64_t wrong = 0;
  for (std::int64_t row = 0; row < std::ssize(got) / kChannels; ++row) {
    for (std::int64_t at = row * kChannels; at < (row + 1) * kChannels; ++at) {
      wrong += got[at] == expected(row, at) ? 0 : 1;
    }
  }
  return wrong;
}

TEST_CASE("dynamic_scatter past 2^31 elements") {
  const bool is_max = GENERATE(false, true);
  CAPTURE(is_max);
  Call call("dynamic_scatter");
  call.set_input("feats", features(kPoints)).set_input("coors", cells(kPoints));
  call.set_attribute("reduce", is_max ? "max" : "sum");
  const auto feats = call.input("feats").values<float>();
  const Grouping grouping;
  verify_each_engine(call, [&](const Outputs& outputs) {
    CHECK(same_bits(outputs["voxel_coors"], cells(kVoxels)));
    CHECK(same_bits(outputs["prefix_sum_point_per_voxel"], grouping.offsets));
    CHECK(same_bits(outputs["argsort_coor"], grouping.order));
    CHECK(wrong_elements(outputs["voxel_feats"], [&](std::int64_t voxel, std::int64_t at) {
            const float second = voxel < kPairs ? feats[at + kVoxels * kChannels] : 0;
            return is_max ? std::max(feats[at], second) : feats[at] + second;
          }) == 0);
    if (!is_max) return;
    const auto mask = outputs["compare_mask"].values<std::uint8_t>();
    std::int64_t wrong_bits = 0;
    for (std::int64_t first = 0; first < kPairs * kChannels; ++first) {
      const std::int64_t second = first + kVoxels * kChannels;
      const auto wins = [&](std::int64_t at) { return (mask[at / 8] >> (at % 8)) % 2 == 1; };
      const bool first_wins = feats[first] >= feats[second];
      wrong_bits += wins(first) == first_wins && wins(second) != first_wins ? 0 : 1;
    }
    CHECK(wrong_bits == 0);
    const auto alone = mask.subspan(kPairs * kMaskBytes, (kVoxels - kPairs) * kMaskBytes);
    CHECK(std::ranges::count(alone, 0xFF) == std::ssize(alone));
  });
}

TEST_CASE("dynamic_scatter_grad past 2^31 elements") {
  const bool is_max = GENERATE(false, true);
  CAPTURE(is_max);
  const Grouping grouping;
  // Of a pair, the first point wins the even channels and the second the odd ones.
  std::vector<std::uint8_t> mask(kPoints * kMaskBytes, 0xFF);
  std::fill_n(mask.begin(), kPairs * kMaskBytes, 0x55);
  std::fill_n(mask.rbegin(), kPairs * kMaskBytes, 0xAA);
  Call call("dynamic_scatter_grad");
  call.set_input("grad_voxel_feats", features(kVoxels))
      .set_input("prefix_sum_point_per_voxel", TensorView(grouping.offsets))
      .set_input("argsort_coor", TensorView(grouping.order))
      .set_attribute("reduce", is_max ? "max" : "mean");
  if (is_max) call.set_input("compare_mask", TensorView(mask, {kPoints, kMaskBytes}));
  const auto gradient = call.input("grad_voxel_feats").values<float>();
  verify_each_engine(call, [&](const Outputs& outputs) {
    CHECK(wrong_elements(outputs["grad_feats"], [&](std::int64_t point, std::int64_t at) {
            const bool is_second = point >= kVoxels;
            const float whole = gradient[is_second ? at - kVoxels * kChannels : at];
            if (point >= kPairs && !is_second) return whole;
            if (!is_max) return whole / 2;
            return (at % 2 == 1) == is_second ? whole : 0;
          }) == 0);
  });
}

}  // namespace
}  // namespace npuref::test
