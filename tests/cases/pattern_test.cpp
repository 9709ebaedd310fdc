#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include <npuref/generate.hpp>
#include <npuref/run.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Values = std::vector<double>;

Call generate_with(std::string_view op, const Problem& problem, const std::string& input,
                   const Distribution& distribution) {
  return generate(describe(op, problem), {.distributions = {{input, distribution}}});
}

Values generate_matrix(const Distribution& distribution) {
  return test::doubles_of(
      generate_with("matrix_diag", {DType::f32, {2, 10}}, "x", distribution).input(0));
}

TEST_CASE("a general pattern transforms the values that are drawn without it") {
  const Values plain = generate_matrix({});
  Values expected = plain;
  std::ranges::sort(expected);
  CHECK(generate_matrix({.pattern = "sorted"}) == expected);
  std::ranges::transform(plain, expected.begin(), [](double value) { return std::round(value); });
  CHECK(generate_matrix({.pattern = "integers"}) == expected);
  expected = plain;
  for (const int index : {9, 19}) expected[index] = static_cast<float>(3 * plain[index]);
  CHECK(generate_matrix({.pattern = "large_row_ends"}) == expected);
}

TEST_CASE("bit_patterns holds -0, a signalling NaN, a subnormal and the infinities") {
  const Call call =
      generate_with("matrix_diag", {DType::f32, {16}}, "x", {.pattern = "bit_patterns"});
  std::set<std::uint32_t> bits;
  for (const float value : call.input(0).values<float>())
    bits.insert(std::bit_cast<std::uint32_t>(value));
  CHECK(std::ranges::includes(
      bits, std::set<std::uint32_t>{1, 0x7F800000, 0x7F800001, 0x80000000, 0xFF800000}));
}

TEST_CASE("bin_edges holds each edge and its neighbours") {
  const Attributes bins = {
      {"bins", std::int64_t{2}}, {"min", std::int64_t{-8}}, {"max", std::int64_t{2}}};
  const auto generate_edges = [&](DType dtype) {
    return test::doubles_of(
        generate_with("histc", {dtype, {9}, bins}, "x", {.pattern = "bin_edges"}).input(0));
  };
  CHECK(generate_edges(DType::i8) == Values{-8, -9, -7, 2, 1, 3, -3, -4, -2});
  CHECK(generate_edges(DType::f16) == Values{-8, -8 - 0x1p-7, -8 + 0x1p-8, 2, 2 - 0x1p-10,
                                             2 + 0x1p-9, -3, -3 - 0x1p-9, -3 + 0x1p-9});
}

TEST_CASE("each cloud pattern has the requested voxels") {
  const auto [pattern, policy, dropped_count] = GENERATE(table<std::string, std::string, int>({
      {"dense_voxel", "error", 1},
      {"mostly_dropped", "error", 7000},
      {"grid_corners", "error", 500},
      {"last_cells", "error", 500},
      {"dropped_past_grid", "drop", 500},
      {"kept_past_grid", "keep", 500},
  }));
  CAPTURE(pattern);
  const Problem problem{
      DType::f32, {8000, 1}, {{"voxels", std::int64_t{999}}, {"out_of_grid", policy}}};
  const Outputs outputs =
      run(generate_with("dynamic_scatter", problem, "coors", {.pattern = pattern}));
  const auto offsets = outputs["prefix_sum_point_per_voxel"].values<std::int32_t>();
  CHECK(offsets.size() == 999);
  CHECK(offsets[0] == dropped_count);
}

TEST_CASE("a pattern is never ignored, and never makes a range be ignored") {
  CHECK_THROWS_WITH(generate_matrix({.pattern = "bin_edges"}),
                    ContainsSubstring("x has no pattern 'bin_edges'"));
  CHECK_THROWS_WITH(
      generate_with("deep_norm_grad", {DType::f32, {2, 2}}, "mean", {.pattern = "sortd"}),
      ContainsSubstring("use sorted, integers"));
  CHECK_THROWS_WITH(generate_matrix({.low = 0, .pattern = "bit_patterns"}),
                    ContainsSubstring("remove its range"));
  CHECK_THROWS_WITH(
      generate_with("histc", {DType::f32, {9}}, "x", {.specials = {1}, .pattern = "bin_edges"}),
      ContainsSubstring("remove its range"));
}

}  // namespace
}  // namespace npuref
