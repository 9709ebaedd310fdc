#include "operator/binder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/optional.hpp"
#include "operator/validation.hpp"
#include "simd/elements.hpp"

namespace npuref {
namespace {

std::string list_dtypes(std::span<const DType> dtypes) {
  return listed(dtypes, [](DType dtype) { return to_string(dtype); });
}

void require_within_domain(std::string_view name, const TensorView& tensor,
                           const ValueDomain& domain) {
  const DType dtype = real_part_type(tensor.dtype());
  const std::int64_t total = tensor.bytes() / size_bytes(dtype);
  std::array<double, 512> values;
  for (std::int64_t first = 0; first < total; first += std::ssize(values)) {
    const std::int64_t count = std::min(total - first, std::ssize(values));
    read_elements(dtype, tensor.data() + first * size_bytes(dtype), values.data(), count);
    for (std::int64_t index = 0; index < count; ++index) {
      if (values[index] >= domain.min && values[index] <= domain.max) continue;
      fail("element {} of {} is {}, but must be from {} to {}; correct the input", first + index,
           name, values[index], domain.min, domain.max);
    }
  }
}

}  // namespace

BoundCall::BoundCall(const Call* unvalidated)
    : outputs(unvalidated->op().outputs.size()),
      call_(unvalidated),
      dimensions_(unvalidated->op().dimensions.size()) {}

BoundCall::BoundCall(const Call& call) : BoundCall(&call) { Binder(*this).bind_call(); }

void BoundCall::throw_unbound(std::size_t dimension_index) const {
  const Dimension& dimension = op().dimensions.at(dimension_index);
  if (!dimension.attribute_index) {
    fail(
        "dimension {} is used before an input determines it or it is derived; correct the "
        "signature",
        dimension.name);
  }
  const AttributeInfo& attribute = op().attributes[*dimension.attribute_index];
  fail<TypeError>("attribute {} is required{}; give it ({})", attribute.name,
                  attribute.describes_problem ? " without inputs" : "", attribute.summary);
}

std::optional<ValueDomain> get_value_domain(const BoundCall& call, std::size_t input) {
  std::optional<ValueDomain> domain = call.op().inputs[input].domain;
  if (domain && !domain->index_into.empty()) {
    domain->min = std::max(domain->min, 0.0);
    domain->max = std::min(domain->max, static_cast<double>(call.get_size(domain->index_into) - 1));
  }
  return domain;
}

void Binder::require_attribute_value(std::size_t attribute, const AttributeValue& implied) const {
  const AttributeInfo& info = op_.attributes[attribute];
  const AttributeValue& value = get_call().attribute(attribute);
  if (value.index() == 0 || (info.describes_problem && !get_call().has_attribute(attribute)) ||
      value == implied)
    return;
  fail("attribute {} is {}, but the inputs imply {}; {}, or change the inputs", info.name,
       to_string(value), to_string(implied), info.describes_problem ? "leave it out" : "change it");
}

/// Binds each unbound dimension that is not derived to its attribute, if that has a value.
void Binder::bind_attributes(bool uses_describing_defaults) {
  for (std::size_t index = 0; const Dimension& dimension : op_.dimensions) {
    Value& value = get_value(index++);
    if (!dimension.attribute_index || dimension.derive || value.source != Value::kUnbound) continue;
    const std::size_t attribute = *dimension.attribute_index;
    if (!uses_describing_defaults && op_.attributes[attribute].describes_problem &&
        !get_call().has_attribute(attribute))
      continue;
    if (const auto* size = std::get_if<std::int64_t>(&get_call().attribute(attribute))) {
      value = {.size = *size, .rank = 1, .source = Value::kNoInput};
    } else if (const auto* extents =
                   std::get_if<std::vector<std::int64_t>>(&get_call().attribute(attribute))) {
      value = {.size = Shape(*extents).elements(),
               .extents = extents->data(),
               .rank = static_cast<std::uint32_t>(extents->size()),
               .source = Value::kNoInput};
    }
    if (value.size < 0)
      fail("{} is {}, but must be at least {}; change it", dimension.name, value.size,
           dimension.min);
  }
}

void Binder::validate_dimension(const Dimension& dimension, const Value& value) const {
  if (value.size >= dimension.min && value.size <= dimension.max &&
      (dimension.multiple_of == 1 || value.size % dimension.multiple_of == 0)) {
    return;
  }
  fail("{}{} is {}, but must be {}; change it", dimension.name,
       value.source >= 0 ? ", a dimension of " + op_.inputs[value.source].name + "," : "",
       value.size,
       value.size < dimension.min   ? fmt::format("at least {}", dimension.min)
       : value.size > dimension.max ? fmt::format("at most {}", dimension.max)
                                    : fmt::format("a multiple of {}", dimension.multiple_of));
}

/// A derive function may rely on the constraints of every dimension that is bound.
void Binder::derive_and_validate_dimensions() {
  if (!rules_.has_derived_or_constrained_dimension) return;
  for (const Value* value = &get_value(0); const Dimension& dimension : op_.dimensions) {
    if (value->source != Value::kUnbound) validate_dimension(dimension, *value);
    ++value;
  }
  for (Value* next = &get_value(0); const Dimension& dimension : op_.dimensions) {
    Value& value = *next++;
    if (value.source != Value::kUnbound || !dimension.derive) continue;
    value = {.size = dimension.derive(bound_), .rank = 1, .source = Value::kNoInput};
    if (dimension.attribute_index) require_attribute_value(*dimension.attribute_index, value.size);
    validate_dimension(dimension, value);
  }
}

AttributeValue Binder::get_implied_condition(std::size_t input) {
  const bool is_present = get_call().input(input).present();
  if (rules_.inputs[input].shape_inputs.empty()) return is_present;
  return is_present ? op_.inputs[bind_alternative_shape(input)].name : "none";
}

/// Validates the presence, alignment and dtype of each input. Returns the primary dtype.
DType Binder::bind_dtypes() const {
  const Call& call = get_call();
  for (std::size_t input = 0; const TensorRule& rule : rules_.inputs) {
    const TensorInfo& tensor = op_.inputs[input];
    const TensorView& view = call.input(input++);
    if (!view.present()) {
      if (tensor.optional) continue;
      fail<TypeError>("input {} is required but was not given; supply it ({})", tensor.name,
                      tensor.summary);
    }
    if (!is_addressable_as_any_dtype(view.data()) && view.data() != nullptr)
      require_addressable(tensor.name, view);
    if ((rule.dtype_mask >> std::to_underlying(view.dtype()) & 1U) == 0) {
      fail<TypeError>("{} has dtype {}, which is not supported; convert it to one of {}",
                      tensor.name, to_string(view.dtype()),
                      list_dtypes(tensor.dtypes.empty() ? op_.dtypes : tensor.dtypes));
    }
    if (const TensorView& other = call.input(rule.same_dtype_input);
        other.dtype() != view.dtype() && other.present()) {
      fail<TypeError>("{} has dtype {}, but must be {} to match {}; convert it", tensor.name,
                      to_string(view.dtype()), to_string(other.dtype()),
                      op_.inputs[rule.same_dtype_input].name);
    }
  }
  const TensorView& primary = call.input(rules_.primary_dtype_input);
  return primary.present() ? primary.dtype() : op_.dtypes.front();
}

DType Binder::get_dtype(const TensorInfo& tensor, const TensorRule& rule, DType primary) const {
  if (rule.dtype_input) return get_call().input(*rule.dtype_input).dtype();
  if (rule.default_dtype && !get_call().has_attribute(require_value(rule.dtype_attribute)))
    return *rule.default_dtype;
  if (rule.dtype_attribute && get_call().attribute(*rule.dtype_attribute).index() != 0) {
    const std::string& name = get_call().text(*rule.dtype_attribute);
    if (tensor.dtypes.empty()) return parse_dtype(name);
    for (const DType dtype : tensor.dtypes) {
      if (to_string(dtype) == name) return dtype;
    }
    fail<TypeError>("{} is {}, which is not supported; use one of {}", tensor.dtype_like, name,
                    list_dtypes(tensor.dtypes));
  }
  if (tensor.dtypes.size() == 1) return tensor.dtypes.front();
  return tensor.dtypes.empty() || std::ranges::contains(tensor.dtypes, primary)
             ? primary
             : tensor.dtypes.front();
}

void Binder::bind_call() {
  const DType primary_dtype = bind_dtypes();
  if (rules_.has_dimension_attribute) bind_attributes(/*uses_describing_defaults=*/false);
  const auto is_condition_specified = [&](const TensorRule& rule) {
    const auto& condition = rule.condition_attribute;
    return condition &&
           (get_call().has_attribute(*condition) || !op_.attributes[*condition].describes_problem);
  };
  if (rules_.split) bind_split(get_call().input(rules_.primary_index).shape());
  for (const std::size_t input : rules_.binding_order) {
    const TensorRule& rule = rules_.inputs[input];
    const TensorView& view = get_call().input(input);
    if (view.present() &&
        !(rule.same_shape_input &&
          have_equal_extents(view.shape(), get_call().input(*rule.same_shape_input).shape()))) {
      if (rule.has_derived_dimension) derive_and_validate_dimensions();
      if (rule.shape_inputs.empty()) {
        bind_input_shape(input);
      } else if (const std::size_t like = bind_alternative_shape(input);
                 is_condition_specified(rule) &&
                 get_call().text(require_value(rule.condition_attribute)) ==
                     op_.inputs[like].name) {
        continue;
      }
    }
    if (is_condition_specified(rule)) {
      require_attribute_value(require_value(rule.condition_attribute),
                              get_implied_condition(input));
    }
  }
  if (rules_.has_dimension_attribute &&
      std::ranges::contains(bound_.dimensions_, Value::kUnbound, &Value::source)) {
    bind_attributes(/*uses_describing_defaults=*/true);
  }
  derive_and_validate_dimensions();
  const Call& call = get_call();
  for (std::size_t input = 0; rules_.has_value_domain && input < op_.inputs.size(); ++input) {
    if (call.input(input).data() == nullptr) continue;
    if (const auto domain = get_value_domain(bound_, input)) {
      require_within_domain(op_.inputs[input].name, call.input(input), *domain);
    }
  }
  for (std::size_t output = 0; const TensorRule& rule : rules_.outputs) {
    const TensorInfo& tensor = op_.outputs[output];
    std::optional<TensorSpec>& spec = bound_.outputs.begin()[output++];
    if (rule.condition_attribute && !call.flag(*rule.condition_attribute)) continue;
    const DType dtype = get_dtype(tensor, rule, primary_dtype);
    if (rule.same_shape_input) {
      spec.emplace(dtype, call.input(*rule.same_shape_input).shape());
    } else {
      spec.emplace(dtype, make_shape(tensor.shape));
    }
  }
  if (const auto& bind = op_.get_parts().bind) bind(bound_);
}

void Binder::add_describing_attributes(Attributes& attributes) {
  const auto add = [&](std::optional<std::size_t> index, AttributeValue implied) {
    if (index && op_.attributes[*index].describes_problem)
      attributes[op_.attributes[*index].name] = std::move(implied);
  };
  for (std::size_t index = 0; const Dimension& dimension : op_.dimensions) {
    const Value& value = get_value(index++);
    if (value.source == Value::kUnbound) continue;
    add(dimension.attribute_index,
        dimension.is_variadic
            ? AttributeValue(std::vector(value.extents, value.extents + value.rank))
            : value.size);
    add(dimension.rank_attribute_index, std::int64_t{value.rank});
  }
  for (std::size_t input = 0; input < op_.inputs.size(); ++input) {
    add(rules_.inputs[input].condition_attribute, get_implied_condition(input));
  }
}

}  // namespace npuref
