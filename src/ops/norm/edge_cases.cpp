#include "ops/norm/edge_cases.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

namespace npuref::norm {
namespace {

using Scope = EdgeCase::Scope;

/// The two inputs of z = alpha * a + b.
struct AddendNames {
  std::string a;
  std::string b;
  bool has_alpha = false;
};

Distribution make_symmetric_range(double limit) { return {.low = -limit, .high = limit}; }

/// Sets `alpha` to a value that a kernel has not hard-coded, unless the user holds it.
Problem vary_alpha(Problem problem, const AddendNames& addends, double alpha) {
  if (addends.has_alpha) problem.attributes.emplace("alpha", alpha);
  return problem;
}

/// Rows whose mean is large relative to their spread. A one-pass variance cancels, and each padding
/// element that enters the variance adds mean^2.
EdgeCase make_large_mean_case(const Problem& base, const AddendNames& addends) {
  const Problem problem = vary_alpha(base, addends, 1.25);
  const double alpha = addends.has_alpha ? std::get<double>(problem.attributes.at("alpha")) : 1;
  // At a larger mean, a sequential f32 sum of the row would round the spread away.
  const std::int64_t row_length = base.shape.elements() / base.shape[0];
  const double mean = std::clamp(0x1p23 / static_cast<double>(row_length), 4.0, 2048.0);
  const double constant = std::min(mean / std::abs(alpha), 32768.0);
  return {"large mean",
          Scope::tiling_key,
          problem,
          {{addends.a, {.low = constant, .high = constant}}, {addends.b, make_symmetric_range(1)}}};
}

/// The cases that the forward and the backward operators share.
std::vector<EdgeCase> list_row_edge_cases(const Problem& base, const AddendNames& addends,
                                          bool is_backward) {
  // Sums of squares overflow f16. In the wider types, so do the values.
  const Distribution large = make_symmetric_range(base.dtype == DType::f16 ? 2e4 : 1e6);
  Distributions large_values = {{addends.a, large}, {addends.b, large}};
  // This keeps an f16 dx out of the subnormal range, although rstd is small.
  if (is_backward) large_values.emplace("dy", make_symmetric_range(1000));
  std::vector<EdgeCase> cases = {make_large_mean_case(base, addends),
                                 {"large values", Scope::dtype, base, large_values}};
  // The other rows must stay finite.
  if (base.shape[0] > 1) {
    const Distribution one_nan{.specials = {std::numeric_limits<double>::quiet_NaN()}};
    cases.push_back(
        {"nan in one row", Scope::tiling_key, base, {{is_backward ? "dy" : addends.b, one_nan}}});
  }
  return cases;
}

std::vector<EdgeCase> list_forward_edge_cases(const Problem& base, const AddendNames& addends) {
  std::vector<EdgeCase> cases = list_row_edge_cases(base, addends, /*is_backward=*/false);
  // The variance is near epsilon, so the value and the position of epsilon matter.
  Problem small = vary_alpha(base, addends, -1.5);
  small.attributes.emplace("epsilon", 2e-4);
  Distributions small_values = {{addends.a, make_symmetric_range(0.02)},
                                {addends.b, make_symmetric_range(0.02)}};
  if (const auto bias = base.attributes.find("bias_shape");
      bias != base.attributes.end() && to_string(bias->second) != "none") {
    small_values.emplace("bias", make_symmetric_range(0.02));
  }
  cases.push_back({"small variance", Scope::tiling_key, small, small_values});
  cases.push_back({"large row ends",
                   Scope::tiling_key,
                   base,
                   {{addends.b, {.low = 2, .high = 5, .pattern = "large_row_ends"}}}});
  return cases;
}

std::vector<EdgeCase> list_backward_edge_cases(const Problem& base, const AddendNames& addends) {
  std::vector<EdgeCase> cases = list_row_edge_cases(base, addends, /*is_backward=*/true);
  // With zero-mean data, the two row sums in dx shrink as 1 / sqrt(D), and errors in them vanish
  // in the rounding of dx. Here both are as large as the direct term.
  const Distribution row_ends{.low = 2, .high = 5, .pattern = "large_row_ends"};
  cases.push_back({"large row ends",
                   Scope::tiling_key,
                   vary_alpha(base, addends, -1.5),
                   {{"dy", row_ends}, {addends.b, row_ends}, {"gamma", {.low = 1, .high = 2}}}});
  // These differ from the statistics of the inputs, so a kernel must not recompute them.
  cases.push_back({"arbitrary statistics",
                   Scope::tiling_key,
                   base,
                   {{"mean", {.low = 1, .high = 2}}, {"rstd", {.low = 0.5, .high = 1}}}});
  cases.push_back({"negative rstd", Scope::dtype, base, {{"rstd", {.low = -1, .high = -0.5}}}});
  return cases;
}

}  // namespace

std::vector<EdgeCase> list_deep_norm_edge_cases(const Problem& base) {
  return list_forward_edge_cases(base, {"x", "gx", true});
}

std::vector<EdgeCase> list_add_layer_norm_edge_cases(const Problem& base) {
  std::vector<EdgeCase> cases = list_forward_edge_cases(base, {"x1", "x2"});
  if (base.dtype == DType::f32) return cases;
  EdgeCase mixed{"f32 gamma", Scope::tiling_key, base};
  mixed.problem.input_dtypes = {{"gamma", DType::f32}, {"beta", DType::f32}};
  cases.push_back(mixed);
  return cases;
}

std::vector<EdgeCase> list_deep_norm_grad_edge_cases(const Problem& base) {
  return list_backward_edge_cases(base, {"x", "gx", true});
}

std::vector<EdgeCase> list_add_layer_norm_grad_edge_cases(const Problem& base) {
  return list_backward_edge_cases(base, {"x1", "x2"});
}

}  // namespace npuref::norm
