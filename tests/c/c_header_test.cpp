#include <array>
#include <cstring>
#include <string>
#include <vector>

#include <npuref/npuref.h>
#include <npuref/ops/deep_norm.hpp>

#include "support/catch.hpp"

namespace {

struct Fixture {
  std::vector<float> x = std::vector<float>(600);
  std::vector<float> gx = x;
  std::vector<float> y = x;
  std::vector<float> beta = std::vector<float>(6);
  std::vector<float> gamma = beta;
  std::array<npuref_tensor, 4> inputs = {{{"x", x.data(), "f32", 2, {100, 6}},
                                          {"gx", gx.data(), "float32", 2, {100, 6}},
                                          {"beta", beta.data(), "f32", 1, {6}},
                                          {"gamma", gamma.data(), "f32", 1, {6}}}};
  npuref_tensor output = {"y", y.data(), "f32", 2, {100, 6}};
  npuref_call call = {"DeepNorm", inputs.data(), inputs.size(),
                      "alpha=2, seed=5 cores=7 soc=910b3"};
};

}  // namespace

TEST_CASE_METHOD(Fixture, "the C header generates, runs and checks") {
  REQUIRE(npuref_generate(&call) == NPUREF_OK);
  CHECK(x != gx);
  REQUIRE(npuref_run(&call, &output, 1) == NPUREF_OK);
  const auto typed = npuref::deep_norm(
      {.x = {x, {100, 6}}, .gx = {gx, {100, 6}}, .beta = beta, .gamma = gamma, .alpha = 2});
  CHECK(std::ranges::equal(typed.y.values<float>(), y));
  CHECK(npuref_check(&call, &output, 1) == NPUREF_OK);

  std::vector<float> exact(600);
  const npuref_tensor golden = {"y", exact.data(), "f32", 2, {100, 6}};
  REQUIRE(npuref_golden(&call, &golden, 1) == NPUREF_OK);
  CHECK(npuref_compare(&output, &golden, nullptr) == NPUREF_OK);
  y[599] += 0.01F;
  CHECK(npuref_check(&call, &output, 1) == NPUREF_FAILED);
  CHECK_THAT(npuref_report(), ContainsSubstring("[99, 5]"));
  CHECK(npuref_compare(&output, &golden, "rule=torch") == NPUREF_FAILED);
  CHECK(npuref_compare(&output, &golden, "atol=0.1") == NPUREF_OK);
}

TEST_CASE_METHOD(Fixture, "the C header plans, and simulates a record") {
  npuref_tiling tiling{};
  REQUIRE(npuref_plan(&call, &tiling) == NPUREF_OK);
  CHECK(tiling.block_dim == 7);
  CHECK(tiling.tiling_key == 18);
  CHECK(tiling.size == 48);
  CHECK(npuref_sim(&call, &tiling) == NPUREF_OK);
  --tiling.bytes[16];  // l_firstdim_per_core
  CHECK(npuref_sim(&call, &tiling) == NPUREF_FAILED);
  CHECK_THAT(npuref_report(), ContainsSubstring("unwritten_output"));
  call.options = "dry_run=true";
  CHECK(npuref_sim(&call, &tiling) == NPUREF_FAILED);
  CHECK(npuref_sim(&call, nullptr) == NPUREF_OK);
  call.options = "dry_run=maybe";
  CHECK(npuref_sim(&call, nullptr) == NPUREF_BAD_INPUT);
  call.options = "ub_bytes=64";
  CHECK(npuref_plan(&call, nullptr) == NPUREF_FAILED);

  npuref_tensor mean = {"mean", nullptr, nullptr, 0, {}};
  REQUIRE(npuref_describe_output(&call, &mean) == NPUREF_OK);
  CHECK(std::string(mean.dtype) == "f32");
  CHECK(std::vector(mean.shape, mean.shape + mean.rank) == std::vector<std::int64_t>{100, 1});
}

TEST_CASE_METHOD(Fixture, "the C header turns bad input into a status and a message") {
  const auto error = [&] {
    CHECK(npuref_run(&call, &output, 1) == NPUREF_BAD_INPUT);
    return std::string(npuref_report());
  };
  CHECK(npuref_run(nullptr, &output, 1) == NPUREF_BAD_INPUT);
  CHECK(npuref_run(&call, nullptr, 0) == NPUREF_BAD_INPUT);
  output.data = nullptr;
  CHECK_THAT(error(), ContainsSubstring("y is f32 [100, 6] but has no data"));
  inputs[3].rank = 17;
  CHECK_THAT(error(), ContainsSubstring("rank 17"));
  inputs[1].name = "x";
  CHECK_THAT(error(), ContainsSubstring("listed twice"));
  call.options = "alpha = 2";
  CHECK_THAT(error(), ContainsSubstring("NAME=VALUE"));
  call.options = "alfa=2";
  CHECK_THAT(error(), ContainsSubstring("no attribute named 'alfa'"));
}
