#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include <npuref/generate.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>
#include <npuref/testing/catch2.hpp>

#include "operator/sum_bound.hpp"
#include "simd/random.hpp"
#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

// The bounds of long sums admit every usual order of addition, and still expose small faults.
namespace npuref::test {
namespace {

using enum DType;
using testing::Passes;
using Terms = std::vector<float>;

constexpr double kUnitRoundoff = 0x1p-24;

/// Term k goes to partial sum k % `lane_count`.
float sum_in_lanes(const Terms& terms, std::size_t lane_count) {
  Terms lanes(lane_count);
  for (std::size_t index = 0; index < terms.size(); ++index)
    lanes[index % lane_count] += terms[index];
  return std::ranges::fold_left(lanes, 0.0F, std::plus());
}

/// Uniform in [-1, 1], transformed as `kind` says.
Values make_terms(std::string_view kind, std::size_t count, std::uint64_t seed) {
  Values terms(count);
  for (std::size_t index = 0; index < count; ++index) {
    const double random = static_cast<double>(RandomStream{.seed = seed}.bits(index)) * 0x1p-63 - 1;
    const double constant = 0.1 + 0.013 * static_cast<double>(seed);
    terms[index] = random;
    if (kind == "offset") terms[index] += 30;
    if (kind == "outliers" && index % 500 == 0) terms[index] *= 1000;
    if (kind == "constant") terms[index] = constant;
    if (kind == "step") terms[index] = 4 * index < 3 * count ? constant : -3 * constant;
    if (kind == "periodic") terms[index] = index % 4 == 3 ? -3 * constant : constant;
    terms[index] = static_cast<float>(terms[index]);
  }
  if (kind == "sorted") std::ranges::sort(terms);
  return terms;
}

SumBound measure_terms(const Values& terms, std::int64_t chunk_size) {
  SumBound sum;
  sum.add(terms);
  measure_sums(std::array{&sum}, chunk_size, [&](IndexRange range, std::span<double> target) {
    std::copy_n(terms.begin() + range.begin, range.count, target.begin());
  });
  return sum;
}

/// deep_norm with z = gx.
Call make_norm_call(const Shape& shape, const Values& z) {
  Call call = seeded("deep_norm", {f32, shape});
  call.set_input("x", tensor_of(f32, shape, Values(z.size())));
  return call.set_input("gx", tensor_of(f32, shape, z));
}

struct Statistics {
  float mean = 0;
  float square_sum = 0;
};

/// `method` is a lane count, or 0 for Welford's update, or -1 for a mean about the first term.
Statistics compute_statistics(Terms row, int method) {
  Statistics result;
  if (method == 0) {
    for (float count = 0; const float value : row) {
      const float delta = value - result.mean;
      result.mean += delta / ++count;
      result.square_sum += delta * (value - result.mean);
    }
    return result;
  }
  const float pivot = method < 0 ? row[0] : 0;
  Terms terms = row;
  for (float& term : terms) term -= pivot;
  result.mean = pivot + sum_in_lanes(terms, std::abs(method)) / static_cast<float>(row.size());
  for (float& value : row) value = (value - result.mean) * (value - result.mean);
  result.square_sum = sum_in_lanes(row, std::abs(method));
  return result;
}

/// Checks `names` of a deep_norm kernel that adds `divisor_offset` to its variance's divisor.
Verdict check_norm_kernel(const Call& call, int method, const std::vector<std::string>& names,
                          float divisor_offset = 0, float epsilon = 1e-6F) {
  const Values x = input(call, "x");
  const Values gx = input(call, "gx");
  const Values gamma = input(call, "gamma");
  const Values beta = input(call, "beta");
  std::map<std::string, Values> outputs;
  for (std::size_t first = 0; first < x.size(); first += gamma.size()) {
    Terms z(gamma.size());
    for (std::size_t at = 0; at < z.size(); ++at) {
      z[at] = 0.3F * static_cast<float>(x[first + at]) + static_cast<float>(gx[first + at]);
    }
    const auto [mean, square_sum] = compute_statistics(z, method);
    const float rstd =
        1 / std::sqrt(square_sum / (static_cast<float>(z.size()) + divisor_offset) + epsilon);
    outputs["mean"].push_back(mean);
    outputs["rstd"].push_back(rstd);
    Values& y = outputs["y"];
    for (std::size_t at = 0; at < z.size(); ++at) {
      y.push_back((z[at] - mean) * rstd * static_cast<float>(gamma[at]) +
                  static_cast<float>(beta[at]));
    }
  }
  std::vector<Tensor> owners;
  NamedTensors actual;
  for (const std::string& name : names) {
    const Values& values = outputs[name];
    const DType dtype = name == "y" ? call.input("x").dtype() : f32;
    actual[name] = owners.emplace_back(tensor_of(dtype, {std::ssize(values)}, values));
  }
  return check(call, actual);
}

TEST_CASE("the measured allowance covers the usual orders, between the other allowances") {
  const std::string kind =
      GENERATE("random", "offset", "outliers", "constant", "step", "periodic", "sorted");
  const std::size_t count = GENERATE(5, 9, 70, 1000, 40000);
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(kind, count, seed);
    const Values terms = make_terms(kind, count, seed);
    const SumBound sum = measure_terms(terms, 1024);
    const double allowed = sum.get_error(SumAllowance::measured);
    CHECK(sum.get_error(SumAllowance::typical) <= sum.get_error(SumAllowance::estimated));
    CHECK(sum.get_error(SumAllowance::estimated) <= allowed);
    CHECK(allowed <= sum.get_error(SumAllowance::worst_case));
    for (const float scale : {1.0F, 0.7F, std::numbers::pi_v<float>}) {
      Terms scaled;
      for (const double term : terms) scaled.push_back(static_cast<float>(term) * scale);
      const double exact = std::ranges::fold_left(scaled, 0.0, std::plus());
      for (const std::size_t lane_count : {1, 2, 8, 16, 32, 64, 128}) {
        CHECK(std::abs(sum_in_lanes(scaled, lane_count) - exact) <= allowed * scale);
      }
      std::ranges::reverse(scaled);
      CHECK(std::abs(sum_in_lanes(scaled, 1) - exact) <= allowed * scale);
    }
  }
}

TEST_CASE("the measured allowance is tight, and the same on every instruction set") {
  const Values terms = make_terms("random", 262144, 1);
  const SumBound sum = measure_terms(terms, 320);
  CHECK(sum.get_error(SumAllowance::measured) < 10 * kUnitRoundoff * sum.magnitude_sum);
  for_each_isa([&] { CHECK(measure_terms(terms, 320).order_allowance == sum.order_allowance); });
}

TEST_CASE("no correct norm kernel fails, in any order and on any data") {
  const std::string kind = GENERATE("random", "offset", "outliers", "step", "periodic", "sorted");
  const Shape shape = GENERATE(Shape{1, 40001}, Shape{3, 4099}, Shape{20, 70});
  Values z;
  for (std::int64_t row = 0; row < shape[0]; ++row) z.append_range(make_terms(kind, shape[1], row));
  const Call call = make_norm_call(shape, z);
  for (const int method : {1, 8, 64, 0, -1}) {
    CAPTURE(kind, to_string(shape), method);
    CHECK_THAT(check_norm_kernel(call, method, {"y", "mean", "rstd"}), Passes());
  }
}

TEST_CASE("a variance over the wrong divisor fails on wide rows") {
  const auto [dtype, shape, output, offset, cause] =
      GENERATE(table<DType, Shape, std::string, float, std::string>({
          {f32, {4, 8192}, "y", -1, "variance_divisor"},
          {f32, {4, 8192}, "rstd", -1, "variance_divisor"},
          {f16, {2, 65536}, "y", -1, "variance_divisor"},
          {bf16, {3, 131072}, "y", -1, "variance_divisor"},
          {f32, {4, 262144}, "rstd", -1, "variance_divisor"},
          {f32, {3, 65535}, "y", 1, "padded_width"},
      }));
  const int lane_count = GENERATE(1, 256);
  CAPTURE(to_string(dtype), to_string(shape), output, lane_count);
  const Call call = seeded("deep_norm", {dtype, shape});
  const Verdict verdict = check_norm_kernel(call, lane_count, {output}, offset);
  REQUIRE(get_result_name(verdict) == "fail");
  CHECK(verdict.output(output).mismatches > 0);
  CHECK(to_string(verdict.diagnosis.at(0).cause) == cause);
}

TEST_CASE("one sum that roughly matches a mutation is inconclusive") {
  const Call call = seeded("deep_norm", {f32, {1, 65536}});
  const Outputs outputs = golden(call);
  // A variance over D - 1 lowers rstd by 2^-17 of itself.
  const auto check_lowered = [&](double fraction) {
    return check(
        call, {{"rstd", tensor_of(f32, {1}, {doubles_of(outputs["rstd"])[0] * (1 - fraction)})}});
  };
  CHECK(get_result_name(check_lowered(0x1p-17)) == "fail");
  CHECK_THAT(get_inconclusive_reason(check_lowered(1.04 * 0x1p-17)),
             ContainsSubstring("divides the variance by 65535") && ContainsSubstring("more rows"));
  CHECK_THAT(check_lowered(1.5 * 0x1p-17), Passes());
}

TEST_CASE("an incorrect epsilon fails inside the bound, on any thread count") {
  Values z = make_terms("random", 54000, 1);
  for (double& value : z) value *= 2;
  const Call call = make_norm_call({6, 9000}, z);
  const Verdict verdict = check_norm_kernel(call, 64, {"rstd"}, 0, 1e-5F);
  REQUIRE(get_result_name(verdict) == "fail");
  CHECK(verdict.diagnosis.at(0).cause == Cause::epsilon);
  CHECK_THAT(verdict.output("rstd").rule(Rule::bound).note, ContainsSubstring("within the bound"));
  with_threads(5, [&] {
    CHECK(to_json(check_norm_kernel(call, 64, {"rstd"}, 0, 1e-5F)) == to_json(verdict));
  });
}

TEST_CASE("column sums that lack the last rows fail, and running sums pass") {
  const auto [row_count, lost_row_count, min_dy] =
      GENERATE(table<std::int64_t, std::int64_t, double>({{262144, 48, -5}, {30000, 1, 0}}));
  CAPTURE(lost_row_count, min_dy);
  const Call call = generate(describe("deep_norm_grad", {f32, {row_count, 8}}),
                             {.distributions = {{"dy", {.low = min_dy}}}});
  Tensor dy = Tensor::copy_of(call.input("dy"));
  Terms dbeta(8);
  for (std::size_t index = 0; const float value : dy.values<float>()) dbeta[index++ % 8] += value;
  if (lost_row_count == 1) CHECK_THAT(check(call, {{"dbeta", dbeta}}), Passes());

  std::ranges::fill(dy.values<float>().last(8 * lost_row_count), 0.0F);
  const Outputs outputs = run(Call(call).set_input("dy", dy));
  const Verdict verdict = check(call, {{"dgamma", outputs["dgamma"]}, {"dbeta", outputs["dbeta"]}});
  REQUIRE(get_result_name(verdict) == "fail");
  CHECK(verdict.diagnosis.at(0).cause == Cause::miscounted_rows);
  CHECK_THAT(verdict.diagnosis[0].message, ContainsSubstring(std::to_string(row_count - 1)));
}

TEST_CASE("a crowded voxel's sum passes in any order, and fails without one point") {
  constexpr std::int64_t kPointCount = 30000;
  const std::string kind = GENERATE("random", "constant", "sorted");
  CAPTURE(kind);
  const Values features = make_terms(kind, kPointCount, 2);
  Call call("dynamic_scatter");
  call.set_input("feats", tensor_of(f32, {kPointCount, 1}, features))
      .set_input("coors", tensor_of(i32, {kPointCount, 3}, Values(3 * kPointCount)))
      .set_attribute("reduce", "sum");
  const auto check_sum = [&](double sum, DType intermediates = f32) {
    return check(call, {{"voxel_feats", tensor_of(f32, {1, 1}, {sum})}},
                 {.intermediates = intermediates});
  };
  Terms terms(features.begin(), features.end());
  CHECK_THAT(check_sum(sum_in_lanes(terms, 1)), Passes());
  CHECK_THAT(check_sum(sum_in_lanes(terms, 48)), Passes());
  CHECK_FALSE(check_sum(0, f16).passed);
  if (kind != "random") return;
  // The worst case, n u times the sum of the magnitudes, is 27.
  CHECK(get_result_name(check_sum(sum_in_lanes(terms, 1) - 0.05)) == "fail");
}

TEST_CASE("an infinite sum whose finite terms overflow the other way may be NaN") {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const std::size_t count = GENERATE(3, 40);
  const double magnitude = GENERATE(3e38, 1e30);
  Values terms(count, magnitude);
  terms.back() = -kInf;
  const auto size = static_cast<std::int64_t>(count);
  const Terms nan = {std::numeric_limits<float>::quiet_NaN()};
  const std::string expected = magnitude > 1e38 ? "pass" : "fail";
  CAPTURE(count, magnitude);

  Call scatter("dynamic_scatter");
  scatter.set_input("feats", tensor_of(f32, {size, 1}, terms))
      .set_input("coors", tensor_of(i32, {size, 3}, Values(3 * count)))
      .set_attribute("reduce", GENERATE("sum", "mean"));
  CHECK_THAT(check(scatter, run(scatter)), Passes());
  CHECK(get_result_name(check(scatter, {{"voxel_feats", nan}})) == expected);
  CHECK_FALSE(check(scatter, {{"voxel_feats", Terms{0}}}).passed);
  CHECK(get_result_name(check(make_norm_call({1, size}, terms), {{"mean", nan}})) == expected);
  Call backward = seeded("deep_norm_grad", {f32, {size, 1}});
  backward.set_input("dy", tensor_of(f32, {size, 1}, terms));
  CHECK(get_result_name(check(backward, {{"dbeta", nan}})) == expected);
}

TEST_CASE("a mutation whose bound is infinite explains nothing") {
  // Near 2048, f16 rounds z so coarsely that a variance without epsilon could be 0.
  const Call call = generate(
      describe("deep_norm",
               {.dtype = DType::f16, .shape = {5, 17}, .attributes = {{"alpha", 1.25}}}),
      {.seed = 48,
       .distributions = {{"x", {.low = 1638.4, .high = 1638.4}}, {"gx", {.low = -1, .high = 1}}}});
  std::vector<double> z = doubles_of(call.input("gx"));
  for (double& value : z) value += 1.25 * doubles_of(call.input("x")).front();
  const Tensor rounded_z = tensor_of(DType::f16, {5, 17}, z);
  Call rounded_call = call;
  rounded_call.set_input("gx", rounded_z).set_attribute("alpha", 0.0);
  CHECK(check(call, run(rounded_call), {.intermediates = DType::f16}).inconclusive);
}

TEST_CASE("a running mean may multiply each term by a rounded 1/D") {
  const std::int64_t column_count = GENERATE(2047, 4095, 8191, 65537);
  const Distribution positive{.low = 10, .high = 11};
  const Call call = generate(describe("add_layer_norm", {.dtype = f16, .shape = {4, column_count}}),
                             {.distributions = {{"x1", positive}, {"x2", positive}}});
  const Values x1 = doubles_of(call.input("x1"));
  const Values x2 = doubles_of(call.input("x2"));
  Terms means(4);
  for (std::size_t index = 0; index < x1.size(); ++index) {
    means[index / column_count] +=
        static_cast<float>(x1[index] + x2[index]) * (1 / static_cast<float>(column_count));
  }
  CAPTURE(column_count);
  CHECK_THAT(check(call, {{"mean", means}}), testing::Passes());
}

}  // namespace
}  // namespace npuref::test
