#include <npuref/input_builder.hpp>
#include <npuref/ops/add_layer_norm.hpp>
#include <npuref/ops/add_layer_norm_grad.hpp>

#include "core/fail.hpp"
#include "operator/typed.hpp"
#include "ops/add_layer_norm_grad/tiling_data.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/edge_cases.hpp"
#include "ops/norm/row_operator.hpp"
#include "ops/norm/tensors.hpp"

namespace npuref {
namespace ops::add_layer_norm_grad {
namespace {

using norm::BackwardProblem;
using norm::RowPlan;

constexpr std::size_t kDsum = 6;
constexpr norm::BackwardRoles kRoles = {.dy = 0,
                                        .a = 1,
                                        .b = 2,
                                        .gamma = 5,
                                        .mean = 4,
                                        .rstd = 3,
                                        .dsum = kDsum,
                                        .dz = 0,
                                        .dgamma = 1,
                                        .dbeta = 2};

/// Ascend 310P moves whole blocks only, and the vendor's kernel is incorrect for shorter writes.
void warn_of_short_writes(const BackwardProblem& problem, const RowPlan& plan,
                          Simulation& simulation) {
  const std::int64_t columns = problem.shape.columns;
  const std::int64_t block = kBlockBytes / size_bytes(problem.call->input(kRoles.dy).dtype());
  if (columns < block) {
    simulation.report_vendor_hazard(
        "dx",
        fmt::format("rows of {} elements are shorter than a block, so the vendor's kernel for "
                    "this SoC writes over other cores' rows and past the end",
                    columns));
  } else if (plan.chunks.last < block) {
    simulation.report_vendor_hazard(
        "dx",
        fmt::format("the last chunk has {} elements, less than a block, so the vendor's kernel "
                    "for this SoC adds it to a dx that was never cleared",
                    plan.chunks.last));
  }
  const std::int64_t last_floats =
      plan.deterministic ? Partition::by_size(columns, norm::kMergeColumns).last : plan.chunks.last;
  if (4 * last_floats < kBlockBytes) {
    simulation.report_vendor_hazard(
        "dgamma", fmt::format("the vendor's kernel for this SoC writes {} bytes past the ends of "
                              "dgamma and dbeta",
                              kBlockBytes - 4 * last_floats));
  }
}

Signature make_signature() {
  return {.name = std::string(AddLayerNormGradRecord::kOperator),
          .summary = "the gradients of LayerNorm(x1 + x2)",
          .inputs =
              {{.name = "dy", .summary = "any shape; the gradient of y", .shape = norm::kRowsShape},
               {"x1", "as dy; a forward input"},
               {"x2", "as dy; the other forward input"},
               norm::make_statistics_info("rstd", "as mean"),
               norm::make_statistics_info("mean", "f32, as dy with the normalised axes set to 1"),
               norm::make_parameters_info("gamma", "the last axes of dy, and its dtype"),
               {.name = "dsum",
                .summary = "as dy; a gradient of x1 + x2 itself",
                .aliases = {"dsumOptional"},
                .condition = "has_dsum"}},
          .outputs = {{"dx", "as dy; the gradient of both x1 and x2"},
                      norm::make_parameters_info("dgamma", "f32, shaped as gamma", {DType::f32}),
                      norm::make_parameters_info("dbeta", "as dgamma", {DType::f32})},
          .attributes =
              {{"deterministic", AttributeKind::flag, false,
                "plan a merge in core order, not atomic adds"},
               {"has_dsum", AttributeKind::flag, false, "whether dsum is given", true},
               norm::make_gamma_rank_info(),
               {"tiling_layout", AttributeKind::integer, AddLayerNormGradArgs{}.tiling_layout,
                "the revision of the tiling data that plan writes, by size: 128, 132 or 136"}},
          .forward = "add_layer_norm"};
}

BackwardProblem make_problem(const BoundCall& bound) {
  BackwardProblem problem{
      .call = &bound.call(), .roles = kRoles, .shape = norm::get_row_shape(bound)};
  if (!bound.input(kDsum).present()) problem.roles.dsum.reset();
  return problem;
}

void warn_of_vendor_kernel(const BackwardProblem& problem, const RowPlan& plan,
                           Simulation& simulation) {
  if (capped_product(plan.cores.size, problem.shape.columns) > kTwoTo31) {
    simulation.report_vendor_hazard(
        "dy",
        "a core has more than 2^31 elements, so the vendor's signed 32-bit "
        "offsets read before its own rows");
  }
  if (plan.deterministic && plan.cores.chunk_count > norm::kMergeCores) {
    simulation.report_vendor_hazard(
        "dgamma", fmt::format("the vendor's merge keeps the sums of {} cores at most, not {}",
                              norm::kMergeCores, plan.cores.chunk_count));
  }
  if (!problem.call->platform().has_padded_copy()) warn_of_short_writes(problem, plan, simulation);
}

void generate_inputs(const BoundCall& call, InputBuilder& builder) {
  norm::generate_inputs(builder, make_problem(call), AddLayerNormArgs{}.epsilon);
}

OperatorParts make_parts() {
  return norm::RowOperator<BackwardProblem>{
      .make_problem = make_problem,
      .plan_rows = [](const BackwardProblem& problem) { return plan_rows(problem).rows; },
      .explain = explain,
      .decode_tiling = decode_tiling,
      .get_block_dim = get_block_dim,
      .warn = warn_of_vendor_kernel}
      .add_parts({.bind = [](const BoundCall& call) { get_layout_index(call.call()); },
                  .input_generator = generate_inputs,
                  .edge_cases = norm::list_add_layer_norm_grad_edge_cases,
                  .tiling_layouts = [](const BoundCall& call,
                                       std::int64_t) { return get_layouts(call.call()); }});
}

}  // namespace
}  // namespace ops::add_layer_norm_grad

const Operator& ops::get_add_layer_norm_grad() {
  static const Operator& op = make_builtin_operator(add_layer_norm_grad::make_signature(),
                                                    add_layer_norm_grad::make_parts());
  return op;
}

AddLayerNormGradArgs::operator Call() const {
  using namespace ops::add_layer_norm_grad;
  Call call = call_with(ops::get_add_layer_norm_grad(), dy, x1, x2, rstd, mean, gamma, dsum);
  call.set_attribute(kDeterministic, deterministic)
      .set_attribute(kTilingLayout, tiling_layout)
      .set_platform(platform);
  return call;
}

AddLayerNormGradResult add_layer_norm_grad(const AddLayerNormGradArgs& args) {
  const Outputs outputs = run(args);
  return {outputs[0], outputs[1], outputs[2]};
}

void add_layer_norm_grad(const AddLayerNormGradArgs& args, const AddLayerNormGradOutputs& outputs) {
  run_into(args, outputs.dx, outputs.dgamma, outputs.dbeta);
}

}  // namespace npuref
