#include <cmath>
#include <string>
#include <vector>

#include <npuref/generate.hpp>

#include "huge/engines.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

constexpr std::int64_t kWidth = 1024;
constexpr std::int64_t kPeriodRows = 3072;
constexpr std::int64_t kPeriods = kPast31Bits / (kPeriodRows * kWidth);
constexpr double kF16Tolerance = 1e-3;
constexpr double kF32Tolerance = 1e-5;
constexpr double kLongSumTolerance = 1e-3;  // The rows past 2^31 are 3 % of all.

using Doubles = std::vector<double>;

/// The float64 formulas of all four norms, over one period of rows.
struct Truth {
  Doubles mean, rstd, y, dx, dgx;
  Doubles dgamma = Doubles(kWidth), dbeta = Doubles(kWidth);
};

Doubles input_or_zeros(const Call& call, std::string_view name, std::int64_t count) {
  const bool has_it = std::ranges::count(call.op().inputs, name, &TensorInfo::name) != 0;
  return has_it ? doubles_of(call.input(name)) : Doubles(count);
}

template <class Term>
double row_mean(const Term& term) {
  double sum = 0;
  for (std::int64_t column = 0; column < kWidth; ++column) sum += term(column);
  return sum / kWidth;
}

Truth truth_of(const Call& period, bool is_deep) {
  const double alpha = is_deep ? 0.3F : 1;
  const double epsilon = is_deep ? 1e-6F : 1e-5F;
  const Doubles scaled = doubles_of(period.input(is_deep ? "x" : "x1"));
  const Doubles added = doubles_of(period.input(is_deep ? "gx" : "x2"));
  const Doubles gamma = doubles_of(period.input("gamma"));
  const Doubles beta = input_or_zeros(period, "beta", kWidth);
  const Doubles dy = input_or_zeros(period, "dy", kPeriodRows * kWidth);
  Truth truth;
  for (std::int64_t row = 0; row < kPeriodRows * kWidth; row += kWidth) {
    const auto sum = [&](std::int64_t at) { return alpha * scaled[row + at] + added[row + at]; };
    const double mean = row_mean(sum);
    const double variance = row_mean([&](std::int64_t at) { return std::pow(sum(at) - mean, 2); });
    const double rstd = 1 / std::sqrt(variance + epsilon);
    const auto normal = [&](std::int64_t at) { return (sum(at) - mean) * rstd; };
    const auto weighted = [&](std::int64_t at) { return dy[row + at] * gamma[at]; };
    const double shift = row_mean(weighted);
    const double slope = row_mean([&](std::int64_t at) { return weighted(at) * normal(at); });
    truth.mean.push_back(mean);
    truth.rstd.push_back(rstd);
    for (std::int64_t at = 0; at < kWidth; ++at) {
      truth.y.push_back(normal(at) * gamma[at] + beta[at]);
      truth.dgx.push_back(rstd * (weighted(at) - shift - normal(at) * slope));
      truth.dx.push_back(alpha * truth.dgx.back());
      truth.dgamma[at] += kPeriods * dy[row + at] * normal(at);
      truth.dbeta[at] += kPeriods * dy[row + at];
    }
  }
  return truth;
}

/// The output starts with `expected`, and then repeats.
void expect_near(const Outputs& outputs, std::string_view name, const Doubles& expected,
                 double tolerance, double scale = 1) {
  CAPTURE(name);
  const Tensor& output = outputs[name];
  const Doubles got = doubles_of({output.data(), output.dtype(), {std::ssize(expected)}});
  std::int64_t wrong = 0;
  for (std::size_t at = 0; at < got.size(); ++at) {
    const double allowed = tolerance * (std::abs(expected[at]) + scale);
    wrong += std::abs(got[at] - expected[at]) <= allowed ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(repeats(output, std::ssize(expected)));
}

Call repeated(const Call& period) {
  Call call = period;
  for (const TensorInfo& info : period.op().inputs) {
    const TensorView& input = period.input(info.name);
    if (!input.present() || input.shape().rank() == 1) continue;
    call.set_input(info.name,
                   periodic(input, {kPeriods * kPeriodRows, input.elements() / kPeriodRows}));
  }
  return call;
}

void verify_forward(std::string_view op, bool is_deep) {
  const Call period = generate(describe(op, {DType::f16, {kPeriodRows, kWidth}}));
  const Truth truth = truth_of(period, is_deep);
  verify_each_engine(repeated(period), [&](const Outputs& outputs) {
    expect_near(outputs, "y", truth.y, kF16Tolerance);
    expect_near(outputs, "mean", truth.mean, kF32Tolerance);
    expect_near(outputs, "rstd", truth.rstd, kF32Tolerance);
  });
}

void verify_backward(std::string_view op, bool is_deep) {
  // With a positive dy, rows that are left out or taken twice show in dbeta.
  const Call period = generate(describe(op, {DType::f16, {kPeriodRows, kWidth}}),
                               {.distributions = {{"dy", {.low = 0, .high = 2}}}});
  const Truth truth = truth_of(period, is_deep);
  verify_each_engine(repeated(period), [&](const Outputs& outputs) {
    expect_near(outputs, "dx", truth.dx, kF16Tolerance);
    if (is_deep) expect_near(outputs, "dgx", truth.dgx, kF16Tolerance);
    expect_near(outputs, "dbeta", truth.dbeta, kLongSumTolerance);
    // Its terms cancel to about this size.
    const double scale = kPeriods * std::sqrt(kPeriodRows);
    expect_near(outputs, "dgamma", truth.dgamma, kLongSumTolerance, scale);
  });
}

TEST_CASE("add_layer_norm past 2^31 elements") { verify_forward("add_layer_norm", false); }
TEST_CASE("deep_norm past 2^31 elements") { verify_forward("deep_norm", true); }
TEST_CASE("add_layer_norm_grad past 2^31 elements") {
  verify_backward("add_layer_norm_grad", false);
}
TEST_CASE("deep_norm_grad past 2^31 elements") { verify_backward("deep_norm_grad", true); }

}  // namespace
}  // namespace npuref::test
