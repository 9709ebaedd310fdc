#include <npuref/ops/histc.hpp>

#include <cmath>

#include <npuref/input_builder.hpp>

#include "core/attribute_equality.hpp"
#include "core/fail.hpp"
#include "ops/histogram/counting_operator.hpp"
#include "ops/histogram/edge_cases.hpp"

namespace npuref {
namespace ops::histc {
namespace {

using namespace ops::histogram;

constexpr std::size_t kFrontEndRank = 8;

/// The bounds in the dtype of x; none if they are equal, and so stand for the range of the data.
std::optional<Range> get_specified_range(const Call& call) {
  const DType dtype = call.input(kX).dtype();
  const AttributeValue& min = call.attribute(kMin);
  const AttributeValue& max = call.attribute(kMax);
  if (are_equal(min, max)) return std::nullopt;
  const Range range{convert_bound("min", min, dtype), convert_bound("max", max, dtype)};
  if (!std::isfinite(range.min.real) || !std::isfinite(range.max.real)) {
    fail("the range from {} to {} is not finite; give finite bounds", to_string(min),
         to_string(max));
  }
  if (range.min == range.max) require_exactly_equal(min, max, dtype);
  return range;
}

Signature make_signature() {
  return {
      .name = "histc",
      .summary = "Counts elements in equal bins, by default over their own range",
      .inputs = {{"x", "any shape: the elements", false, {"self", "input"}}},
      .outputs = {{.name = "y",
                   .summary = "[bins] of out_dtype: the counts",
                   .aliases = {"out"},
                   .shape = "[bins]",
                   .dtypes = {kDTypes.begin(), kDTypes.end()},
                   .dtype_like = "out_dtype"}},
      .attributes = make_attribute_table("the dtype of y: any that x may have", std::int64_t{0},
                                         "the start of the first bin; if equal to max, x's least",
                                         "the end of the last bin; if equal to min, x's greatest"),
      .dtypes = {kDTypes.begin(), kDTypes.end()},
      .dimensions = {{.name = "bins", .min = 1}},
      .range_attributes = {"min", "max"},
  };
}

void generate_inputs(const BoundCall& /*described*/, InputBuilder& builder) {
  const DType dtype = builder.call().input(kX).dtype();
  const Range range = get_specified_range(builder.call()).value_or(get_default_range(dtype));
  if (builder.has_pattern(kX, kBinEdgesPattern)) return fill_bin_edges(builder, range);
  builder.draw(kX, make_distribution(range, dtype));
}

void warn_of_vendor_front_end(const Call& call, Simulation& simulation) {
  const std::optional<Range> range = get_specified_range(call);
  if (call.platform().family == SocFamily::ascend310p) {
    if (range) return;
    simulation.report_vendor_hazard(
        "x",
        "on ascend310p the vendor's front end does not take the range from "
        "the data, but moves the equal bounds apart by 1 each");
  } else if (range && is_float(call.input(kX).dtype()) &&
             range->max.real - range->min.real < 1e-6F) {
    simulation.report_vendor_hazard(
        "x",
        "the vendor's front end takes bounds within 1e-6 of each other as "
        "equal, and so uses the range of the data");
  }
}

/// The front end has the device count in i32, or in f32 where it can, and then casts.
Task make_device_task(const BoundCall& call) {
  Task device_task = make_task(call);
  const std::size_t rank = call.input(kX).shape().rank();
  const bool float_result = is_float(device_task.count_dtype);
  if (rank > kFrontEndRank) {
    fail<NoPlanError>("x has rank {}, but the vendor's front end takes at most {}; flatten it",
                      rank, kFrontEndRank);
  }
  if (device_task.count_dtype == DType::bf16 || (float_result && !is_float(device_task.dtype))) {
    fail<NoPlanError>(
        "out_dtype is {}, which the vendor's front end rejects for {} data; use an integer "
        "type, or run, golden or check",
        to_string(device_task.count_dtype), to_string(device_task.dtype));
  }
  if (device_task.elements == 0) {
    fail<NoPlanError>(
        "x is empty, for which the vendor's front end launches nothing; use run, golden or "
        "check");
  }
  const bool counts_in_f32 = float_result && call.call().platform().family == SocFamily::ascend950;
  device_task.count_dtype = counts_in_f32 ? DType::f32 : DType::i32;
  return device_task;
}

OperatorParts make_parts() {
  return add_counting_parts(
      {.input_generator = generate_inputs, .edge_cases = list_histc_edge_cases},
      get_specified_range, make_device_task, warn_of_vendor_front_end);
}

}  // namespace
}  // namespace ops::histc

const Operator& ops::get_histc() {
  static const Operator& op = make_builtin_operator(histc::make_signature(), histc::make_parts());
  return op;
}

HistcArgs::operator Call() const {
  if (min.tensor.present() || max.tensor.present()) {
    fail<TypeError>("histc: a bound is a tensor, but must be a number; use histogram for tensors");
  }
  return ops::histogram::make_call(ops::get_histc(), *this);
}

Tensor histc(const HistcArgs& args) { return ops::histogram::run_into(args, {}); }

void histc(const HistcArgs& args, const HistcOutputs& outputs) {
  ops::histogram::run_into(args, outputs.y);
}

}  // namespace npuref
