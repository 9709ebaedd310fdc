#include <bit>
#include <cfenv>
#include <cmath>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/ops/deep_norm.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;

Platform with(std::int64_t cores, std::int64_t ub_bytes) {
  return {"test", SocFamily::ascend910b, cores, ub_bytes};
}

void check_against_loops(const Problem& problem) {
  CAPTURE(to_string(problem.dtype), to_string(problem.shape));
  const Call call = seeded("deep_norm", problem);
  const Outputs actual = run_everywhere(call);
  const NormResult exact = layer_norm(scaled_sum(0.3F, input(call, "x"), input(call, "gx")),
                                      input(call, "gamma"), input(call, "beta"), 1e-6F);
  check_close(actual["y"], exact.y);
  check_close(actual["mean"], exact.mean);
  check_close(actual["rstd"], exact.rstd);
}

}  // namespace

TEST_CASE("deep_norm's tiling data for a precomputed problem") {
  const auto planned = plan<DeepNormRecord>(
      {.dtype = DType::f16, .shape = {4, 128, 1024}, .platform = with(48, 196608)});
  CHECK(planned.record.num_core == 47);
  CHECK(planned.record.l_firstdim_per_core == 6);
  CHECK(planned.record.first_dim_per_times == 11);
  CHECK(planned.record.ave_str == std::bit_cast<std::uint32_t>(0x1p-10F));
  CHECK(planned.tiling.tiling_key == 1);
  CHECK(planned.tiling.bytes().size() == 48);
  CHECK(planned.tiling.words().starts_with(std::to_string(47 + (std::int64_t{1024} << 32)) + " "));
  // x, gx and y; beta and gamma; the statistics; four f32 rows; two f32 tiles.
  CHECK(planned.ub_peak_bytes == 3 * 22528 + 2 * 2048 + 2 * 352 + 4 * 4096 + 2 * 45056);
}

TEST_CASE("deep_norm's mode changes at fixed row lengths") {
  const auto [dtype, columns, key, chunk] = GENERATE(table<DType, int, int, unsigned>({
      {DType::bf16, 500, 16, 0},
      {DType::bf16, 501, 0, 0},
      {DType::f32, 4096, 2, 0},
      {DType::f32, 4097, 6, 2064},
      {DType::f32, 8192, 6, 4096},
      {DType::f32, 8193, 14, 2736},
      {DType::f16, 15360, 5, 3840},
      {DType::f16, 15361, 13, 3856},
  }));
  const auto planned = plan<DeepNormRecord>({.dtype = dtype, .shape = {3, columns}});
  CHECK(planned.tiling.tiling_key == key);
  CHECK(planned.record.updated_last_dim == chunk);
  CHECK_FALSE(planned.hazard);
}

TEST_CASE("deep_norm's hazards are found without allocating") {
  const auto [dtype, shape, ub_bytes, reason] = GENERATE(table<DType, Shape, int, std::string>({
      {DType::f16, {65536, 65537, 1}, 196608, "row count"},
      {DType::f16, {1, 4294967304}, 196608, "row length"},
      {DType::f32, {40, 4096}, 131072, "no row in a tile"},
      {DType::f16, {2992600, 4096}, 196608, "31-bit"},
      {DType::f32, {40, 8192}, 163840, "180288 bytes"},
  }));
  const Plan planned =
      plan(describe("deep_norm", {.dtype = dtype, .shape = shape, .platform = with(40, ub_bytes)}));
  CHECK_THAT(planned.hazard.value_or(""), ContainsSubstring(reason));
}

TEST_CASE("deep_norm is right in every mode and at every tail") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  for (const int columns : {1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 63, 65, 126}) {
    check_against_loops({.dtype = dtype, .shape = {70, columns}, .platform = with(2, 196352)});
  }
  for (const int columns : {500, 501, 4096, 4097, 8192, 8193, 15360, 15361}) {
    check_against_loops({.dtype = dtype, .shape = {7, columns}, .platform = with(3, 196352)});
  }
  check_against_loops({.dtype = dtype, .shape = {2, 140001}});
  check_against_loops(
      {.dtype = dtype, .shape = {3, 5, 4, 6}, .attributes = {{"gamma_rank", std::int64_t{2}}}});
}

// Odd rows meet every offset from gamma within a page, so both directions of writing are taken.
TEST_CASE("deep_norm gives the same bits when it streams its output") {
  const auto [dtype, columns] =
      GENERATE(table<DType, int>({{DType::f32, 1101}, {DType::bf16, 2203}}));
  static_cast<void>(
      run_everywhere(seeded("deep_norm", {.dtype = dtype, .shape = {2000, columns}})));
}

TEST_CASE("deep_norm keeps the variance of a row far from zero") {
  const std::vector<float> zeros(4);
  const std::vector<float> ones(4, 1);
  const std::vector<float> gx = {40000, 40001, 40002, 40003};
  const auto [mean, rstd, y] =
      deep_norm({.x = zeros, .gx = gx, .beta = zeros, .gamma = ones, .epsilon = 1e-5F});
  check_close(y, {-1.341635, -0.447212, 0.447212, 1.341635});
  CHECK(mean.values<float>()[0] == 40001.5F);
  CHECK(rstd.shape() == Shape{1});
}

TEST_CASE("deep_norm runs what the vendor does not plan") {
  const auto [description, problem] = GENERATE(table<std::string, Problem>({
      {"no leading axis", {.shape = {40}}},
      {"no rows", {.shape = {0, 40}}},
      {"nine axes", {.shape = {2, 1, 1, 1, 1, 1, 1, 1, 40}}},
      {"another SoC", {.shape = {2, 40}, .platform = find_platform("ascend950")}},
      {"bf16 on 310P", {.dtype = DType::bf16, .shape = {2, 40}, .platform = find_platform("310p")}},
  }));
  CAPTURE(description);
  const Call call = seeded("deep_norm", problem);
  CHECK_THROWS_AS(plan(call), NoPlanError);
  check_close(run(call)["y"], layer_norm(scaled_sum(0.3F, input(call, "x"), input(call, "gx")),
                                         input(call, "gamma"), input(call, "beta"), 1e-6F)
                                  .y);
}

TEST_CASE("deep_norm has one NaN, and ignores the caller's rounding mode") {
  const std::vector<float> x = {-NAN, 1, INFINITY, -INFINITY, 0.1F, 0.7F};
  const std::vector<float> ones(2, 1);
  const DeepNormArgs args{.x = {x, {3, 2}}, .gx = {x, {3, 2}}, .beta = ones, .gamma = ones};
  const Outputs outputs = run_everywhere(args);
  for (const std::string_view name : {"mean", "rstd", "y"}) {
    CHECK(std::bit_cast<std::uint32_t>(outputs[name].values<float>()[0]) == 0x7FC00000);
    CHECK(std::bit_cast<std::uint32_t>(outputs[name].values<float>()[1]) == 0x7FC00000);
  }
  std::fesetround(FE_UPWARD);
  const Outputs upward = run(args);
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(same_bits(upward, outputs));
}

TEST_CASE("deep_norm rejects bad operands and writes nothing") {
  std::vector<float> x(6, 1);
  std::vector<float> y(6, 7);
  const std::vector<float> row(3, 1);
  const std::vector<double> wide(6);
  const DeepNormArgs good{.x = {x, {2, 3}}, .gx = {x, {2, 3}}, .beta = row, .gamma = row};
  const auto message = [&](auto change, DeepNormOutputs outputs = {}) -> std::string {
    DeepNormArgs args = good;
    change(args);
    if (!outputs.y.present()) outputs.y = {y, {2, 3}};
    try {
      deep_norm(args, outputs);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  };
  const auto same = [](DeepNormArgs&) {};
  CHECK(message([&](auto& args) { args.gx = {x, {3, 2}}; }) ==
        "deep_norm: gx has shape [3, 2], but must be [2, 3] to match x; reshape it");
  CHECK_THAT(message([&](auto& args) { args.gamma = x; }),
             ContainsSubstring("must be [3] to match x"));
  CHECK_THAT(message([&](auto& args) { args.x = {wide, {2, 3}}; }), ContainsSubstring("dtype f64"));
  CHECK_THAT(message([&](auto& args) { args.beta = {}; }), ContainsSubstring("beta is required"));
  CHECK_THAT(message(same, {.y = {x, {2, 3}}}), ContainsSubstring("y overlaps input x"));
  CHECK_THAT(message(same, {.mean = {y.data(), {2, 1}}}),
             ContainsSubstring("overlaps output mean"));
  CHECK_THAT(message(same, {.y = y}), ContainsSubstring("y has shape [6]"));
  CHECK(y == std::vector<float>(6, 7));
}

TEST_CASE("deep_norm tiling data that drops a row is reported with the unwritten output") {
  const Call call = seeded("deep_norm", {.shape = {100, 64}});
  Tiling tiling = plan(call).tiling;
  tiling.set("nl_firstdim_per_core", 2);
  Outputs outputs(call.op());
  const sim::Report report = simulate(call, tiling, outputs);
  CHECK(report.has(sim::FindingKind::bad_record));
  CHECK(report.has(sim::FindingKind::unwritten_output));
}

TEST_CASE("a float stored in an integer field is reported as a number") {
  const Call call = seeded("deep_norm", {.shape = {100, 64}});
  const auto [field, expected] = GENERATE(table<std::string, std::string>(
      {{"eps_str", "1e-06"}, {"ave_str", "0.015625"}, {"alpha_str", "0.3"}}));
  Tiling tiling = plan(call).tiling;
  tiling.set(field, std::bit_cast<std::uint32_t>(0.5F));
  Outputs outputs(call.op());
  const sim::Report report = simulate(call, tiling, outputs);
  CHECK_THAT(report.findings.at(0).message,
             ContainsSubstring(field + " is 0.5, but should be " + expected));
  CHECK(report.differences.at(0).planned == expected);
}

}  // namespace npuref
