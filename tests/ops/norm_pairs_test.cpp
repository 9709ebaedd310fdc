#include <numeric>
#include <string>

#include <npuref/runtime.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {

using namespace test;

TEST_CASE("each backward norm, chained to its forward, matches finite differences") {
  // The gradient outputs for the first addend, the second, gamma and beta.
  using Names = std::vector<std::string>;
  const auto [op, alpha, epsilon, inputs,
              gradients] = GENERATE(table<std::string, double, double, Names, Names>({
      {"deep_norm", 0.3F, 1e-6F, {"x", "gx", "gamma", "beta"}, {"dx", "dgx", "dgamma", "dbeta"}},
      {"add_layer_norm", 1, 1e-5F, {"x1", "x2", "gamma", "beta"}, {"dx", "dx", "dgamma", "dbeta"}},
  }));
  const Problem problem{DType::f32, {3, 2, 5}, {{"gamma_rank", std::int64_t{2}}}};
  const Call forward = seeded(op, problem);
  const Outputs saved = run(forward);
  Call backward = seeded(op + "_grad", problem);
  for (std::size_t index = 0; index < 3; ++index) {
    backward.set_input(inputs[index], forward.input(inputs[index]));
  }
  backward.set_input("mean", saved["mean"]).set_input("rstd", saved["rstd"]);
  const Outputs actual = run(backward);

  std::vector<Values> point;
  for (const std::string& name : inputs) point.push_back(input(forward, name));
  const Values dy = input(backward, "dy");
  const auto loss = [&, alpha = alpha, epsilon = epsilon] {
    const Values y =
        layer_norm(scaled_sum(alpha, point[0], point[1]), point[2], point[3], epsilon).y;
    return std::inner_product(y.begin(), y.end(), dy.begin(), 0.0);
  };
  constexpr double kStep = 1e-5;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    Values slopes;
    for (double& value : point[index]) {
      const double centre = value;
      value = centre + kStep;
      const double above = loss();
      value = centre - kStep;
      slopes.push_back((above - loss()) / (2 * kStep));
      value = centre;
    }
    CAPTURE(op, inputs[index]);
    check_close(actual[gradients[index]], slopes);
  }
}

TEST_CASE("threads may share a long row without changing a bit") {
  const auto* op = GENERATE("deep_norm", "add_layer_norm", "deep_norm_grad", "add_layer_norm_grad");
  const auto [dtype, rows] =
      GENERATE(table<DType, std::int64_t>({{DType::f32, 1}, {DType::bf16, 1}, {DType::f16, 3}}));
  CAPTURE(op, dtype, rows);
  const Call call = seeded(op, {dtype, {rows, 300'007}});
  const Outputs expected = run_everywhere(call);
  with_threads(8, [&] { CHECK(same_bits(run(call), expected)); });
}

}  // namespace npuref
