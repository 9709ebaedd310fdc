#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <npuref/generate.hpp>
#include <npuref/half.hpp>
#include <npuref/ops/deep_norm_block.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/testing/catch2.hpp>
#include <npuref/tiling/plan.hpp>

#include "operator/operator.hpp"
#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

// Seeded trials of the oracle: right kernels must pass, and faulty ones must fail for their cause.
namespace npuref::test {
namespace {

using enum DType;
using testing::Passes;
using Floats = std::vector<float>;
using Sum = float (*)(std::span<const float>);

float running(std::span<const float> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0F);
}
float backwards(std::span<const float> terms) {
  return std::accumulate(terms.rbegin(), terms.rend(), 0.0F);
}
float pairwise(std::span<const float> terms) {
  const std::size_t middle = terms.size() / 2;
  return middle == 0 ? running(terms)
                     : pairwise(terms.first(middle)) + pairwise(terms.subspan(middle));
}
float in_lanes(std::span<const float> terms) {
  Floats lanes(8);
  for (std::size_t at = 0; at < terms.size(); ++at) lanes[at % lanes.size()] += terms[at];
  return running(lanes);
}
float in_f16(std::span<const float> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0F,
                         [](float sum, float term) { return float{half(sum + term)}; });
}

/// How a kernel goes about a norm. The defaults are right.
struct Method {
  Sum sum = pairwise;
  bool padded = false;
  bool unbiased = false;
  bool epsilon_outside = false;
  float last_row_weight = 1;
};

/// Any of the four norms, as plain f32 loops.
class NormKernel {
 public:
  NormKernel(const Call& call, const Method& method)
      : call_(&call),
        method_(method),
        is_deep_(call.op().name.starts_with("deep")),
        alpha_(is_deep_ ? 0.3F : 1),
        gamma_(floats("gamma")),
        width_(static_cast<float>(method.padded ? (gamma_.size() + 15) / 16 * 16 : gamma_.size())),
        z_(floats(is_deep_ ? "gx" : "x2")) {
    const Floats a = floats(is_deep_ ? "x" : "x1");
    for (std::size_t at = 0; at < z_.size(); ++at) z_[at] += alpha_ * a[at];
    if (call.op().forward.empty()) {
      forward();
    } else {
      backward();
    }
  }

  [[nodiscard]] Verdict verdict() const {
    std::vector<Tensor> owners;
    NamedTensors got;
    for (const auto& [name, values] : outputs_) {
      const TensorSpec spec =
          infer_outputs(*call_)[call_->op().output_index(name)].value_or(TensorSpec{});
      got[name] = owners.emplace_back(tensor_of(spec.dtype, spec.shape, values));
    }
    return check(*call_, got);
  }

 private:
  [[nodiscard]] Floats floats(std::string_view name) const {
    const Values values = input(*call_, name);
    return {values.begin(), values.end()};
  }

  [[nodiscard]] float total(std::size_t count,
                            const std::function<float(std::size_t)>& term) const {
    Floats terms(count);
    for (std::size_t at = 0; at < count; ++at) terms[at] = term(at);
    return method_.sum(terms);
  }

  void forward() {
    const std::size_t columns = gamma_.size();
    const float epsilon = is_deep_ ? 1e-6F : 1e-5F;
    const Floats beta = floats("beta");
    Values& y = outputs_["y"];
    for (std::size_t first = 0; first < z_.size(); first += columns) {
      const float* z = &z_[first];
      const float mean = total(columns, [&](std::size_t at) { return z[at]; }) / width_;
      const float variance =
          total(columns, [&](std::size_t at) { return (z[at] - mean) * (z[at] - mean); }) /
          (method_.unbiased ? width_ - 1 : width_);
      const float rstd = 1 / (method_.epsilon_outside ? std::sqrt(variance) + epsilon
                                                      : std::sqrt(variance + epsilon));
      outputs_["mean"].push_back(mean);
      outputs_["rstd"].push_back(rstd);
      for (std::size_t at = 0; at < columns; ++at) {
        y.push_back((z[at] - mean) * rstd * gamma_[at] + beta[at]);
      }
    }
  }

  void backward() {
    const std::size_t columns = gamma_.size();
    const Floats mean = floats("mean");
    const Floats rstd = floats("rstd");
    Floats dy = floats("dy");
    const auto unit = [&](std::size_t row, std::size_t at) {
      return (z_[row * columns + at] - mean[row]) * rstd[row];
    };
    Values& dx = outputs_["dx"];
    for (std::size_t row = 0; row < mean.size(); ++row) {
      const auto scaled = [&](std::size_t at) { return dy[row * columns + at] * gamma_[at]; };
      const float level = total(columns, scaled) / width_;
      const float slope =
          total(columns, [&](std::size_t at) { return scaled(at) * unit(row, at); }) / width_;
      for (std::size_t at = 0; at < columns; ++at) {
        dx.push_back(alpha_ * ((scaled(at) - level - unit(row, at) * slope) * rstd[row]));
      }
    }
    for (float& last : std::span(dy).last(columns)) last *= method_.last_row_weight;
    for (std::size_t at = 0; at < columns; ++at) {
      const auto gradient = [&](std::size_t row) { return dy[row * columns + at]; };
      outputs_["dbeta"].push_back(total(mean.size(), gradient));
      outputs_["dgamma"].push_back(
          total(mean.size(), [&](std::size_t row) { return gradient(row) * unit(row, at); }));
    }
  }

  const Call* call_;
  Method method_;
  bool is_deep_;
  float alpha_;
  Floats gamma_;
  float width_;
  Floats z_;
  std::map<std::string, Values> outputs_;
};

/// A norm whose two addends are drawn as told.
Call norm_of(const std::string& op, DType dtype, const Shape& shape, const Distribution& addends) {
  const bool is_deep = op.starts_with("deep");
  return generate(
      describe(op, {dtype, shape}),
      {.seed = static_cast<std::uint64_t>(shape[1]),
       .distributions = {{is_deep ? "x" : "x1", addends}, {is_deep ? "gx" : "x2", addends}}});
}

std::string_view first_cause(const Verdict& verdict) {
  return verdict.passed ? "none" : to_string(verdict.diagnosis.at(0).cause);
}

/// Damages a right output in the ways that copies go wrong, around the place of one element.
void check_planted_faults(const Tensor& right, const ElementLocation& place,
                          const std::function<Verdict(const Tensor&)>& judge) {
  const std::int64_t size = size_bytes(right.dtype());
  const std::int64_t row = right.shape()[right.shape().rank() - 1];
  const auto overwritten = [&](std::int64_t first, std::int64_t count, int byte) {
    const Tensor got = Tensor::copy_of(right);
    std::memset(got.data() + first * size, byte, count * size);
    return judge(got);
  };
  CHECK(first_cause(overwritten(right.elements() - 3, 3, 0x47)) == "tail");
  CHECK(first_cause(overwritten(place.core_begin, 5, 0x47)) == "core_boundary");
  CHECK(first_cause(overwritten(place.core_begin, 2 * row, 0x47)) == "unwritten");
  CHECK(first_cause(overwritten(place.core_begin + row / 2, 1, 0xFF)) == "non_finite");

  Values values = doubles_of(right);
  for (double& value : std::span(values).subspan(place.core_begin, row)) value = 1.05 * value + 1;
  CHECK(first_cause(judge(tensor_of(right.dtype(), right.shape(), values))) == "whole_rows");
}

TEST_CASE("norms pass in any order of summation") {
  const std::string op =
      GENERATE("deep_norm", "add_layer_norm", "deep_norm_grad", "add_layer_norm_grad");
  const auto [dtype, shape, low, high] = GENERATE(table<DType, Shape, double, double>({
      {f32, {3, 3001}, 0, 1},
      {f32, {700, 9}, 29, 31},
      {f16, {30, 133}, -5, 5},
      {bf16, {30, 133}, -1e-3, 1e-3},
  }));
  const Call call = norm_of(op, dtype, shape, {.low = low, .high = high});
  for (const Sum sum : {running, backwards, pairwise, in_lanes}) {
    CAPTURE(op, to_string(shape), low);
    CHECK_THAT(NormKernel(call, {.sum = sum}).verdict(), Passes());
  }
}

TEST_CASE("a norm's mistakes of arithmetic are caught and named") {
  const std::string family = GENERATE("deep_norm", "add_layer_norm");
  const DType dtype = GENERATE(f32, f16, bf16);
  const auto [suffix, method, cause] = GENERATE(table<std::string, Method, std::string>({
      {"", {.padded = true}, "padded_width"},
      {"", {.unbiased = true}, "variance_divisor"},
      {"", {.epsilon_outside = true}, "epsilon"},
      {"", {.sum = in_f16}, "low_precision"},
      {"_grad", {.padded = true}, "padded_width"},
      {"_grad", {.last_row_weight = 0}, "miscounted_rows"},
      {"_grad", {.last_row_weight = 2}, "miscounted_rows"},
      {"_grad", {.sum = in_f16}, "low_precision"},
  }));
  CAPTURE(family + suffix, to_string(dtype));
  // Small enough for epsilon to matter.
  const Call call = norm_of(family + suffix, dtype, {50, 70}, {.low = -0.02, .high = 0.03});
  CHECK(first_cause(NormKernel(call, method).verdict()) == cause);
}

TEST_CASE("every operator's right results pass, and its damaged copies are caught and named") {
  const auto [op, problem, output] = GENERATE(table<std::string, Problem, std::string>({
      {"deep_norm", {f16, {130, 75}}, "y"},
      {"deep_norm_grad", {bf16, {130, 75}}, "dgx"},
      {"add_layer_norm", {f32, {130, 75}}, "y"},
      {"add_layer_norm_grad", {f16, {130, 75}}, "dx"},
      {"dynamic_scatter", {f32, {400, 43}, {{"reduce", "mean"}}}, "voxel_feats"},
      {"dynamic_scatter_grad",
       {f32, {400, 43}, {{"reduce", "sum"}, {"voxels", std::int64_t{90}}}},
       "grad_feats"},
      {"matrix_diag", {f32, {70, 43}}, "y"},
  }));
  const auto seed = GENERATE(as<std::uint64_t>(), 1, 2, 3);
  CAPTURE(op, seed);
  const Call call = generate(describe(op, problem), {.seed = seed});
  CHECK_THAT(check(call, golden(call)), Passes());
  Platform three = call.platform();
  three.cores = 3;
  const Outputs right = run(Call(call).set_platform(three));
  CHECK_THAT(check(call, right), Passes());

  const Locator locator = make_locator(BoundCall(call), nullptr);
  ElementLocation place;
  for (std::int64_t index = right[output].elements() / 2; place.core == ElementLocation::kShared;
       ++index) {
    place = locator(call.op().output_index(output), index);
  }
  const std::string name = output;
  check_planted_faults(right[output], place,
                       [&](const Tensor& got) { return check(call, {{name, got}}); });
}

TEST_CASE("counts pass from any device, and one element in the wrong bin fails") {
  const std::string op = GENERATE("histogram", "histc");
  const DType dtype = GENERATE(f32, f16, i8, i32);
  CAPTURE(op, to_string(dtype));
  const Call call = seeded(op, {dtype, {5000}});
  const Outputs got = run(Call(call).set_platform(find_platform("ascend950")));
  CHECK_THAT(check(call, got), Passes());
  const auto counts = got["y"].values<std::int32_t>();
  --counts[40];
  ++counts[41];
  CHECK(check(call, got).output("y").mismatches == 2);
  std::ranges::fill(counts, 0);
  CHECK(first_cause(check(call, got)) == "unwritten");
}

TEST_CASE("deep_norm_block, which has no check, is judged against deep_norm's golden") {
  const Shape shape{2, 7, 48};
  const Call call = seeded("deep_norm", {f32, shape});
  const Tensor y =
      deep_norm_block({call.input("x"), call.input("gx"), call.input("beta"), call.input("gamma"),
                       0.3F, 1e-6F, plan<DeepNormTiling>({f32, shape}).record})
          .y;
  const Tensor right = golden(call)["y"];
  CHECK_THAT(compare(y, right), Passes());
  check_planted_faults(y, {.core_begin = 4 * shape[2]},
                       [&](const Tensor& got) { return compare(got, right); });
}

}  // namespace
}  // namespace npuref::test
