#include <vector>

#include <npuref/error.hpp>
#include <npuref/ops/add_layer_norm.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {

using namespace test;

TEST_CASE("add_layer_norm is right for every mix of types and form of bias") {
  using enum DType;
  const auto [x1, x2, gamma, y] = GENERATE(table<DType, DType, DType, DType>({
      {f32, f32, f32, f32},
      {f16, f16, f16, f16},
      {bf16, bf16, bf16, bf16},
      {f16, f16, f32, f16},
      {bf16, bf16, f32, bf16},
      {f32, f16, f32, f32},
      {bf16, f32, f32, f32},
  }));
  const std::string bias = GENERATE("none", "gamma", "x1");
  const int columns = GENERATE(5, 33, 701);  // The last is cut into chunks.
  CAPTURE(to_string(x1), to_string(x2), to_string(gamma), bias, columns);
  Problem problem{x1,
                  {23, columns},
                  {{"bias_shape", bias}, {"additional_output", true}},
                  Platform{"small", SocFamily::ascend910b, 2, 8192},
                  {{"x2", x2}, {"gamma", gamma}, {"beta", gamma}}};
  if (bias != "none") problem.input_dtypes["bias"] = y;
  const Call call = seeded("add_layer_norm", problem);
  CHECK(plan(call).tiling.tiling_key == (columns > 100 ? 1 : 0));

  const Outputs actual = run_everywhere(call);
  Values z = scaled_sum(1, input(call, "x1"), input(call, "x2"));
  if (bias != "none") z = scaled_sum(1, z, input(call, "bias"));
  const NormResult exact = layer_norm(z, input(call, "gamma"), input(call, "beta"), 1e-5F);
  CHECK(actual["y"].dtype() == y);
  check_close(actual["x"], z);
  check_close(actual["y"], exact.y);
  check_close(actual["mean"], exact.mean);
  check_close(actual["rstd"], exact.rstd);
}

TEST_CASE("add_layer_norm's built-in plan fills the buffer and is marked as not the vendor's") {
  const Plan planned = plan(describe("add_layer_norm", {DType::f32, {48000, 1024}}));
  // A row takes x1, x2, y and two statistics; beta, gamma and four scratch rows are fixed.
  CHECK(planned.tiling.as<RowRecord>().rows_per_tile == (196352 - 6 * 4096) / (3 * 4096 + 64));
  CHECK_FALSE(planned.is_vendor_tiling);
  CHECK_FALSE(planned.hazard);
}

TEST_CASE("add_layer_norm gives precomputed values through its typed form") {
  const std::vector<float> x1 = {1, 1};
  const std::vector<float> x2 = {0, 2};
  const std::vector<float> gamma = {2, 5};
  AddLayerNormArgs args{.x1 = x1, .x2 = x2, .gamma = gamma, .beta = x1, .bias = x2, .epsilon = 0};
  const auto [y, mean, rstd, x] = add_layer_norm(args);
  CHECK(doubles_of(y) == Values{-1, 6});
  CHECK(doubles_of(mean) == Values{3});
  CHECK(doubles_of(rstd) == Values{0.5});
  CHECK_FALSE(x.present());

  std::vector<float> sum(2);
  CHECK_THROWS_WITH(add_layer_norm(args, {.x = sum}), ContainsSubstring("additional_output"));
  args.additional_output = true;
  add_layer_norm(args, {.x = sum});
  CHECK(sum == std::vector<float>{1, 5});
}

TEST_CASE("add_layer_norm rejects types that do not go together") {
  const auto outputs_with = [](const char* name, DType dtype) {
    return infer_outputs(describe(
        "add_layer_norm", {DType::f16, {2, 8}, {{"bias_shape", "x1"}}, {}, {{name, dtype}}}));
  };
  CHECK_THROWS_AS(outputs_with("x2", DType::bf16), TypeError);
  CHECK_THROWS_AS(outputs_with("x2", DType::f32), TypeError);
  CHECK_THROWS_AS(outputs_with("beta", DType::f32), TypeError);
  CHECK_THROWS_AS(outputs_with("bias", DType::f32), TypeError);
}

}  // namespace npuref
