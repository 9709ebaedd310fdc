#include <vector>

#include <npuref/ops/deep_norm_grad.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {

using namespace test;

TEST_CASE("deep_norm_grad is correct on full and split rows") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const int columns = GENERATE(3, 16, 33, 701, 70001);
  CAPTURE(to_string(dtype), columns);
  const Call call = seeded("deep_norm_grad", {dtype,
                                              {columns > 1000 ? 3 : 41, columns},
                                              {{"alpha", -1.5}},
                                              Platform{"small", SocFamily::ascend910b, 2, 8192}});
  const Outputs actual = run_everywhere(call);
  const Values z = scaled_sum(-1.5, input(call, "x"), input(call, "gx"));
  const Values gamma = input(call, "gamma");
  const NormResult saved = layer_norm(z, gamma, gamma, 1e-6F);
  check_close(call.input("mean"), saved.mean);
  check_close(call.input("rstd"), saved.rstd);
  const NormGradients exact = layer_norm_grad(input(call, "dy"), z, gamma, saved);
  check_close(actual["dgx"], exact.dz);
  check_close(actual["dx"], scaled_sum(-1.5, exact.dz, {0}));
  check_close(actual["dgamma"], exact.dgamma);
  check_close(actual["dbeta"], exact.dbeta);
}

TEST_CASE("deep_norm_grad gives precomputed values through its typed form") {
  // z = 2x = [-2, 0, 2] and g = [3, 0, 0]; with rstd 0.5, mean(g) = 1 and mean(g * unit) = -1.
  const std::vector<float> dy = {3, 0, 0};
  const std::vector<float> x = {-1, 0, 1};
  const std::vector<float> zeros(3);
  const std::vector<float> ones(3, 1);
  const std::vector<float> mean = {0};
  const std::vector<float> rstd = {0.5F};
  const DeepNormGradArgs args{
      .dy = dy, .x = x, .gx = zeros, .gamma = ones, .mean = mean, .rstd = rstd, .alpha = 2};
  const auto [dx, dgx, dbeta, dgamma] = deep_norm_grad(args);
  check_close(dgx, {0.5, -0.5, 0});
  check_close(dx, {1, -1, 0});
  check_close(dgamma, {-3, 0, 0});
  std::vector<float> builtin_dbeta(3);
  deep_norm_grad(args, {.dbeta = builtin_dbeta});
  CHECK(builtin_dbeta == dy);
}

}  // namespace npuref
