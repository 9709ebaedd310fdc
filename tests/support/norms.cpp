#include "support/norms.hpp"

#include <algorithm>
#include <cmath>

#include <npuref/generate.hpp>
#include <npuref/runtime.hpp>
#include <npuref/simulate.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {

Values scaled_sum(double alpha, const Values& a, const Values& b) {
  Values sum(a.size());
  for (std::size_t at = 0; at < a.size(); ++at) sum[at] = alpha * a[at] + b[at % b.size()];
  return sum;
}

NormResult layer_norm(const Values& z, const Values& gamma, const Values& beta, double epsilon) {
  const std::size_t width = gamma.size();
  NormResult result;
  for (std::size_t start = 0; start < z.size(); start += width) {
    double mean = 0;
    double variance = 0;
    for (std::size_t j = 0; j < width; ++j) mean += z[start + j] / static_cast<double>(width);
    for (std::size_t j = 0; j < width; ++j) {
      variance += (z[start + j] - mean) * (z[start + j] - mean) / static_cast<double>(width);
    }
    const double rstd = 1 / std::sqrt(variance + epsilon);
    for (std::size_t j = 0; j < width; ++j) {
      result.y.push_back((z[start + j] - mean) * rstd * gamma[j] + beta[j]);
    }
    result.mean.push_back(mean);
    result.rstd.push_back(rstd);
  }
  return result;
}

NormGradients layer_norm_grad(const Values& dy, const Values& z, const Values& gamma,
                              const NormResult& saved) {
  const std::size_t width = gamma.size();
  NormGradients result{{}, Values(width), Values(width)};
  for (std::size_t row = 0; row < saved.mean.size(); ++row) {
    const double* incoming = &dy[row * width];
    const auto unit = [&](std::size_t j) {
      return (z[row * width + j] - saved.mean[row]) * saved.rstd[row];
    };
    double mean_g = 0;
    double mean_g_unit = 0;
    for (std::size_t j = 0; j < width; ++j) {
      mean_g += incoming[j] * gamma[j] / static_cast<double>(width);
      mean_g_unit += incoming[j] * gamma[j] * unit(j) / static_cast<double>(width);
      result.dgamma[j] += incoming[j] * unit(j);
      result.dbeta[j] += incoming[j];
    }
    for (std::size_t j = 0; j < width; ++j) {
      result.dz.push_back(saved.rstd[row] *
                          (incoming[j] * gamma[j] - mean_g - unit(j) * mean_g_unit));
    }
  }
  return result;
}

Values input(const Call& call, std::string_view name) { return doubles_of(call.input(name)); }

Call seeded(std::string_view op, const Problem& problem) {
  const auto seed = static_cast<std::uint64_t>(problem.shape.elements());
  return with_guarded_inputs(generate(describe(op, problem), {.seed = seed}));
}

void check_close(const TensorView& got, const Values& exact) {
  const Values values = doubles_of(got);
  REQUIRE(values.size() == exact.size());
  const double rounding = got.dtype() == DType::bf16  ? 0x1p-8
                          : got.dtype() == DType::f16 ? 0x1p-11
                                                      : 0;
  double scale = 1;
  for (const double value : exact) scale = std::max(scale, std::abs(value));
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const double allowed = rounding * std::abs(exact[at]) + 1e-5 * scale;
    if (!(std::abs(values[at] - exact[at]) <= allowed) && wrong++ == 0) {
      UNSCOPED_INFO("element " << at << " is " << values[at] << ", not " << exact[at]);
    }
  }
  CHECK(wrong == 0);
}

Outputs run_everywhere(const Call& call) {
  const auto run_guarded = [&] {
    Outputs outputs = guarded_outputs(call);
    run(call, outputs);
    return outputs;
  };
  Outputs expected = run_guarded();
  for_each_isa([&] { CHECK(same_bits(run_guarded(), expected)); });
  for (const std::int64_t threads : {1, 3}) {
    with_threads(threads, [&] { CHECK(same_bits(run_guarded(), expected)); });
  }
  Outputs simulated = guarded_outputs(call);
  CHECK_FALSE(simulate(call, simulated).has_fault());
  CHECK(same_bits(simulated, expected));
  return expected;
}

}  // namespace npuref::test
