#include "ops/voxel/edge_cases.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "ops/voxel/problem.hpp"

namespace npuref::ops::voxel {
namespace {

constexpr double kInfiniteFeature = std::numeric_limits<double>::infinity();
constexpr double kNanFeature = std::numeric_limits<double>::quiet_NaN();
constexpr Sizes kSmallCloud{.points = 97, .channels = 9, .voxels = 19};

/// The edge cases of one operator, whose generated cloud takes its pattern from `cloud_input`.
struct CloudCaseList {
  /// The point count may be reduced to `min_point_count`, or by default to two for each voxel.
  EdgeCase& add_case(std::string name, const Sizes& sizes, std::string_view cloud_pattern,
                     Distributions distributions = {}, std::int64_t min_point_count = 0) {
    Problem problem = *base;
    problem.shape = {sizes.points, sizes.channels};
    problem.attributes["voxels"] = sizes.voxels;
    if (!cloud_pattern.empty()) distributions[std::string(cloud_input)].pattern = cloud_pattern;
    return cases.emplace_back(std::move(name), EdgeCase::Scope::tiling_key, std::move(problem),
                              std::move(distributions),
                              std::max(min_point_count, 2 * sizes.voxels));
  }

  /// `late_winners` makes the last points of a voxel matter for `max` too.
  void add_shared_cases(const Distributions& late_winners) {
    // These exceed a fixed index buffer, and an 8-bit or 16-bit point count. A wider row is
    // preferred if the bound on elements leaves the voxel large enough.
    add_case("vendor hazard.dense voxel", {4400, 5, 3}, "dense_voxel", late_winners, 2300);
    add_case("vendor hazard.dense voxel", {4400, 1, 3}, "dense_voxel", late_winners);
    add_case("vendor hazard.over 65535 points in a voxel", {66000, 1, 3}, "dense_voxel",
             late_winners, 65600);
    // The rows of one voxel exceed the Unified Buffer.
    add_case("vendor hazard.dense voxel of 64 channels", {900, 64, 2}, "dense_voxel", {}, 100);
    add_case("vendor hazard.dense voxel of 2048 channels", {36, 2048, 2}, "dense_voxel");
    add_case("mostly dropped points", {2400, 3, 5}, "mostly_dropped");
    add_case("one point in each voxel", {53, 9, 53}, {});
    add_case("many voxels", {9000, 3, 4099}, {});
  }

  const Problem* base;
  std::string_view cloud_input;
  std::vector<EdgeCase> cases = {};
};

}  // namespace

std::vector<EdgeCase> list_forward_edge_cases(const Problem& base) {
  CloudCaseList list{&base, "coors"};
  list.add_shared_cases({{"feats", {.low = 1, .high = 5, .pattern = "sorted"}}});
  const auto add_features = [&](std::string name, const Distribution& features) {
    list.add_case(std::move(name), kSmallCloud, {}, {{"feats", features}});
  };
  add_features("ties", {.low = -2, .high = 2, .pattern = "integers"});
  add_features("negative features", {.low = -5, .high = -1});
  // Enough NaNs that some share a channel of a voxel, and some lie in dropped points.
  add_features("many nans", {.specials = std::vector(60, kNanFeature)});
  add_features("several infinities", {.specials = {kInfiniteFeature, -kInfiniteFeature}});
  // A sum of these would overflow.
  if (to_string(base.attributes.at("reduce")) == "max") {
    add_features("vendor hazard.lowest features",
                 {.low = std::numeric_limits<float>::lowest(), .high = -3.401e38});
    add_features("vendor hazard.minus inf features",
                 {.low = -kInfiniteFeature, .high = -kInfiniteFeature});
  }
  list.add_case("grid corners", kSmallCloud, "grid_corners");
  list.add_case("vendor hazard.last cells", kSmallCloud, "last_cells");
  list.add_case("vendor hazard.all points dropped", {19, 9, 0}, {});
  list.add_case("vendor hazard.no points", {0, 9, 0}, {});
  list.add_case("dropped past the grid", kSmallCloud, "dropped_past_grid")
      .problem.attributes["out_of_grid"] = std::string("drop");
  list.add_case("vendor hazard.kept past the grid", kSmallCloud, "kept_past_grid")
      .problem.attributes["out_of_grid"] = std::string("keep");
  return std::move(list.cases);
}

std::vector<EdgeCase> list_backward_edge_cases(const Problem& base) {
  CloudCaseList list{&base, kOrderName};
  // Several winners in a channel, bits past C, and bits of dropped points.
  const Distributions any_mask = {{std::string(kMaskName), {.low = 0, .high = 255}}};
  list.add_shared_cases(any_mask);
  list.add_case("arbitrary mask", kSmallCloud, {}, any_mask);
  // Multiplying by the mask, instead of selecting, spreads these to the other points.
  list.add_case("non-finite gradients", kSmallCloud, {},
                {{"grad_voxel_feats",
                  {.specials = {kNanFeature, kInfiniteFeature, -kInfiniteFeature, kNanFeature}}}});
  list.add_case("empty voxels", kSmallCloud, {},
                {{std::string(kOffsetsName), {.low = 2, .high = 12, .pattern = "sorted"}}});
  return std::move(list.cases);
}

}  // namespace npuref::ops::voxel
