#include <algorithm>

#include <ranges>
#include <utility>

#include "core/fail.hpp"
#include "core/optional.hpp"
#include "operator/binder.hpp"
#include "operator/entry.hpp"
#include "operator/validation.hpp"

namespace npuref {

/// The input that has the split's shape gives its rank. Rank 0 is the last choice.
void Binder::deduce_split(Call& call, const TensorSpec& primary, std::int64_t byte_count) const {
  const VariadicSplit& split = require_value(rules_.split);
  const std::size_t attribute =
      require_value(op_.dimensions[split.dimension_index].rank_attribute_index);
  const std::size_t axis_count =
      primary.shape.rank() - std::min(primary.shape.rank(), split.following_axis_count);
  for (std::size_t step = 1; step <= axis_count + 1 && !call.has_attribute(attribute); ++step) {
    const std::size_t rank = step % (axis_count + 1);
    if (TensorSpec{primary.dtype, primary.shape.first(axis_count).last(rank)}.bytes() ==
        byte_count) {
      call.set_attribute(attribute, static_cast<std::int64_t>(rank));
    }
  }
}

/// If all dimensions of an input but one are known, its size determines that one.
bool Binder::deduce_dimension(Call& call, std::size_t input, std::int64_t element_count) {
  std::optional<std::size_t> attribute;
  for (const ShapeTerm& term : op_.inputs[input].shape.terms) {
    if (is_known(term)) {
      const std::int64_t size = Shape(get_extents(term)).elements();
      if (size == 0) return false;
      element_count /= size;
    } else if (attribute || term.kind != ShapeTerm::Kind::dimension ||
               op_.dimensions[term.dimension_index].derive) {
      return false;
    } else {
      attribute = op_.dimensions[term.dimension_index].attribute_index;
    }
  }
  if (!attribute) return false;
  call.set_attribute(*attribute, element_count);
  bind_attributes(/*uses_describing_defaults=*/false);
  return true;
}

/// An optional input that has a size is present, with the first alternative shape of that size.
void Binder::deduce_condition(Call& call, std::size_t input, std::int64_t element_count) const {
  const TensorRule& rule = rules_.inputs[input];
  const std::optional<std::size_t> condition = rule.condition_attribute;
  if (!condition || call.has_attribute(*condition) || !op_.attributes[*condition].describes_problem)
    return;
  AttributeValue value = true;
  for (const std::size_t other : rule.shape_inputs | std::views::reverse) {
    if (value == AttributeValue(true) || call.input(other).elements() == element_count)
      value = op_.inputs[other].name;
  }
  call.set_attribute(*condition, value);
}

void Binder::describe_inputs(Call& call, const Problem& problem,
                             const InputByteCounts& byte_counts) {
  const Operator& op = call.op();
  const SignatureRules& rules = op.get_rules();
  BoundCall bound(&call);
  Binder binder(bound);
  OperandArray<std::optional<DType>> specified(op.inputs.size());
  for (const auto& [name, dtype] : problem.input_dtypes) specified[op.input_index(name)] = dtype;
  OperandArray<DType> dtypes(op.inputs.size());
  for (std::size_t input = 0; input < op.inputs.size(); ++input) {
    const TensorRule& rule = rules.inputs[input];
    dtypes[input] = specified[input].value_or(
        rule.dtype_input ? dtypes[*rule.dtype_input]
                         : binder.get_dtype(op.inputs[input], rule, problem.dtype));
  }

  binder.bind_attributes(/*uses_describing_defaults=*/false);
  if (rules.split) {
    const std::size_t input = rules.split->input_index.value_or(op.inputs.size());
    if (const auto bytes = byte_counts[input])
      binder.deduce_split(call, {dtypes[input], problem.shape}, *bytes);
    binder.bind_split(problem.shape);
  }
  const TensorInfo& primary = op.get_primary();
  const auto source =
      rules.is_primary_output ? Value::kNoInput : static_cast<std::int32_t>(rules.primary_index);
  std::optional<Shape> adjusted;  // The dimensions borrow its extents.
  if (!binder.match_shape(primary.shape, problem.shape.extents(), source)) {
    binder.bind_attributes(/*uses_describing_defaults=*/false);  // A failed match may unbind them.
    adjusted = binder.adjust_unit_axes(primary, problem.shape.extents());
    if (!adjusted || !binder.match_shape(primary.shape, adjusted->extents(), source)) {
      binder.throw_shape_mismatch(primary, problem.shape);
    }
  }
  for (bool has_progress = true; std::exchange(has_progress, false);) {
    for (std::size_t input = 0; input < op.inputs.size(); ++input) {
      if (const auto bytes = byte_counts[input])
        has_progress |= binder.deduce_dimension(call, input, *bytes / size_bytes(dtypes[input]));
    }
  }
  binder.bind_attributes(/*uses_describing_defaults=*/true);

  for (const std::size_t input : rules.binding_order) {
    const TensorRule& rule = rules.inputs[input];
    if (const auto bytes = byte_counts[input])
      binder.deduce_condition(call, input, *bytes / size_bytes(dtypes[input]));
    const std::string condition =
        rule.condition_attribute ? to_string(call.attribute(*rule.condition_attribute)) : "true";
    if (condition == "false" || condition == "none") {
      if (!specified[input]) continue;
      fail("a dtype was given for {}, which this problem does not have; leave it out",
           op.inputs[input].name);
    }
    if (rule.has_derived_dimension) binder.derive_and_validate_dimensions();
    call.set_input(input,
                   placeholder({dtypes[input], rule.shape_inputs.empty()
                                                   ? binder.make_shape(op.inputs[input].shape)
                                                   : call.input(condition).shape()}));
  }
}

Call describe(const Operator& op, const Problem& problem, const InputByteCounts& byte_counts) {
  Call call(op);
  call.set_attributes(problem.attributes).set_platform(problem.platform);
  enter(op, [&] { Binder::describe_inputs(call, problem, byte_counts); });
  return call;
}

Call describe(const Operator& op, const Problem& problem) { return describe(op, problem, {}); }

Problem problem_of(const Call& call) {
  return enter(call, [&](BoundCall& bound) {
    const Operator& op = call.op();
    const SignatureRules& rules = op.get_rules();
    const TensorSpec primary = rules.is_primary_output ? bound.outputs[rules.primary_index].value()
                                                       : bound.input(rules.primary_index).spec();
    Problem problem{.dtype = primary.dtype, .shape = primary.shape, .platform = call.platform()};
    for (std::size_t index = 0; index < op.attributes.size(); ++index) {
      if (!std::holds_alternative<std::monostate>(call.attribute(index))) {
        problem.attributes.emplace(op.attributes[index].name, call.attribute(index));
      }
    }
    Binder(bound).add_describing_attributes(problem.attributes);
    const Call implied = describe(op, problem);
    for (std::size_t index = 0; index < op.inputs.size(); ++index) {
      const TensorView& input = call.input(index);
      if (input.present() && implied.input(index).present() &&
          input.dtype() != implied.input(index).dtype()) {
        problem.input_dtypes.emplace(op.inputs[index].name, input.dtype());
      }
    }
    return problem;
  });
}

}  // namespace npuref
