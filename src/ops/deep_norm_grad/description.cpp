#include <npuref/input_builder.hpp>
#include <npuref/ops/deep_norm.hpp>
#include <npuref/ops/deep_norm_grad.hpp>

#include "operator/typed.hpp"
#include "ops/norm/edge_cases.hpp"
#include "ops/norm/row_operator.hpp"
#include "ops/norm/tensors.hpp"

namespace npuref {
namespace ops::deep_norm_grad {
namespace {

using norm::BackwardProblem;

constexpr std::size_t kAlpha = 0;
constexpr norm::BackwardRoles kRoles = {.dy = 0,
                                        .a = 1,
                                        .b = 2,
                                        .gamma = 3,
                                        .mean = 4,
                                        .rstd = 5,
                                        .dz = 1,
                                        .dgamma = 3,
                                        .dbeta = 2,
                                        .da = 0};

Signature make_signature() {
  return {.name = "deep_norm_grad",
          .summary = "the gradients of deep_norm",
          .inputs =
              {{.name = "dy", .summary = "any shape; the gradient of y", .shape = norm::kRowsShape},
               {"x", "as dy; the forward input that alpha scales"},
               {"gx", "as dy; the other forward input"},
               norm::make_parameters_info("gamma", "the last axes of dy, and its dtype"),
               norm::make_statistics_info("mean", "f32, as dy with the normalised axes set to 1"),
               norm::make_statistics_info("rstd", "as mean")},
          .outputs = {{"dx", "as dy; alpha * dgx"},
                      {"dgx", "as dy"},
                      norm::make_parameters_info("dbeta", "f32, shaped as gamma", {DType::f32}),
                      norm::make_parameters_info("dgamma", "as dbeta", {DType::f32})},
          .attributes = {{"alpha", AttributeKind::real, 0.3, "the factor on x"},
                         norm::make_gamma_rank_info()},
          .forward = std::string(DeepNormRecord::kOperator)};
}

BackwardProblem make_problem(const BoundCall& bound) {
  return {.call = &bound.call(),
          .roles = kRoles,
          .shape = norm::get_row_shape(bound),
          .alpha = bound.call().real(kAlpha)};
}

void generate_inputs(const BoundCall& call, InputBuilder& builder) {
  norm::generate_inputs(builder, make_problem(call), DeepNormArgs{}.epsilon);
}

OperatorParts make_parts() {
  return norm::RowOperator<BackwardProblem>{.make_problem = make_problem}.add_parts(
      {.input_generator = generate_inputs, .edge_cases = norm::list_deep_norm_grad_edge_cases});
}

}  // namespace
}  // namespace ops::deep_norm_grad

const Operator& ops::get_deep_norm_grad() {
  static const Operator& op =
      make_builtin_operator(deep_norm_grad::make_signature(), deep_norm_grad::make_parts());
  return op;
}

DeepNormGradArgs::operator Call() const {
  using namespace ops::deep_norm_grad;
  Call call = call_with(ops::get_deep_norm_grad(), dy, x, gx, gamma, mean, rstd);
  call.set_attribute(kAlpha, alpha).set_platform(platform);
  return call;
}

DeepNormGradResult deep_norm_grad(const DeepNormGradArgs& args) {
  const Outputs outputs = run(args);
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void deep_norm_grad(const DeepNormGradArgs& args, const DeepNormGradOutputs& outputs) {
  run_into(args, outputs.dx, outputs.dgx, outputs.dbeta, outputs.dgamma);
}

}  // namespace npuref
