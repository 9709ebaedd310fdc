#include <npuref/ops/deep_norm.hpp>

#include "core/fail.hpp"
#include "operator/typed.hpp"
#include "ops/deep_norm/plan.hpp"
#include "ops/norm/edge_cases.hpp"
#include "ops/norm/row_operator.hpp"

namespace npuref {
namespace ops::deep_norm {
namespace {

using norm::ForwardProblem;
using norm::RowPlan;

enum Attribute : std::uint8_t { kAlpha, kEpsilon };
constexpr norm::ForwardRoles kRoles = {
    .a = 0, .b = 1, .gamma = 3, .beta = 2, .y = 2, .mean = 0, .rstd = 1};

Signature make_signature() {
  return {
      .name = std::string(DeepNormRecord::kOperator),
      .summary = "layer normalisation of alpha * x + gx",
      .inputs = {{.name = "x", .summary = "any shape; the scaled term", .shape = norm::kRowsShape},
                 {"gx", "as x; the sublayer's output"},
                 norm::make_parameters_info("beta", "as gamma; the shift"),
                 norm::make_parameters_info("gamma",
                                            "the last axes of x, and its dtype; the scale")},
      .outputs = {norm::make_statistics_info("mean", "f32, as x with the normalised axes set to 1"),
                  norm::make_statistics_info("rstd", "as mean; 1 / sqrt(variance + epsilon)"),
                  {"y", "as x"}},
      .attributes = {{"alpha", AttributeKind::real, 0.3, "the factor on x"},
                     {"epsilon", AttributeKind::real, 1e-6, "added to the variance"},
                     norm::make_gamma_rank_info()},
      .families = {SocFamily::ascend910b, SocFamily::ascend310p}};
}

ForwardProblem make_problem(const BoundCall& bound) {
  return {.call = &bound.call(),
          .roles = kRoles,
          .shape = norm::get_row_shape(bound),
          .alpha = bound.call().real(kAlpha),
          .epsilon = bound.call().real(kEpsilon)};
}

void warn_of_vendor_kernel(const ForwardProblem& problem, const RowPlan& plan,
                           Simulation& simulation) {
  if (plan.splits_rows() && capped_product(plan.cores.size, problem.shape.columns) > kTwoTo31) {
    simulation.report_vendor_hazard(
        "y",
        "a core has more than 2^31 elements, so the vendor's signed 32-bit "
        "offsets write before its own rows");
  }
  if (problem.call->platform().has_padded_copy()) return;
  simulation.report_vendor_hazard("mean",
                                  "the vendor's kernel for this SoC never writes mean and rstd");
  const std::int64_t shortest =
      plan.mode == norm::Mode::streamed ? plan.chunks.last : problem.shape.columns;
  if (shortest * size_bytes(problem.call->input(kRoles.a).dtype()) < kBlockBytes) {
    simulation.report_vendor_hazard(
        "y", fmt::format("each row ends in a write of {} elements, less than a block, which the "
                         "vendor's kernel for this SoC drops",
                         shortest));
  }
}

OperatorParts make_parts() {
  return norm::RowOperator<ForwardProblem>{.make_problem = make_problem,
                                           .plan_rows = plan_rows,
                                           .explain = explain,
                                           .decode_tiling = decode_tiling,
                                           .warn = warn_of_vendor_kernel}
      .add_parts({.edge_cases = norm::list_deep_norm_edge_cases,
                  .tiling_layouts = get_only_layout<DeepNormRecord>});
}

}  // namespace
}  // namespace ops::deep_norm

const Operator& ops::get_deep_norm() {
  static const Operator& op =
      make_builtin_operator(deep_norm::make_signature(), deep_norm::make_parts());
  return op;
}

DeepNormArgs::operator Call() const {
  using namespace ops::deep_norm;
  Call call = call_with(ops::get_deep_norm(), x, gx, beta, gamma);
  call.set_attribute(kAlpha, alpha).set_attribute(kEpsilon, epsilon).set_platform(platform);
  return call;
}

DeepNormResult deep_norm(const DeepNormArgs& args) {
  const Outputs outputs = run(args);
  return {outputs[0], outputs[1], outputs[2]};
}

void deep_norm(const DeepNormArgs& args, const DeepNormOutputs& outputs) {
  run_into(args, outputs.mean, outputs.rstd, outputs.y);
}

}  // namespace npuref
