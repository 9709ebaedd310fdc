#include <npuref/ops/histogram.hpp>

#include <array>
#include <cmath>

#include <npuref/input_builder.hpp>

#include "core/fail.hpp"
#include "ops/histogram/count.hpp"
#include "ops/histogram/counting_operator.hpp"
#include "ops/histogram/edge_cases.hpp"

namespace npuref {
namespace ops::histogram {
namespace {

/// A bound is an input, an attribute, or both if they agree.
struct Bound {
  std::string_view name;
  std::size_t input;
  Attribute attribute;
};
constexpr Bound kMinBound{"min", 1, kMin};
constexpr Bound kMaxBound{"max", 2, kMax};

Value read_bound(const Call& call, const Bound& bound) {
  const TensorView& tensor = call.input(bound.input);
  const DType dtype = call.input(kX).dtype();
  if (!call.has_attribute(bound.attribute)) {
    if (tensor.present()) return read_value(dtype, tensor.data());
    fail<TypeError>(
        "{} was not given; give it as an input or an attribute, or use histc to take the range "
        "from x",
        bound.name);
  }
  const Value value = convert_bound(bound.name, call.attribute(bound.attribute), dtype);
  if (tensor.present()) {
    const Value stored = read_value(dtype, tensor.data());
    if (stored != value && !(std::isnan(stored.real) && std::isnan(value.real))) {
      fail("input {0} is {1}, but attribute {0} is {2}; give only one of them", bound.name,
           to_string(to_attribute_value(stored, dtype)),
           to_string(call.attribute(bound.attribute)));
    }
  }
  return value;
}

Signature make_signature() {
  return {
      .name = "histogram",
      .summary = "Counts elements in equal bins between two bounds",
      .aliases = {"HistogramV2"},
      .inputs =
          {{"x", "any shape: the elements", false, {"self"}},
           {"min", "one element of x's dtype: the start of the first bin", true, {}, "[1]"},
           {"max", "one element of x's dtype: the end of the last bin, included", true, {}, "[1]"}},
      .outputs = {{.name = "y",
                   .summary = "[bins] of out_dtype: the counts",
                   .shape = "[bins]",
                   .dtypes = {DType::i32, DType::f32},
                   .dtype_like = "out_dtype"}},
      .attributes = make_attribute_table("the dtype of y: i32 or f32", {}, "in place of input min",
                                         "in place of input max"),
      .dtypes = {kDTypes.begin(), kDTypes.end()},
      .dimensions = {{.name = "bins", .min = 1}},
      .range_attributes = {"min", "max"},
  };
}

Value fill_bound(InputBuilder& builder, const Bound& bound, const Value& otherwise) {
  const Call& call = builder.call();
  const DType dtype = call.input(kX).dtype();
  const Value value = call.has_attribute(bound.attribute)
                          ? convert_bound(bound.name, call.attribute(bound.attribute), dtype)
                          : otherwise;
  if (!call.input(bound.input).present()) return value;
  if (builder.has_distribution_override(bound.input)) {
    builder.draw(bound.input);
  } else {
    write_value(value, dtype, builder.allocate(bound.input).data());
  }
  return read_bound(call, bound);
}

/// Specified bounds determine where x is drawn; a specified x determines the other bounds.
void generate_inputs(const BoundCall& /*described*/, InputBuilder& builder) {
  const Call& call = builder.call();
  const TensorView& x = call.input(kX);
  Range range = get_default_range(x.dtype());
  const bool has_edges = builder.has_pattern(kX, kBinEdgesPattern);
  if (builder.has_distribution_override(kX) && !has_edges) {
    builder.draw(kX);
    const Range found = x.elements() > 0 ? find_extremes(x) : range;
    if (std::isfinite(found.min.real) && std::isfinite(found.max.real)) range = found;
  }
  range = {fill_bound(builder, kMinBound, range.min), fill_bound(builder, kMaxBound, range.max)};
  if (has_edges) return fill_bin_edges(builder, range);
  if (!builder.has_distribution_override(kX)) builder.draw(kX, make_distribution(range, x.dtype()));
}

std::optional<Range> get_range(const Call& call) {
  const DType dtype = call.input(kX).dtype();
  const Range range{read_bound(call, kMinBound), read_bound(call, kMaxBound)};
  if (range.min == range.max && call.has_attribute(kMin) && call.has_attribute(kMax)) {
    require_exactly_equal(call.attribute(kMin), call.attribute(kMax), dtype);
  }
  return range;
}

OperatorParts make_parts() {
  return add_counting_parts(
      {.input_generator = generate_inputs, .edge_cases = list_histogram_edge_cases}, get_range,
      make_task, nullptr);
}

}  // namespace
}  // namespace ops::histogram

const Operator& ops::get_histogram() {
  static const Operator& op =
      make_builtin_operator(histogram::make_signature(), histogram::make_parts());
  return op;
}

HistogramArgs::operator Call() const {
  namespace op = ops::histogram;
  Call call = op::make_call(ops::get_histogram(), *this);
  if (min.tensor.present()) call.set_input(op::kMinBound.input, min.tensor);
  if (max.tensor.present()) call.set_input(op::kMaxBound.input, max.tensor);
  return call;
}

Tensor histogram(const HistogramArgs& args) { return ops::histogram::run_into(args, {}); }

void histogram(const HistogramArgs& args, const HistogramOutputs& outputs) {
  ops::histogram::run_into(args, outputs.y);
}

}  // namespace npuref
