#include <npuref/ops/dynamic_scatter_grad.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>

#include "operator/operator.hpp"
#include "ops/dynamic_scatter_grad/inputs.hpp"
#include "support/catch.hpp"
#include "support/damaged_records.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;
using sim::FindingKind;

Problem problem(const Shape& shape, std::int64_t voxels, const std::string& reduce,
                std::int64_t cores = 48) {
  return {.shape = shape,
          .attributes = {{"voxels", voxels}, {"reduce", reduce}},
          .platform = Platform{"test", SocFamily::ascend910b, cores, 196352}};
}

Call generated(const Problem& described) {
  return test::with_guarded_inputs(generate(describe("dynamic_scatter_grad", described)));
}

Floats to_floats(const TensorView& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

Tensor compute_expected(const Call& call) {
  const float* const gradient = call.input(0).values<float>().data();
  const auto offsets = call.input(1).values<std::int32_t>();
  const auto order = call.input(2).values<std::int32_t>();
  const std::uint8_t* const mask = call.input(3).values<std::uint8_t>().data();
  const std::int64_t channels = call.input(0).shape()[1];
  const bool is_mean = call.text(0) == "mean";
  const bool is_max = call.text(0) == "max";
  Tensor result(DType::f32, {std::ssize(order), channels});
  std::memset(result.data(), 0, result.bytes());
  float* const rows = result.values<float>().data();
  for (std::int64_t voxel = 0; voxel < std::ssize(offsets); ++voxel) {
    const std::int64_t end =
        voxel + 1 < std::ssize(offsets) ? offsets[voxel + 1] : std::ssize(order);
    const auto count = static_cast<float>(end - offsets[voxel]);
    for (std::int64_t position = offsets[voxel]; position < end; ++position) {
      const std::int64_t point = order[position];
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        if (is_max && (mask[point * ((channels + 7) / 8) + channel / 8] >> channel % 8) % 2 == 0) {
          continue;
        }
        const float value = gradient[voxel * channels + channel];
        rows[point * channels + channel] = is_mean ? value / count : value;
      }
    }
  }
  return result;
}

}  // namespace

TEST_CASE("dynamic_scatter_grad gives precomputed plans") {
  const auto planned = plan<DynamicScatterGradRecord>(problem({200, 11}, 49, "max"));
  const DynamicScatterGradRecord& record = planned.record;
  CHECK(planned.tiling.tiling_key == 102);
  CHECK(planned.tiling.block_dim == 25);
  CHECK(planned.tiling.workspace_bytes == 0);
  CHECK(planned.tiling.bytes().size() == 80);
  CHECK(planned.ub_peak_bytes == 3 * 64 + 32 + 4032);
  CHECK(record.pointGradNum == 2200);
  CHECK(record.voxelNumPerCore == 2);
  CHECK(record.eleNumLastCore == 11);
  CHECK(record.featDimAligned == 16);
  CHECK(record.maskNum == 400);
  CHECK(record.maskDimAligned == 32);
  CHECK(record.maxPointNum == (196352 - 2048 - 64) / 128);
  CHECK(record.blockLenPad == 44);
  CHECK_FALSE(record.isFeatsAligned);

  const auto summed = plan<DynamicScatterGradRecord>(problem({200, 16}, 48, "sum"));
  CHECK(summed.tiling.tiling_key == 100);
  CHECK(summed.ub_peak_bytes == 64 + 4032);
  CHECK(summed.record.maskDim == 0);
  CHECK(summed.record.blockLenPad == 0);
}

TEST_CASE("dynamic_scatter_grad's hazards begin where they should") {
  const auto [reason, bad, good] = GENERATE(table<std::string, Problem, Problem>({
      {"no voxels", problem({5, 4}, 0, "sum"), problem({0, 4}, 1, "sum")},
      {"no channels", problem({5, 0}, 2, "sum"), problem({5, 1}, 2, "sum")},
      {"pointGradNum", problem({1 << 21, 2048}, 9, "sum"), problem({1 << 21, 2047}, 9, "sum")},
      {"eleNumPerCore", problem({9, 512}, 1 << 23, "sum", 1), problem({9, 512}, 1 << 23, "sum", 2)},
      {"overflows", problem({9, 1}, (1LL << 31) + 1, "sum", 1),
       problem({9, 1}, INT32_MAX, "sum", 1)},
      {"buffers take", problem({9, 16025}, 3, "mean"), problem({9, 16024}, 3, "mean")},
  }));
  CHECK_THAT(plan<DynamicScatterGradRecord>(bad).hazard.value_or(""), ContainsSubstring(reason));
  CHECK_FALSE(plan<DynamicScatterGradRecord>(good).hazard);
}

TEST_CASE("dynamic_scatter_grad gives precomputed rows") {
  // Point 2 is dropped, voxel 0 has points 3 and 0, voxel 1 is empty, and voxel 2 has point 1.
  const Floats gradient = {3, 4, 7, 7, 5, INFINITY};
  const Ints offsets = {1, 3, 3};
  const Ints order = {2, 3, 0, 1};
  const std::vector<std::uint8_t> mask = {0b10, 0b11111101, 0xFF, 0b01};
  const auto [reduce, expected] = GENERATE(table<Reduce, Floats>({
      {Reduce::sum, {3, 4, 5, INFINITY, 0, 0, 3, 4}},
      {Reduce::mean, {1.5, 2, 5, INFINITY, 0, 0, 1.5, 2}},
      {Reduce::max, {0, 4, 5, 0, 0, 0, 3, 0}},
  }));
  const DynamicScatterGradArgs args{{gradient, {3, 2}}, offsets, order, {mask, {4, 1}}, reduce};
  Floats rows(8, NAN);
  dynamic_scatter_grad(args, {.grad_feats = {rows, {4, 2}}});
  CHECK(rows == expected);
  CHECK(to_floats(golden(args)[0]) == expected);
}

TEST_CASE("a copied NaN keeps its bits, and a divided one is the quiet NaN") {
  const std::vector<std::uint32_t> nan = {0xFFA00001};
  const Ints zero = {0};
  const auto bits = [&](Reduce reduce) {
    const Tensor row =
        dynamic_scatter_grad({{nan.data(), DType::f32, {1, 1}}, zero, zero, {}, reduce});
    return std::bit_cast<std::uint32_t>(row.values<float>()[0]);
  };
  CHECK(bits(Reduce::sum) == 0xFFA00001);
  CHECK(bits(Reduce::mean) == 0x7FC00000);
}

TEST_CASE("dynamic_scatter_grad equals a plain loop for every width and instruction set") {
  const std::string reduce = GENERATE("sum", "mean", "max");
  for (const std::int64_t channels : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 32, 33, 126, 520}) {
    const std::int64_t points = 30 + 4000 / channels;
    const Call call = generated(problem({points, channels}, points / 3, reduce));
    const Tensor expected = compute_expected(call);
    test::for_each_isa([&] {
      CAPTURE(reduce, channels, active_isa());
      Outputs outputs = test::guarded_outputs(call);
      run(call, outputs);
      CHECK(test::same_bits(outputs[0], expected));
      CHECK(test::same_bits(golden(call)[0], expected));
      for (const std::int64_t shift : {0, 3}) {
        const Tensor streamed(DType::f32, {shift + expected.elements()});
        float* const rows = streamed.values<float>().data() + shift;
        const ops::dynamic_scatter_grad::Inputs inputs(call);
        gather_rows(inputs.gradient, {0, points}, reinterpret_cast<std::byte*>(rows),
                    /*stream=*/true);
        CHECK(std::memcmp(rows, expected.data(), expected.bytes()) == 0);
      }
    });
  }
}

TEST_CASE("a large dynamic_scatter_grad is the same on any number of threads") {
  const Call call = generated(problem({600001, 3}, 150000, "mean"));
  const Tensor expected = compute_expected(call);
  for (const std::int64_t threads : {1, 9}) {
    with_threads(threads, [&] { CHECK(test::same_bits(run(call)[0], expected)); });
  }
  CHECK(test::same_bits(golden(call)[0], expected));
}

TEST_CASE("dynamic_scatter_grad runs empty problems") {
  for (const Problem& empty :
       {problem({0, 4}, 0, "max"), problem({9, 4}, 0, "mean"), problem({9, 0}, 3, "max")}) {
    const Call call = generated(empty);
    Outputs outputs = test::guarded_outputs(call);
    run(call, outputs);
    CHECK(to_floats(outputs[0]) == Floats(empty.shape.elements(), 0));
    CHECK(check(call, outputs).passed);
    CHECK(simulate(call, outputs).has(FindingKind::vendor_hazard));
  }
}

TEST_CASE("dynamic_scatter_grad rejects bad groups before it writes") {
  const auto [offsets, order, message] = GENERATE(table<Ints, Ints, std::string>({
      {{3, 1}, {0, 1, 2, 3}, "prefix_sum_point_per_voxel[1] is 1, after 3"},
      {{-1, 1}, {0, 1, 2, 3}, "[0] is -1, but must lie in [0, 4]"},
      {{0, 5}, {0, 1, 2, 3}, "[1] is 5, but must lie in [0, 4]"},
      {{0, 2}, {0, 4, 2, 3}, "argsort_coor[1] is 4"},
      {{0, 2}, {0, 1, 2, INT32_MIN}, "argsort_coor[3] is -2147483648"},
      {{1, 2}, {2, 1, 2, 3}, "argsort_coor[2] is 2, and so is argsort_coor[0]"},
      {{0, 1, 4}, {0, 1, 2, 3}, "has shape [3], but must be [2]"},
  }));
  const Floats gradient = {1, 2};
  Floats rows(4, 9);
  const DynamicScatterGradArgs args{{gradient, {2, 1}}, offsets, order, {}, Reduce::sum};
  Outputs outputs(find_operator("DynamicScatterGrad"));
  outputs.set(0, {rows, {4, 1}});
  CHECK_THROWS_WITH(run(args, outputs), ContainsSubstring(message));
  CHECK_THROWS_WITH(golden(args, outputs), ContainsSubstring(message));
  CHECK_THROWS_WITH(simulate(args, outputs), ContainsSubstring(message));
  CHECK(rows == Floats(4, 9));
}

TEST_CASE("dynamic_scatter_grad says what a problem lacks") {
  const Floats gradient = {1};
  const Ints zero = {0};
  CHECK_THROWS_WITH(dynamic_scatter_grad({{gradient, {1, 1}}, zero, zero}),
                    ContainsSubstring("compare_mask is required"));
  const Floats cube(8);
  CHECK_THROWS_WITH(dynamic_scatter_grad({{cube, {2, 2, 2}}, zero, zero}),
                    ContainsSubstring("must be [voxels, C]"));
  CHECK_THROWS_WITH(describe("dynamic_scatter_grad", {.shape = {4, 4}}),
                    ContainsSubstring("voxels is required"));
  CHECK_THROWS_WITH(generated(problem({4, 4}, 5, "sum")), ContainsSubstring("at most 4"));
  Problem halves = problem({4, 4}, 2, "sum");
  halves.dtype = DType::f16;
  CHECK_THROWS_AS(plan<DynamicScatterGradRecord>(halves), NoPlanError);
}

TEST_CASE("generated groups are uneven, drop some points and have one argmax") {
  const Call call = generated(problem({1600, 8}, 200, "max"));
  const auto offsets = call.input(1).values<std::int32_t>();
  Ints counts(offsets.size());
  std::adjacent_difference(offsets.begin(), offsets.end(), counts.begin());
  CHECK(counts[0] == 100);
  CHECK(*std::min_element(counts.begin() + 1, counts.end()) == 1);
  CHECK(*std::max_element(counts.begin() + 1, counts.end()) > 20);
  // Every element of the gradient arrives exactly once.
  Floats arrived = to_floats(run(call)[0]);
  Floats sent = to_floats(call.input(0));
  std::erase(arrived, 0.0F);
  std::ranges::sort(arrived);
  std::ranges::sort(sent);
  CHECK((arrived == sent));
}

TEST_CASE("check takes a reciprocal for the mean's division, and nothing for a copy") {
  const Floats gradient = {5};
  const Ints offsets = {0};
  const Ints order = {0, 1, 2};
  const auto passes = [&](Reduce reduce, float value) {
    const Floats actual(3, value);
    return check(DynamicScatterGradArgs{{gradient, {1, 1}}, offsets, order, {}, reduce},
                 {{"grad_feats", actual}})
        .passed;
  };
  CHECK(passes(Reduce::mean, 5 * (1 / 3.0F)));
  CHECK_FALSE(passes(Reduce::mean, 1.666668F));
  CHECK(passes(Reduce::sum, 5));
  CHECK_FALSE(passes(Reduce::sum, std::nextafter(5.0F, 6.0F)));
}

TEST_CASE("dynamic_scatter_grad's simulation equals run, and warns of full voxels") {
  const std::string reduce = GENERATE("sum", "mean", "max");
  const auto [shape, voxels, too_full] = GENERATE(table<Shape, std::int64_t, bool>({
      {{300, 3}, 49, false},
      {{300, 16}, 300, false},
      {{90, 261}, 7, false},
      {{1067, 4}, 1, false},  // 1000 are kept.
      {{1068, 4}, 1, true},
      {{4500, 5}, 2, true},
  }));
  CAPTURE(reduce, to_string(shape));
  const Call call = generated(problem(shape, voxels, reduce));
  Outputs outputs = test::guarded_outputs(call);
  const sim::Report report = simulate(call, outputs);
  CHECK(report.findings.size() == (too_full ? 1 : 0));
  CHECK(report.has(FindingKind::vendor_hazard) == too_full);
  CHECK(report.cores[0].ub_peak_bytes == plan(call).ub_peak_bytes);
  CHECK(test::same_bits(outputs[0], compute_expected(call)));
}

TEST_CASE("corrupt dynamic_scatter_grad tiling data is reported or has no effect") {
  const Call call = generated(problem({60, 11}, 17, GENERATE("sum", "mean", "max"), 4));
  test::check_damaged_records(call);

  Tiling other = plan(call).tiling;
  other.tiling_key = 100 + (other.tiling_key + 1) % 3;
  Outputs outputs(call.op());
  CHECK(simulate(call, other, outputs).has(FindingKind::bad_record));
}

TEST_CASE("a row of the gradient is located on its voxel's core") {
  const Floats gradient(4);
  const Ints offsets = {1, 3};
  const Ints order = {0, 2, 3, 1};
  const Call call = DynamicScatterGradArgs{{gradient, {2, 2}}, offsets, order, {}, Reduce::sum};
  const Locator locate = make_locator(BoundCall(call), nullptr);
  CHECK(locate(0, 1).core == ElementLocation::kShared);
  CHECK(locate(0, 2).core == 1);
  CHECK(locate(0, 7).core == 0);
  CHECK(locate(0, 7).core_begin == 4);
  CHECK(locate(0, 7).burst_begin == 6);
}

TEST_CASE("a 16-bit gradient equals the f32 result, rounded once") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const std::string reduce = GENERATE("sum", "mean", "max");
  for (const std::int64_t channels : {1, 4, 8, 33}) {
    Problem described = problem({300, channels}, 70, reduce);
    described.dtype = dtype;
    const Call call = generated(described);
    const Tensor widened =
        test::tensor_of(DType::f32, {70, channels}, test::doubles_of(call.input(0)));
    const Tensor expected =
        test::tensor_of(dtype, {300, channels},
                        test::doubles_of(compute_expected(Call(call).set_input(0, widened))));
    Outputs outputs = test::guarded_outputs(call);
    run(call, outputs);
    CHECK(test::same_bits(outputs[0], expected));
    CHECK(test::same_bits(golden(call)[0], expected));
    CHECK(check(call, outputs).passed);
    CHECK_THROWS_AS(simulate(call, outputs), NoPlanError);
    outputs[0].data()[1] ^= std::byte{0x20};
    CHECK_FALSE(check(call, outputs).passed);
  }
}

}  // namespace npuref
