#include <npuref/ops/deep_norm_block.hpp>

#include "operator/entry.hpp"
#include "operator/typed.hpp"
#include "ops/builtin_operators.hpp"
#include "ops/deep_norm_block/plan.hpp"
#include "ops/deep_norm_block/rounds.hpp"

namespace npuref {
namespace ops::deep_norm_block {
namespace {

enum Input : std::uint8_t { kX, kGx, kBeta, kGamma };
enum Attribute : std::uint8_t { kOriginalH, kStackBytes, kReuseSource, kBasicBlock };

Signature make_signature() {
  return {.name = std::string(DeepNormTiling::kOperator),
          .summary = "the DeepNorm routine for data already in one core's Unified Buffer",
          .aliases = {"DeepNormTiling"},
          .inputs = {{.name = "x",
                      .summary = "[B, S, H], with H padded to whole blocks",
                      .shape = "[..., H]"},
                     {"gx", "as x"},
                     {.name = "beta", .summary = "as gamma", .shape = "[H]"},
                     {.name = "gamma", .summary = "[H], of x's dtype", .shape = "[H]"}},
          .outputs = {{"y", "as x"},
                      {.name = "mean", .summary = "[B, S], of x's dtype", .shape = "[...]"},
                      {.name = "variance", .summary = "as mean", .shape = "[...]"}},
          .attributes =
              {{"original_h", AttributeKind::integer, {}, "unpadded row length; by default H"},
               {"stack_bytes",
                AttributeKind::integer,
                {},
                "scratch on offer; by default the most that it can use"},
               {"reuse_source", AttributeKind::flag, false, "an f32 x may serve as scratch"},
               {"basic_block", AttributeKind::flag, false, "promise a regular shape"}},
          .dtypes = {DType::f32, DType::f16}};
}

Plan make_plan(const BoundCall& bound) {
  const Call& call = bound.call();
  BlockProblem problem{.x = call.input(kX).spec(),
                       .original_h = call.input(kGamma).elements(),
                       .reuse_source = call.flag(kReuseSource),
                       .basic_block = call.flag(kBasicBlock)};
  if (call.has_attribute(kOriginalH)) problem.original_h = call.integer(kOriginalH);
  if (call.has_attribute(kStackBytes)) problem.stack_bytes = call.integer(kStackBytes);
  return plan_block(problem);
}

DeepNormBlockResult compute(const DeepNormBlockArgs& args, const DeepNormBlockOutputs& targets) {
  const Call call = call_with(get_deep_norm_block(), args.x, args.gx, args.beta, args.gamma);
  return enter(call, [&](const BoundCall& bound) {
    require_input_data(call);
    require_consistent_tiling(args.tiling, args.x.spec());
    Outputs outputs = outputs_in(call.op(), targets.y, targets.mean, targets.variance);
    outputs.bind(call, bound.outputs);
    run_rounds(args, {outputs[0], outputs[1], outputs[2]});
    return DeepNormBlockResult{outputs[0], outputs[1], outputs[2]};
  });
}

OperatorParts make_parts() {
  return {.planner = make_plan, .tiling_layouts = get_only_layout<DeepNormTiling>};
}

}  // namespace
}  // namespace ops::deep_norm_block

const Operator& ops::get_deep_norm_block() {
  static const Operator& op =
      make_builtin_operator(deep_norm_block::make_signature(), deep_norm_block::make_parts());
  return op;
}

DeepNormBlockResult deep_norm_block(const DeepNormBlockArgs& args) {
  return ops::deep_norm_block::compute(args, {});
}

void deep_norm_block(const DeepNormBlockArgs& args, const DeepNormBlockOutputs& outputs) {
  ops::deep_norm_block::compute(args, outputs);
}

}  // namespace npuref
