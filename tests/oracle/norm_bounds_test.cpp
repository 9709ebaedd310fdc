#include <algorithm>
#include <cmath>
#include <limits>

#include <npuref/generate.hpp>
#include <npuref/half.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>
#include <npuref/testing/catch2.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;
using testing::Passes;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double largest_difference(const TensorView& got, const Values& exact) {
  const Values values = doubles_of(got);
  double largest = values.size() == exact.size() ? 0 : kInfinity;
  for (std::size_t at = 0; at < std::min(values.size(), exact.size()); ++at) {
    largest = std::max(largest, std::abs(values[at] - exact[at]));
  }
  return largest;
}

Outputs unrounded_golden(const Call& call) {
  Outputs rounded(call.op());
  Outputs unrounded(call.op());
  golden(call, rounded, {.unrounded = &unrounded});
  return unrounded;
}

/// deep_norm of gx alone, with gamma = 1 and beta = 0.
Call plain_norm(DType dtype, const Shape& shape, const Values& gx, double epsilon = 1e-6) {
  const Shape row = shape.last(1);
  Call call("deep_norm");
  call.set_input("x", tensor_of(dtype, shape, Values(gx.size())))
      .set_input("gx", tensor_of(dtype, shape, gx));
  call.set_input("gamma", tensor_of(dtype, row, Values(row[0], 1)));
  return call.set_input("beta", tensor_of(dtype, row, Values(row[0])))
      .set_attribute("epsilon", epsilon);
}

/// A kernel for one such row, with running f32 sums. `step` rounds each intermediate.
template <class Step>
Tensor running_kernel(const Call& call, bool one_pass, const Step& step) {
  const Values z = input(call, "gx");
  const auto count = static_cast<float>(z.size());
  float sum = 0;
  float squares = 0;
  for (const double value : z) sum += step(static_cast<float>(value));
  const float mean = step(sum / count);
  for (const double value : z) {
    const float term = step(step(static_cast<float>(value)) - (one_pass ? 0 : mean));
    squares += step(term * term);
  }
  const float rstd =
      step(1 / std::sqrt(step(squares / count - (one_pass ? mean * mean : 0)) + 1e-6F));
  Values y;
  for (const double value : z)
    y.push_back(step(step(step(static_cast<float>(value)) - mean) * rstd));
  return tensor_of(call.input("gx").dtype(), call.input("gx").shape(), y);
}

float unchanged(float value) { return value; }

Values wave(std::size_t count, double centre, double scale) {
  Values values(count);
  for (std::size_t at = 0; at < count; ++at)
    values[at] = centre + scale * std::sin(static_cast<double>(at * at));
  return values;
}

}  // namespace

TEST_CASE("the float64 formulas agree with plain loops, on any thread count") {
  const Shape shape = GENERATE(Shape{150, 7}, Shape{40, 1001}, Shape{3, 8192 * 2 + 5});
  const Call forward = seeded("add_layer_norm", {DType::f16, shape, {{"bias_shape", "gamma"}}});
  const NormResult result =
      layer_norm(scaled_sum(1, scaled_sum(1, input(forward, "x1"), input(forward, "x2")),
                            input(forward, "bias")),
                 input(forward, "gamma"), input(forward, "beta"), 1e-5F);
  CHECK(largest_difference(unrounded_golden(forward)["y"], result.y) < 1e-11);

  const Call backward = seeded("deep_norm_grad", {DType::bf16, shape});
  const NormGradients gradients = layer_norm_grad(
      input(backward, "dy"), scaled_sum(0.3F, input(backward, "x"), input(backward, "gx")),
      input(backward, "gamma"), {{}, input(backward, "mean"), input(backward, "rstd")});
  const Outputs exact = unrounded_golden(backward);
  CHECK(largest_difference(exact["dx"], scaled_sum(0.3F, gradients.dz, {0})) < 1e-11);
  CHECK(largest_difference(exact["dgamma"], gradients.dgamma) < 1e-11);
  CHECK(largest_difference(exact["dbeta"], gradients.dbeta) < 1e-11);
  for (const std::int64_t threads : {1, 5}) {
    with_threads(threads, [&] { CHECK(same_bits(unrounded_golden(backward), exact)); });
  }
  for_each_isa([&] { CHECK(same_bits(unrounded_golden(backward), exact)); });
}

TEST_CASE("npuref's own f32 results never fail on extreme data") {
  const std::string op =
      GENERATE("deep_norm", "add_layer_norm", "deep_norm_grad", "add_layer_norm_grad");
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const auto range = [](double low, double high) { return Distribution{.low = low, .high = high}; };
  const std::vector<Distribution> hard = {
      range(0.1, 0.1),        range(0, 0),
      range(1000, 1001),      range(-1e-3, 1e-3),
      range(-1e-40, 1e-40),   range(-1e-20, 1e-20),
      range(-6e4, 6e4),       range(-1e15, 1e15),
      range(-1e25, 1e25),     range(-3e38, 3e38),
      {.outliers = true},     {.specials = {kInfinity}},
      {.specials = {NAN, 0}}, {.specials = {kInfinity, -kInfinity}}};
  for (const Shape& shape : {Shape{40, 1}, Shape{60, 70}, Shape{0, 4}, Shape{2, 0}}) {
    const Call described = describe(op, {dtype, shape});
    for (std::size_t kind = 0; kind < hard.size(); ++kind) {
      // Each input alone is hard, then all are.
      const auto& inputs = described.op().inputs;
      for (std::size_t which = 0; which <= inputs.size(); ++which) {
        GenerateOptions options{.seed = kind};
        for (std::size_t index = 0; index < inputs.size(); ++index) {
          if ((which == index || which == inputs.size()) && described.input(index).present()) {
            options.distributions[std::string(inputs[index].name)] = hard[kind];
          }
        }
        CAPTURE(op, to_string(dtype), to_string(shape), kind, which);
        const Call call = generate(described, options);
        const Verdict verdict = check(call, run(call), {.diagnose = false});
        CAPTURE(to_text(verdict));
        CHECK((verdict.passed || verdict.inconclusive));
      }
    }
  }
}

TEST_CASE("running sums pass on sorted data, and do not fail on constant rows") {
  Values sorted = wave(20000, 0, 100);
  std::ranges::sort(sorted);
  for (const Values& row : {sorted, Values(20000, 0.1), Values(300, 77.7)}) {
    const Call call = plain_norm(DType::f32, {std::ssize(row)}, row);
    // On a constant row y is 0, and the mean's rounding error times rstd = 1000 is not near that.
    CHECK(get_result_name(check(call, {{"y", running_kernel(call, false, unchanged)}})) ==
          (row.front() == row.back() ? "inconclusive" : "pass"));
  }
}

TEST_CASE("a one-pass variance passes on centred data, and fails far from zero") {
  const Call centred = plain_norm(DType::f32, {5000}, wave(5000, 0.6, 1));
  CHECK_THAT(check(centred, {{"y", running_kernel(centred, true, unchanged)}}), Passes());
  const Call far = plain_norm(DType::f32, {4}, {40000, 40001, 40002, 40003});
  CHECK_THAT(check(far, {{"y", running_kernel(far, false, unchanged)}}), Passes());
  CHECK_FALSE(check(far, {{"y", running_kernel(far, true, unchanged)}}).passed);
}

TEST_CASE("a kernel that flushes subnormal inputs does not fail") {
  const Call call = plain_norm(DType::f32, {64}, wave(64, 0, 2e-38));
  const auto flushed = [](float value) { return std::isnormal(value) ? value : 0.0F; };
  const Tensor y = running_kernel(call, false, flushed);
  CHECK_FALSE(same_bits(y, running_kernel(call, false, unchanged)));
  CHECK(check(call, {{"y", y}}).inconclusive);
}

TEST_CASE("16-bit intermediates pass only when they are declared") {
  const Call call = plain_norm(DType::f16, {500}, wave(500, 1, 3));
  const Tensor y = running_kernel(call, false, [](float value) { return float{half(value)}; });
  CHECK_FALSE(check(call, {{"y", y}}).passed);
  CHECK_THAT(check(call, {{"y", y}}, {.intermediates = DType::f16}), Passes());
}

TEST_CASE("an output must overflow where the answer does, and no share of it is forgiven") {
  Call call = plain_norm(DType::f16, {2}, {-1, 1});
  call.set_input("gamma", tensor_of(DType::f16, {2}, {6e4, 6e4}))
      .set_input("beta", call.input("gamma"));
  const double low = doubles_of(run(call)["y"])[0];
  CHECK_THAT(check(call, {{"y", tensor_of(DType::f16, {2}, {low, kInfinity})}}), Passes());
  CHECK_FALSE(check(call, {{"y", tensor_of(DType::f16, {2}, {low, 65504})}}).passed);

  const Call wide = seeded("deep_norm", {DType::f32, {256, 1025}});
  const Outputs outputs = run(wide);
  for (std::size_t row = 1; row <= 256; ++row) outputs["y"].values<float>()[row * 1025 - 1] = NAN;
  CHECK(check(wide, outputs).output("y").mismatches == 256);
}

TEST_CASE("ill-conditioned rows come with a warning") {
  const auto warnings = [](const Call& call) {
    std::string all;
    for (const std::string& warning : check(call, run(call)).warnings) all += warning;
    return all;
  };
  CHECK(warnings(seeded("deep_norm", {DType::f32, {9, 300}})).empty());
  CHECK(warnings(seeded("add_layer_norm_grad", {DType::f32, {2000, 8}})).empty());
  CHECK_THAT(warnings(plain_norm(DType::f32, {300}, wave(300, 1e4, 0.1))),
             ContainsSubstring("ill-conditioned"));
}

}  // namespace npuref
