#include <npuref/ops/add_layer_norm.hpp>

#include <utility>

#include "core/fail.hpp"
#include "core/optional.hpp"
#include "operator/typed.hpp"
#include "ops/norm/edge_cases.hpp"
#include "ops/norm/row_operator.hpp"

namespace npuref {
namespace ops::add_layer_norm {
namespace {

using norm::ForwardProblem;

enum Input : std::uint8_t { kX1, kX2, kGamma, kBeta, kBias };
enum Attribute : std::uint8_t { kEpsilon, kAdditionalOutput };
constexpr norm::ForwardRoles kRoles = {.a = kX1,
                                       .b = kX2,
                                       .gamma = kGamma,
                                       .beta = kBeta,
                                       .bias = kBias,
                                       .y = 0,
                                       .mean = 1,
                                       .rstd = 2,
                                       .z = 3};

void promote_dtypes(BoundCall& call) {
  const DType x1 = call.input(kX1).dtype();
  const DType x2 = call.input(kX2).dtype();
  const DType gamma = call.input(kGamma).dtype();
  const bool addends_fit = x1 == x2 || x1 == DType::f32 || x2 == DType::f32;
  if (!addends_fit || (gamma != DType::f32 && (gamma != x1 || gamma != x2))) {
    fail<TypeError>(
        "x1 is {}, x2 is {} and gamma is {}, but 16-bit types do not mix, and gamma is f32 unless "
        "all three agree; convert them",
        to_string(x1), to_string(x2), to_string(gamma));
  }
  const DType result = x1 == x2 ? x1 : DType::f32;
  if (const TensorView& bias = call.input(kBias); bias.present() && bias.dtype() != result) {
    fail<TypeError>("bias has dtype {}, but must be {} to match y; convert it",
                    to_string(bias.dtype()), to_string(result));
  }
  for (const std::size_t output : {kRoles.y, require_value(kRoles.z)}) {
    if (auto& spec = call.outputs[output]) spec->dtype = result;
  }
}

Signature make_signature() {
  const std::vector<DType> any_float = Signature{}.dtypes;
  return {.name = "add_layer_norm",
          .summary = "layer normalisation of x1 + x2 + bias",
          .inputs = {{.name = "x1", .summary = "any shape", .shape = norm::kRowsShape},
                     {.name = "x2",
                      .summary = "shaped as x1; of its dtype, or one of the two is f32",
                      .dtypes = any_float},
                     norm::make_parameters_info(
                         "gamma", "the last axes of x1; f32, or the dtype that x1 and x2 share",
                         any_float),
                     {.name = "beta",
                      .summary = "as gamma",
                      .shape = norm::kParametersShape,
                      .dtype_like = "gamma"},
                     {.name = "bias",
                      .summary = "of y's dtype, shaped as x1 or as gamma",
                      .aliases = {"biasOptional"},
                      .dtypes = any_float,
                      .condition = "bias_shape"}},
          .outputs = {{"y", "shaped as x1; the dtype that x1 and x2 share, otherwise f32"},
                      norm::make_statistics_info("mean",
                                                 "f32, as x1 with the normalised axes set to 1"),
                      norm::make_statistics_info("rstd", "as mean; 1 / sqrt(variance + epsilon)"),
                      {.name = "x",
                       .summary = "as y; the sum, only with additional_output",
                       .condition = "additional_output"}},
          .attributes = {{"epsilon", AttributeKind::real, 1e-5, "added to the variance"},
                         {"additional_output", AttributeKind::flag, false, "also produce x"},
                         {.name = "bias_shape",
                          .kind = AttributeKind::choice,
                          .default_value = "none",
                          .summary = "which input's shape the bias has",
                          .describes_problem = true,
                          .choices = {"none", "gamma", "x1"}},
                         norm::make_gamma_rank_info()}};
}

ForwardProblem make_problem(const BoundCall& bound) {
  const Call& call = bound.call();
  ForwardProblem problem{
      .call = &call,
      .roles = kRoles,
      .shape = norm::get_row_shape(bound),
      .epsilon = call.real(kEpsilon),
      .bias_has_rows = call.input(kBias).present() &&
                       call.input(kBias).shape().rank() != call.input(kGamma).shape().rank()};
  if (!call.input(kBias).present()) problem.roles.bias.reset();
  if (!call.flag(kAdditionalOutput)) problem.roles.z.reset();
  // Addition commutes, so kernels need only take the f32 addend first.
  if (call.input(kX1).dtype() != DType::f32 && call.input(kX2).dtype() == DType::f32) {
    std::swap(problem.roles.a, problem.roles.b);
  }
  return problem;
}

void warn_of_vendor_kernel(const ForwardProblem& problem, const norm::RowPlan& /*plan*/,
                           Simulation& simulation) {
  if (problem.call->platform().family == SocFamily::ascend310p) {
    simulation.report_vendor_hazard(
        "mean", "the vendor's kernel for this SoC leaves mean and rstd undefined");
  }
}

OperatorParts make_parts() {
  return norm::RowOperator<ForwardProblem>{.make_problem = make_problem,
                                           .warn = warn_of_vendor_kernel}
      .add_parts({.bind = promote_dtypes, .edge_cases = norm::list_add_layer_norm_edge_cases});
}

}  // namespace
}  // namespace ops::add_layer_norm

const Operator& ops::get_add_layer_norm() {
  static const Operator& op =
      make_builtin_operator(add_layer_norm::make_signature(), add_layer_norm::make_parts());
  return op;
}

AddLayerNormArgs::operator Call() const {
  using namespace ops::add_layer_norm;
  Call call = call_with(ops::get_add_layer_norm(), x1, x2, gamma, beta, bias);
  call.set_attribute(kEpsilon, epsilon).set_attribute(kAdditionalOutput, additional_output);
  call.set_platform(platform);
  return call;
}

AddLayerNormResult add_layer_norm(const AddLayerNormArgs& args) {
  const Outputs outputs = run(args);
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void add_layer_norm(const AddLayerNormArgs& args, const AddLayerNormOutputs& outputs) {
  run_into(args, outputs.y, outputs.mean, outputs.rstd, outputs.x);
}

}  // namespace npuref
