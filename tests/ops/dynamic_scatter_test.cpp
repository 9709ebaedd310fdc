#include <npuref/ops/dynamic_scatter.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/ops/dynamic_scatter_grad.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>

#include "ops/dynamic_scatter/inputs.hpp"
#include "support/catch.hpp"
#include "support/damaged_records.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;
using Bytes = std::vector<std::uint8_t>;
using Voxels = std::map<std::array<std::int32_t, 3>, Ints>;

template <class T>
std::vector<T> to_vector(const TensorView& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

Call generated(const Shape& shape, const Attributes& attributes,
               const GenerateOptions& options = {}) {
  return test::with_guarded_inputs(
      generate(describe("dynamic_scatter", {.shape = shape, .attributes = attributes}), options));
}

DynamicScatterArgs make_args(const Floats& feats, const Ints& coors, Reduce reduce = Reduce::max,
                             OutOfGrid out_of_grid = OutOfGrid::error) {
  const std::int64_t points = std::ssize(coors) / 3;
  return {{feats, {points, std::ssize(feats) / points}}, {coors, {points, 3}}, reduce, out_of_grid};
}

/// The dropped points are under (-1, -1, -1), which sorts first.
Voxels group_points(const Call& call) {
  const auto coors = call.input("coors").values<std::int32_t>();
  Voxels voxels = {{{-1, -1, -1}, {}}};
  for (std::int32_t point = 0; point < call.input("coors").shape()[0]; ++point) {
    const std::int32_t* cell = &coors[std::size_t{3} * point];
    const bool dropped = std::min({cell[0], cell[1], cell[2]}) < 0;
    (dropped ? voxels.begin()->second : voxels[{cell[0], cell[1], cell[2]}]).push_back(point);
  }
  return voxels;
}

template <class T>
T reduced(const T* column, std::int64_t channels, const Ints& points, const std::string& reduce) {
  const bool is_max = reduce == "max";
  const T divisor = reduce == "mean" ? static_cast<T>(points.size()) : 1;
  T result = is_max ? column[points[0] * channels] : 0;
  for (const std::int32_t point : points) {
    const T value = column[point * channels];
    result = is_max ? std::max(result, value) : result + value / divisor;
  }
  return result;
}

struct ExpectedOutputs {
  Floats voxel_feats;
  Ints voxel_coors;
  Ints offsets;
  Ints order;
  Bytes mask;

  explicit ExpectedOutputs(const Call& call) {
    const float* const feats = call.input("feats").values<float>().data();
    const std::int64_t channels = call.input("feats").shape()[1];
    const std::int64_t mask_width = (channels + 7) / 8;
    mask.resize(call.input("feats").shape()[0] * mask_width);
    for (const auto& [cell, points] : group_points(call)) {
      const auto start = static_cast<std::int32_t>(order.size());
      order.insert(order.end(), points.begin(), points.end());
      if (cell[0] < 0) continue;
      offsets.push_back(start);
      voxel_coors.insert(voxel_coors.end(), cell.begin(), cell.end());
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        voxel_feats.push_back(reduced(feats + channel, channels, points, call.text(0)));
        if (call.text(0) != "max") continue;
        auto argmax = points.begin();
        while (feats[*argmax * channels + channel] != voxel_feats.back()) ++argmax;
        mask[*argmax * mask_width + channel / 8] |= static_cast<std::uint8_t>(1 << channel % 8);
      }
    }
  }

  [[nodiscard]] bool equals(const Outputs& actual) const {
    return to_vector<float>(actual[0]) == voxel_feats &&
           to_vector<std::int32_t>(actual[1]) == voxel_coors &&
           to_vector<std::int32_t>(actual[2]) == offsets &&
           to_vector<std::int32_t>(actual[3]) == order &&
           to_vector<std::uint8_t>(actual[4]) == mask;
  }
};

}  // namespace

TEST_CASE("dynamic_scatter gives a precomputed cloud") {
  const Ints coors = {7, 0, 1, 0, 9, 0, 3, -2, 3, 7, 0, 1, 7, 0, 0, 7, 0, 1};
  const Floats feats = {3, 6, 1, 2, 99, 99, 9, 6, -4, -5, 0, 3};
  const auto [reduce, rows, mask] = GENERATE(table<Reduce, Floats, Bytes>({
      {Reduce::sum, {1, 2, -4, -5, 12, 15}, {0, 0, 0, 0, 0, 0}},
      {Reduce::mean, {1, 2, -4, -5, 4, 5}, {0, 0, 0, 0, 0, 0}},
      {Reduce::max, {1, 2, -4, -5, 9, 6}, {0b10, 0b11, 0, 0b01, 0b11, 0}},
  }));
  const DynamicScatterResult result = dynamic_scatter(make_args(feats, coors, reduce));
  CHECK(to_vector<float>(result.voxel_feats) == rows);
  CHECK(to_vector<std::int32_t>(result.voxel_coors) == Ints{0, 9, 0, 7, 0, 0, 7, 0, 1});
  CHECK(to_vector<std::int32_t>(result.prefix_sum_point_per_voxel) == Ints{1, 2, 3});
  CHECK(to_vector<std::int32_t>(result.argsort_coor) == Ints{2, 1, 4, 0, 3, 5});
  CHECK(to_vector<std::uint8_t>(result.compare_mask) == mask);
  CHECK(test::same_bits(golden(make_args(feats, coors, reduce)),
                        run(make_args(feats, coors, reduce))));

  Floats caller_owned(6);
  dynamic_scatter(make_args(feats, coors, reduce), {.voxel_feats = {caller_owned, {3, 2}}});
  CHECK(caller_owned == rows);
}

TEST_CASE("the maximum of special values has exactly one argmax") {
  const Ints coors(9, 0);
  const auto [description, feats, bits, mask] =
      GENERATE(table<std::string, Floats, std::uint32_t, Bytes>({
          {"the first NaN wins", {INFINITY, -NAN, NAN}, 0x7FC00000, {0, 1, 0}},
          {"and is never overtaken", {NAN, 1, 2}, 0x7FC00000, {1, 0, 0}},
          {"zeros tie", {-1, -0.0F, 0}, 0x80000000, {0, 1, 0}},
          {"minus infinity can win", {-INFINITY, -INFINITY, -INFINITY}, 0xFF800000, {1, 0, 0}},
      }));
  const Call call = make_args(feats, coors);
  const std::string reason = description;
  const Outputs expected = golden(call);
  CHECK(std::bit_cast<std::uint32_t>(expected[0].values<float>()[0]) == bits);
  CHECK(to_vector<std::uint8_t>(expected[4]) == mask);
  test::for_each_isa([&] {
    CAPTURE(reason, active_isa());
    CHECK(test::same_bits(run(call), expected));
  });
}

TEST_CASE("dynamic_scatter equals a plain loop for every width and instruction set") {
  const std::string reduce = GENERATE("sum", "mean", "max");
  for (const std::int64_t channels : {1, 3, 4, 5, 8, 9, 15, 16, 17, 24, 33, 126}) {
    const Call call = generated({530, channels}, {{"reduce", reduce}});
    const ExpectedOutputs expected(call);
    test::for_each_isa([&] {
      CAPTURE(reduce, channels, active_isa());
      Outputs outputs = test::guarded_outputs(call);
      run(call, outputs);
      CHECK(expected.equals(outputs));
      CHECK(check(call, outputs).passed);
    });
  }
}

TEST_CASE("the grouping is stable for any spread of cells, on any number of threads") {
  const auto [low, high] = GENERATE(table<double, double>({{-1, 12}, {1000, 1030}, {-9, 1600}}));
  const Call call = generated({60000, 1}, {{"out_of_grid", "keep"}},
                              {.distributions = {{"coors", {.low = low, .high = high}}}});
  const ExpectedOutputs expected(call);
  for (const std::int64_t threads : {1, 5}) {
    with_threads(threads, [&] { CHECK(expected.equals(run(call))); });
  }
}

TEST_CASE("a point past the grid is rejected, dropped or kept") {
  constexpr std::int32_t kFar = INT32_MAX;
  const Ints coors = {2047, 2047, 255, -1,  0,    999, 0,    5,    256,  kFar, kFar,
                      kFar, 0,    5,   256, kFar, 0,   kFar, kFar, kFar, -7};
  const Floats feats = {1, 2, 4, 8, 16, 32, 64};
  CHECK_THROWS_WITH(dynamic_scatter(make_args(feats, coors)),
                    ContainsSubstring("coors[2] is (0, 5, 256)") &&
                        ContainsSubstring("axis 2 (z)") && ContainsSubstring("(x, y, z)"));
  const auto dropped = dynamic_scatter(make_args(feats, coors, Reduce::sum, OutOfGrid::drop));
  CHECK(to_vector<float>(dropped.voxel_feats) == Floats{1});
  CHECK(to_vector<std::int32_t>(dropped.argsort_coor) == Ints{1, 2, 3, 4, 5, 6, 0});
  const auto kept = dynamic_scatter(make_args(feats, coors, Reduce::sum, OutOfGrid::keep));
  CHECK(to_vector<float>(kept.voxel_feats) == Floats{20, 1, 32, 8});
  CHECK(to_vector<std::int32_t>(kept.argsort_coor) == Ints{1, 6, 2, 4, 0, 5, 3});
}

TEST_CASE("dynamic_scatter makes the voxels that it is asked to generate, even none") {
  const auto [shape, voxels] = GENERATE(table<Shape, std::int64_t>(
      {{{0, 4}, 0}, {{9, 4}, 0}, {{9, 0}, 3}, {{1, 1}, 1}, {{500, 2}, 500}, {{500, 2}, 64}}));
  const Call call = generated(shape, {{"voxels", voxels}});
  const Outputs outputs = run(call);
  CHECK(outputs["voxel_feats"].shape() == Shape{voxels, shape[1]});
  CHECK(ExpectedOutputs(call).equals(outputs));
  CHECK(test::same_bits(golden(call), outputs));
  Outputs simulated(call.op());
  CHECK_FALSE(simulate(call, simulated).has_fault());
  CHECK(test::same_bits(simulated, outputs));
}

TEST_CASE("dynamic_scatter rejects bad input") {
  const Floats feats = {1, 2};
  const Ints coors = {0, 0, 0, 1, 1, 1};
  CHECK_THROWS_WITH(dynamic_scatter({{feats, {2, 1}}, {coors, {3, 2}}}),
                    ContainsSubstring("must be [2, coordinate_count]"));
  CHECK_THROWS_WITH(dynamic_scatter({feats, {coors, {2, 3}}}), ContainsSubstring("[N, C]"));
  CHECK_THROWS_WITH(run(Call(make_args(feats, coors)).set_attribute("voxels", std::int64_t{1})),
                    ContainsSubstring("the inputs imply 2"));
  Floats one_voxel(1);
  CHECK_THROWS_WITH(dynamic_scatter(make_args(feats, coors), {.voxel_feats = {one_voxel, {1, 1}}}),
                    ContainsSubstring("must be [2, 1]"));
}

TEST_CASE("check takes any order within a voxel, with the argmax that it implies") {
  // Points 0 and 4 are dropped, 1, 2 and 5 share a voxel, and 1 and 5 tie.
  const Ints coors = {-1, 0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 0, -1, 0, 1, 1, 1};
  const Floats feats = {0, 7, 3, 1, 0, 7};
  const auto [description, order, mask, passes] = GENERATE(table<std::string, Ints, Bytes, bool>({
      {"the stable order", {0, 4, 1, 2, 5, 3}, {0, 1, 0, 1, 0, 0}, true},
      {"another, with its winner", {4, 0, 2, 5, 1, 3}, {0, 0, 0, 1, 0, 1}, true},
      {"undefined bits", {0, 4, 1, 2, 5, 3}, {9, 0xFF, 0xFE, 1, 9, 0}, true},
      {"no order, and either winner", {}, {0, 0, 0, 1, 0, 1}, true},
      {"the winner of a different order", {4, 0, 2, 5, 1, 3}, {0, 1, 0, 1, 0, 0}, false},
      {"no order, and two winners", {}, {0, 1, 0, 1, 0, 1}, false},
      {"no order, and a loser", {}, {0, 0, 1, 1, 0, 0}, false},
      {"a point in another voxel", {0, 4, 1, 3, 5, 2}, {0, 1, 0, 1, 0, 0}, false},
      {"a repeat", {0, 4, 1, 1, 5, 3}, {0, 1, 0, 1, 0, 0}, false},
      {"a stray index", {0, 4, 1, 2, 99, 3}, {0, 1, 0, 1, 0, 0}, false},
  }));
  CAPTURE(description);
  NamedTensors actual = {{"compare_mask", mask}};
  if (!order.empty()) actual.emplace("argsort_coor", order);
  CHECK(check(make_args(feats, coors), actual).passed == passes);
}

TEST_CASE("check builds on a kernel's groups only if they are right") {
  // Points 0 and 4 are dropped; 1, 2 and 5 share the first voxel, and 3 and 6 have one each.
  const Ints coors = {-1, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0, -1, 0, 1, 1, 1, 2, 0, 0};
  const Floats feats = {0, 7, 3, 1, 0, 7, 5};
  const Floats maxima = {7, 1, 5};
  const Ints right = {0, 4, 1, 2, 5, 3, 6};
  const auto [description, offsets, order, passes] =
      GENERATE_COPY(table<std::string, Ints, Ints, bool>({
          {"the right groups", {2, 5, 6}, right, true},
          {"a voxel that starts late", {3, 5, 6}, right, false},
          {"a voxel that starts early", {2, 4, 6}, right, false},
          {"a dropped point in a voxel", {1, 5, 6}, right, false},
          {"an empty voxel", {2, 5, 5}, right, false},
          {"offsets that descend", {2, 6, 5}, right, false},
          {"an offset past the end", {2, 5, 7}, right, false},
          {"a negative offset", {-1, 5, 6}, right, false},
          {"voxels out of order", {2, 5, 6}, {0, 4, 1, 2, 5, 6, 3}, false},
          {"a repeat", {2, 5, 6}, {0, 4, 1, 1, 5, 3, 6}, false},
          {"a repeated dropped point", {2, 5, 6}, {0, 0, 1, 2, 5, 3, 6}, false},
          {"an index past the end", {2, 5, 6}, {0, 4, 1, 2, 5, 3, 7}, false},
          {"a negative index", {2, 5, 6}, {0, 4, 1, 2, 5, 3, -1}, false},
      }));
  CAPTURE(description);
  const Verdict verdict = check(make_args(feats, coors), {{"voxel_feats", {maxima, {3, 1}}},
                                                          {"prefix_sum_point_per_voxel", offsets},
                                                          {"argsort_coor", order}});
  CHECK(verdict.passed == passes);
  CHECK(verdict.output("voxel_feats").passed);
}

TEST_CASE("the bound of a sum takes other orders of addition, but no lost point") {
  const std::string reduce = GENERATE("sum", "mean");
  const Call call = generated({2500, 1}, {{"reduce", reduce}, {"voxels", std::int64_t{1}}},
                              {.distributions = {{"feats", {.low = GENERATE(-5.0, 1.0)}}}});
  const float* const feats = call.input("feats").values<float>().data();
  const auto passes = [&](const Ints& points) {
    const Floats actual = {reduced(feats, 1, points, reduce)};
    return check(call, {{"voxel_feats", actual}}).passed;
  };
  Ints points = group_points(call).rbegin()->second;
  std::ranges::reverse(points);
  CHECK(passes(points));
  std::ranges::sort(points, {}, [&](std::int32_t point) { return feats[point]; });
  CHECK(passes(points));
  points.pop_back();
  CHECK_FALSE(passes(points));
}

TEST_CASE("the pair agrees with finite differences in float64") {
  constexpr std::int64_t kChannels = 9;
  constexpr double kStep = 1e-6;
  const auto reduce = GENERATE(Reduce::sum, Reduce::mean, Reduce::max);
  const std::string name(to_string(reduce));
  const Call forward = generated({40, kChannels}, {{"reduce", name}});
  const Outputs saved = run(forward);
  Floats weights(saved[0].elements());
  std::ranges::generate(weights, [next = -20.5F]() mutable { return next += 1; });
  const Tensor gradient =
      dynamic_scatter_grad({{weights, saved[0].shape()}, saved[2], saved[3], saved[4], reduce});

  Voxels voxels = group_points(forward);
  voxels.erase(voxels.begin());
  std::vector<double> feats = test::doubles_of(forward.input("feats"));
  const auto loss_with = [&](std::size_t index, double step) {
    const double before = std::exchange(feats[index], feats[index] + step);
    double loss = 0;
    auto weight = weights.begin();
    for (const auto& [cell, points] : voxels) {
      for (std::int64_t channel = 0; channel < kChannels; ++channel) {
        loss += *weight++ * reduced(&feats[channel], kChannels, points, name);
      }
    }
    feats[index] = before;
    return loss;
  };
  double worst = 0;
  for (std::size_t index = 0; index < feats.size(); ++index) {
    const double slope = (loss_with(index, kStep) - loss_with(index, -kStep)) / (2 * kStep);
    worst = std::max(worst, std::abs(slope - gradient.values<float>()[index]));
  }
  CHECK(worst < 1e-4);
}

TEST_CASE("dynamic_scatter's plan is built in, and its simulation equals run") {
  const std::string reduce = GENERATE("sum", "mean", "max");
  const auto [shape, voxels, warns] = GENERATE(table<Shape, std::int64_t, bool>(
      {{{300, 3}, 49, false}, {{90, 261}, 7, false}, {{2300, 5}, 1, true}}));
  CAPTURE(reduce, to_string(shape));
  const Call call = generated(shape, {{"reduce", reduce}, {"voxels", voxels}});
  const Plan planned = plan(call);
  CHECK_FALSE(planned.is_vendor_tiling);
  CHECK(planned.tiling.block_dim == (voxels == 49 ? 25 : voxels));

  Outputs outputs = test::guarded_outputs(call);
  const sim::Report report = simulate(call, outputs);
  CHECK_FALSE(report.has_fault());
  CHECK(report.has(sim::FindingKind::vendor_hazard) == warns);
  CHECK(report.cores[0].ub_peak_bytes == planned.ub_peak_bytes);
  CHECK(test::same_bits(outputs, run(call)));
  test::check_damaged_records(call);
}

TEST_CASE("the simulation warns of clouds that break the vendor's forward pass") {
  const auto [warning, feats, coors] = GENERATE(table<std::string, Floats, Ints>({
      {"past its grid", {1}, {0, 0, 256}},
      {"one empty voxel", {1}, {-1, -1, -1}},
      {"loses the first voxel", {1, 1}, {-1, 0, 0, 2017, 0, 0}},
      {"below -3.4e38", {-INFINITY}, {0, 0, 0}},
      {"row buffer beyond 20", Floats(std::size_t{21} * 2048), Ints(63)},
      {"row buffer beyond 686", Floats(std::size_t{687} * 64), Ints(std::size_t{687} * 3)},
      {"at most 2048 channels", Floats(2049), {0, 0, 0}},
  }));
  Outputs outputs(find_operator("dynamic_scatter"));
  const sim::Report report =
      simulate(make_args(feats, coors, Reduce::max, OutOfGrid::keep), outputs);
  REQUIRE(std::ssize(report.findings) == 1);
  CHECK_THAT(report.findings[0].message, ContainsSubstring(warning));
}

TEST_CASE("batched coors group each sample separately") {
  const Ints coors = {1, 0, 0, 0, 0, 7, 0,    1, -1, 0, 0, 0, 1, 0,
                      0, 0, 0, 0, 0, 0, 5000, 7, 0,  1, 0, 7, 0, 256};
  const Floats feats = {1, 2, 4, 8, 16, 32, 64};
  DynamicScatterArgs args{{feats, {7, 1}}, {coors, {7, 4}}, Reduce::sum};
  CHECK_THROWS_WITH(run(args), ContainsSubstring("coors[6] is (0, 7, 0, 256)") &&
                                   ContainsSubstring("axis 3 (z)"));
  args.out_of_grid = OutOfGrid::drop;
  Outputs outputs = run(args);
  CHECK(to_vector<float>(outputs["voxel_feats"]) == Floats{16, 2, 9, 32});
  CHECK(to_vector<std::int32_t>(outputs["voxel_coors"]) ==
        Ints{0, 0, 0, 0, 0, 7, 0, 1, 1, 0, 0, 0, 5000, 7, 0, 1});
  CHECK(to_vector<std::int32_t>(outputs["argsort_coor"]) == Ints{2, 6, 4, 1, 0, 3, 5});
  CHECK(test::same_bits(golden(args), outputs));
  CHECK(check(args, outputs).passed);
  CHECK_THROWS_AS(plan(args), NoPlanError);
  CHECK_THROWS_WITH(simulate(args, outputs), ContainsSubstring("batch column"));
  outputs["voxel_feats"].values<float>()[2] = 25;
  CHECK_FALSE(check(args, outputs).passed);
}

TEST_CASE("a batched cloud's sort satisfies the definition, with one key or several") {
  const auto [low, high] = GENERATE(table<double, double>({{-1, 9}, {-9, 300}, {-9, 2e9}}));
  const Call call =
      generated({30000, 2}, {{"out_of_grid", "keep"}, {"coordinate_count", std::int64_t{4}}},
                {.distributions = {{"coors", {.low = low, .high = high}}}});
  with_threads(3, [&] { CHECK(ops::dynamic_scatter::find_correct_groups(run(call), call)); });
}

TEST_CASE("a generated batched cloud has the requested voxels") {
  const Call call =
      generated({900, 3}, {{"voxels", std::int64_t{200}}, {"coordinate_count", std::int64_t{4}}});
  const Outputs outputs = run(call);
  CHECK(outputs["voxel_coors"].shape() == Shape{200, 4});
  CHECK(to_vector<std::int32_t>(outputs["voxel_coors"])[199UZ * 4] == 3);
  CHECK(check(call, outputs).passed);
}

TEST_CASE("the reference replaces an incorrect grouping from the kernel's sort") {
  const Floats feats(5);
  const Ints coors = {4, 0, 0, 2, 0, 0, -1, 0, 0, 4, 0, 0, 2, 0, 0};
  const Ints other_coors = {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0};
  const Call call = make_args(feats, coors);
  const ops::voxel::Grouping incorrect(TensorView(other_coors, {5, 3}), OutOfGrid::error);
  const Outputs outputs = run(call);
  ops::dynamic_scatter::write_reference_groups(call, incorrect, outputs);
  CHECK(to_vector<std::int32_t>(outputs["argsort_coor"]) == Ints{2, 1, 4, 0, 3});
  CHECK(to_vector<std::int32_t>(outputs["prefix_sum_point_per_voxel"]) == Ints{1, 3});
}

TEST_CASE("16-bit features are reduced in f32 and rounded once") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const Attributes attributes = {{"reduce", GENERATE("sum", "mean", "max")}};
  for (const std::int64_t channels : {1, 4, 9, 33}) {
    const Call call = test::with_guarded_inputs(
        generate(describe("dynamic_scatter", {dtype, {300, channels}, attributes})));
    const Tensor widened =
        test::tensor_of(DType::f32, {300, channels}, test::doubles_of(call.input("feats")));
    const Outputs in_f32 = run(Call(call).set_input("feats", widened));
    Outputs outputs = test::guarded_outputs(call);
    run(call, outputs);
    CHECK(test::same_bits(outputs[0],
                          test::tensor_of(dtype, in_f32[0].shape(), test::doubles_of(in_f32[0]))));
    CHECK(test::same_bits(outputs["compare_mask"], in_f32["compare_mask"]));
    CHECK(check(call, outputs).passed);
    CHECK(check(call, golden(call)).passed);
    CHECK_THROWS_AS(plan(call), NoPlanError);
    CHECK_THROWS_AS(simulate(call, outputs), NoPlanError);
    outputs[0].data()[1] ^= std::byte{0x20};
    CHECK_FALSE(check(call, outputs).passed);
  }
}

}  // namespace npuref
