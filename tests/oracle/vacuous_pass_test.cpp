#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <npuref/generate.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/oracle/html_report.hpp>
#include <npuref/testing/catch2.hpp>

#include "simd/elements.hpp"
#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"
#include "support/toy_operator.hpp"

// Incorrect outputs that wide bounds admit must not pass, and correct ones must stay conclusive.
namespace npuref::test {
namespace {

using enum DType;
using testing::Passes;

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

Call generate_call(std::string_view op, const Problem& problem,
                   const std::vector<std::string>& inputs, const Distribution& distribution) {
  GenerateOptions options{.seed = 5};
  for (const std::string& name : inputs) options.distributions[name] = distribution;
  return generate(describe(op, problem), options);
}

Tensor make_constant(const TensorSpec& spec, double value) {
  return tensor_of(spec.dtype, spec.shape, Values(spec.shape.elements(), value));
}

/// Checks outputs that hold `value` throughout.
Verdict check_constant(const Call& call, const std::vector<std::string>& outputs, double value) {
  const Outputs expected = golden(call);
  std::vector<Tensor> owners;
  NamedTensors actual;
  for (const std::string& name : outputs) {
    actual[name] = owners.emplace_back(make_constant(expected[name].spec(), value));
  }
  return check(call, actual);
}

/// Whether an element differs by over a quarter of the larger of its own and the mean magnitude.
bool has_gross_error(const Values& actual, const Values& expected) {
  double mean_magnitude = 0;
  for (const double value : expected) {
    if (std::isfinite(value))
      mean_magnitude += std::abs(value) / static_cast<double>(expected.size());
  }
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double allowed = std::max(std::abs(expected[index]), mean_magnitude) / 4;
    if (std::isfinite(expected[index]) && !(std::abs(actual[index] - expected[index]) <= allowed)) {
      return true;
    }
  }
  return false;
}

TEST_CASE("an output of flushed subnormals is inconclusive") {
  const auto [dtype, magnitude] =
      GENERATE(table<DType, double>({{f16, 1e-5}, {f16, 1e-7}, {bf16, 1e-39}, {f32, 1e-40}}));
  CAPTURE(to_string(dtype), magnitude);
  const Call call = generate_call("deep_norm_grad", {dtype, {4, 64}}, {"dy"},
                                  {.low = -magnitude, .high = magnitude});
  const Verdict verdict = check_constant(call, {"dx", "dgx"}, 0);
  CHECK(verdict.inconclusive);
  CHECK_THAT(get_inconclusive_reason(verdict), ContainsSubstring("flushed"));
  CHECK(verdict.diagnosis.empty());
  CHECK_THAT(check(call, run(call)), Passes());
}

TEST_CASE("NaN after an overflowed intermediate is inconclusive, in every report") {
  const Call call = generate_call("deep_norm", {f32, {2, 8}}, {"x"}, {.low = -1e20, .high = 1e20});
  const Verdict verdict = check_constant(call, {"y", "rstd"}, kNotANumber);
  CHECK_FALSE(verdict.passed);
  CHECK(verdict.inconclusive);
  CHECK(verdict.output("rstd").inconclusive);
  CHECK(verdict.output("y").mismatches == 0);
  CHECK_THAT(to_text(verdict), ContainsSubstring("\nINCONCLUSIVE: deep_norm rstd, y under bound") &&
                                   ContainsSubstring("use inputs of smaller magnitude"));
  CHECK_THAT(
      to_json(verdict),
      ContainsSubstring(R"({"pass":false,"verdict":"inconclusive","reason":"rstd: element 0)") &&
          ContainsSubstring(R"("rstd":{"pass":false,"verdict":"inconclusive")"));
  CHECK_THAT(to_html(verdict), ContainsSubstring(R"(<h1 class="inconclusive">INCONCLUSIVE)"));
  CHECK_THAT(check(call, golden(call)), Passes());
}

TEST_CASE("a failure takes precedence over an inconclusive output") {
  const Call call = generate_call("deep_norm", {f32, {2, 8}}, {"x"}, {.low = -1e20, .high = 1e20});
  const Verdict verdict = check_constant(call, {"y", "mean"}, 0);
  CHECK(verdict.output("y").inconclusive);
  CHECK(get_result_name(verdict) == "fail");
  REQUIRE(verdict.diagnosis.size() == 1);
  CHECK(verdict.diagnosis[0].output == "mean");
}

TEST_CASE("zeros do not pass on rows whose mean is far larger than their spread") {
  const Call call =
      generate_call("deep_norm", {f32, {2, 64}}, {"x", "gx"}, {.low = 1e5, .high = 100001});
  CHECK_FALSE(check_constant(call, {"y"}, 0).passed);
  CHECK_THAT(check(call, golden(call)), Passes());
}

TEST_CASE("no constant or half-written output passes, on any data") {
  using Names = std::vector<std::string>;
  const auto [op, problem, inputs] = GENERATE(table<std::string, Problem, Names>({
      {"deep_norm", {f32, {6, 64}}, {"x", "gx"}},
      {"deep_norm", {f16, {6, 64}}, {"gamma", "beta"}},
      {"add_layer_norm", {bf16, {6, 64}}, {"x1", "x2"}},
      {"deep_norm_grad", {f32, {6, 64}}, {"x", "gx"}},
      {"deep_norm_grad", {f16, {6, 64}}, {"dy"}},
      {"add_layer_norm_grad", {f32, {6, 64}}, {"dy"}},
      {"add_layer_norm_grad", {bf16, {6, 64}}, {"x1", "x2"}},
      {"dynamic_scatter", {f32, {200, 4}, {{"reduce", "sum"}}}, {"feats"}},
      {"dynamic_scatter", {f32, {200, 4}, {{"reduce", "mean"}}}, {"feats"}},
      {"dynamic_scatter", {f32, {200, 4}, {{"reduce", "max"}}}, {"feats"}},
      {"dynamic_scatter_grad",
       {f32, {200, 4}, {{"reduce", "mean"}, {"voxels", std::int64_t{30}}}},
       {"grad_voxel_feats"}},
      {"histogram", {f32, {500}}, {"x"}},
      {"histc", {f32, {500}}, {"x"}},
      {"matrix_diag", {f32, {3, 8}}, {"x"}},
  }));
  const std::vector<std::pair<double, double>> ranges = {
      {-5, 5},       {-1e-6, 1e-6}, {-1e-40, 1e-40}, {1000, 1001},
      {1e5, 100001}, {-6e4, 6e4},   {-1e20, 1e20},   {-1e38, 1e38}};
  for (const auto& [low, high] : ranges) {
    const Call call = generate_call(op, problem, inputs, {.low = low, .high = high});
    const Outputs golden_outputs = golden(call);
    CHECK_THAT(check(call, golden_outputs), Passes());
    for (const auto& [name, tensor] : named_tensors(golden_outputs)) {
      const Values expected = doubles_of(tensor);
      Values half_written = expected;
      std::fill(half_written.begin() + std::ssize(expected) / 2, half_written.end(), 0.0);
      std::vector<Values> faults = {Values(expected.size(), 0), Values(expected.size(), 1)};
      if (is_real_float(tensor.dtype())) faults.emplace_back(expected.size(), kNotANumber);
      // Up to half of an output may be flushed subnormals.
      if (high > 1) faults.push_back(half_written);
      for (std::size_t fault = 0; fault < faults.size(); ++fault) {
        if (!has_gross_error(faults[fault], expected)) continue;
        const Tensor actual = tensor_of(tensor.dtype(), tensor.shape(), faults[fault]);
        for (const DType intermediates : {f32, f16, bf16}) {
          const Verdict verdict =
              check(call, {{name, actual}}, {.intermediates = intermediates, .diagnose = false});
          CAPTURE(op, to_string(problem.dtype), inputs[0], low, name, fault,
                  to_string(intermediates));
          CHECK_FALSE(verdict.passed);
        }
      }
    }
  }
}

TEST_CASE("a gradient that cancels to rounding noise passes") {
  const std::string op = GENERATE("deep_norm_grad", "add_layer_norm_grad");
  const DType dtype = GENERATE(f32, f16, bf16);
  const std::int64_t width = GENERATE(1, 2);
  const std::vector<std::string> addends = op == "deep_norm_grad"
                                               ? std::vector<std::string>{"x", "gx"}
                                               : std::vector<std::string>{"x1", "x2"};
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    CAPTURE(op, to_string(dtype), width, seed);
    const Call call = generate_call(op, {dtype, {2000, width}}, addends,
                                    standard_distribution(InputMix::l0, seed));
    CHECK_THAT(check(call, run(call)), Passes());
  }
}

TEST_CASE("a comparison of no element is inconclusive under every rule, unless there is none") {
  const Rule rule = GENERATE(from_range(all_rules()));
  if (rule == Rule::quant) return;  // It takes no float type.
  CAPTURE(to_string(rule));
  const auto compare_with_itself = [&](const Tensor& tensor) {
    const bool is_level = rule == Rule::l0 || rule == Rule::l1 || rule == Rule::l2;
    return compare(tensor, tensor,
                   {.rules = {{rule}}, .baseline = is_level ? TensorView(tensor) : TensorView()});
  };
  // Under `torch`, NaN matches nothing.
  const bool is_torch = rule == Rule::torch;
  Values values(5000, kNotANumber);
  CHECK(get_result_name(compare_with_itself(tensor_of(f32, {5000}, values))) ==
        (is_torch ? "fail" : "inconclusive"));
  values.back() = 1;
  CHECK(compare_with_itself(tensor_of(f32, {5000}, values)).passed == !is_torch);
  CHECK_THAT(compare_with_itself(tensor_of(f32, {0, 3}, {})), Passes());
}

TEST_CASE("a check of undefined elements alone is inconclusive") {
  const std::vector<float> x = {1, 2};
  const Call call = ToyOperator::call(x);
  const Outputs outputs = run(call);
  CHECK(check(call, {{"flags", outputs["flags"]}}).inconclusive);
  CHECK_THAT(check(call, outputs), Passes());
}

TEST_CASE("NaN that the inputs require throughout is a pass") {
  const Call call =
      generate_call("deep_norm", {f16, {3, 8}}, {"x"}, {.low = kNotANumber, .high = kNotANumber});
  CHECK_THAT(check_constant(call, {"y"}, kNotANumber), Passes());
  CHECK(get_result_name(check_constant(call, {"y"}, 0)) == "fail");
}

TEST_CASE("a mutation that only widens the bounds is not named as a cause") {
  const std::int64_t row_count = GENERATE(4, 100);
  const Verdict verdict = check_constant(seeded("deep_norm", {f16, {row_count, 1}}), {"y"}, 0);
  REQUIRE(verdict.diagnosis.size() == 1);
  CHECK(to_string(verdict.diagnosis[0].cause) == (row_count == 4 ? "unknown" : "unwritten"));
}

TEST_CASE("a scatter that loses or adds a voxel fails, with both voxel counts") {
  const Call call = seeded("dynamic_scatter", {f32, {200, 4}, {{"voxels", std::int64_t{30}}}});
  const Outputs outputs = run(call);
  const std::string name = GENERATE("voxel_feats", "voxel_coors", "prefix_sum_point_per_voxel");
  const std::int64_t voxel_count = GENERATE(0, 29, 31);
  const bool is_flat = GENERATE(false, true);
  const Tensor& expected = outputs[name];
  REQUIRE(expected.shape()[0] == 30);
  const std::int64_t width = expected.elements() / 30;
  const Shape shape =
      is_flat || width == 1 ? Shape{voxel_count * width} : Shape{voxel_count, width};
  const Tensor actual = make_constant({expected.dtype(), shape}, 1);
  const Verdict verdict = check(call, {{name, actual}, {"argsort_coor", outputs["argsort_coor"]}},
                                {.rules = {.show_all = is_flat}});
  CHECK(get_result_name(verdict) == "fail");
  CHECK(verdict.output(name).mismatches > 0);
  CHECK(verdict.output("argsort_coor").passed);
  REQUIRE(verdict.diagnosis.size() == 1);
  CHECK(verdict.diagnosis[0].cause == Cause::wrong_shape);
  CHECK_THAT(verdict.diagnosis[0].message,
             ContainsSubstring(std::to_string(voxel_count) + " voxels, but the inputs give 30"));
  CHECK_THROWS_WITH(check(call, {{"voxel_feats", make_constant({f32, {29, 5}}, 1)}}),
                    ContainsSubstring("has shape [29, 5]"));
}

}  // namespace
}  // namespace npuref::test
