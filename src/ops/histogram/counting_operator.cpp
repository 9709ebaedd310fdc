#include "ops/histogram/counting_operator.hpp"

#include <cmath>

#include "ops/histogram/count.hpp"
#include "ops/histogram/reference.hpp"
#include "ops/histogram/tile_loop.hpp"

namespace npuref::ops::histogram {
namespace {

Binning make_binning(const Call& call, std::optional<Range> range) {
  const TensorView& x = call.input(kX);
  if (!range) {
    range = x.elements() == 0 ? Range{} : find_extremes(x);
    require_finite_data_range(*range);
  }
  return {x.dtype(), *range, call.integer(kBins)};
}

void simulate_counting(const Call& call, const Task& device_task, GetRange get_range,
                       Simulation& simulation, const Tensor& y) {
  require_device_counts(device_task, call.platform());
  const TensorView& x = call.input(kX);
  // The range affects no address that a dry run checks, and may be data.
  const Binning bins =
      make_binning(call, simulation.is_dry_run() ? get_default_range(x.dtype()) : get_range(call));
  const DevicePlan plan = decode_tiling(device_task, call.platform(), simulation);
  if (simulation.is_executable()) require_bounded_simulation(plan, device_task);
  if (simulation.is_dry_run()) {
    if (launch_tile_loops(plan, bins, x, y, simulation, call.platform()))
      warn_of_vendor_hazards(plan, bins, x, y, simulation);
    return;
  }
  // The device's counters may wrap, or have another dtype than y. Then y is counted separately, so
  // that the data decides whether the counts fit in it, not the sums under corrupt tiling data.
  const bool counts_separately = y.dtype() != device_task.count_dtype || x.elements() >= kTwoTo31;
  if (counts_separately) count_all(bins, x, y, call.platform());
  const Tensor counts = counts_separately ? Tensor(device_task.count_dtype, y.shape()) : y;
  if (!launch_tile_loops(plan, bins, x, counts, simulation, call.platform())) return;
  warn_of_vendor_hazards(plan, bins, x, counts, simulation);
  if (warn_of_wrapped_counts(bins, x, call.platform(), simulation)) return;
  if (counts_separately) store_counts(counts, y);
}

}  // namespace

std::vector<AttributeInfo> make_attribute_table(const char* out_dtype_summary,
                                                const AttributeValue& default_bound,
                                                const char* min_summary, const char* max_summary) {
  using enum AttributeKind;
  return {
      {"bins", integer, std::int64_t{100}, "the number of bins, all of one width"},
      {.name = "out_dtype",
       .kind = dtype,
       .default_value = std::string("i32"),
       .summary = out_dtype_summary,
       .aliases = {"y_dtype"}},
      {"deterministic", flag, false, "has ascend950 add f32 counts as integers"},
      {"min", number, default_bound, min_summary},
      {"max", number, default_bound, max_summary},
  };
}

Range get_default_range(DType dtype) {
  if (is_float(dtype)) return {{.real = -4}, {.real = 4}};
  if (dtype == DType::i8) return {{.integer = -100}, {.integer = 100}};
  if (dtype == DType::u8) return {{.integer = 20}, {.integer = 230}};
  return {{.integer = -10000}, {.integer = 10000}};
}

Distribution make_distribution(const Range& range, DType dtype) {
  const double min = is_float(dtype) ? range.min.real : static_cast<double>(range.min.integer);
  const double max = is_float(dtype) ? range.max.real : static_cast<double>(range.max.integer);
  if (!std::isfinite(max - min) || min > max) return {};
  const double margin = min == max ? 2 : (max - min) / 16;
  return {.low = min - margin, .high = max + margin};
}

Tensor run_into(const Call& call, const MutableTensorView& y) {
  Outputs outputs(call.op());
  if (y.present()) outputs.set(kY, y);
  run(call, outputs);
  return outputs[kY];
}

Task make_task(const BoundCall& call) {
  const TensorSpec y = call.outputs[kY].value_or(TensorSpec{});
  return {.dtype = call.input(kX).dtype(),
          .elements = call.input(kX).elements(),
          .bins = y.shape.elements(),
          .count_dtype = y.dtype,
          .deterministic = call.call().flag(kDeterministic)};
}

OperatorParts add_counting_parts(OperatorParts parts, GetRange get_range, MakeTask make_device_task,
                                 void (*warn)(const Call&, Simulation&)) {
  parts.cpu_kernel = [=](const BoundCall& call, const Outputs& outputs) {
    count_all(make_binning(call.call(), get_range(call.call())), call.input(kX), outputs[kY],
              call.call().platform());
  };
  parts.planner = [=](const BoundCall& call) {
    return explain_plan(make_device_task(call), call.call().platform());
  };
  parts.supports_dry_run = true;
  parts.device_kernel = make_device_kernel(
      [=](const BoundCall& call, Simulation& simulation, const Outputs& outputs) {
        simulate_counting(call.call(), make_device_task(call), get_range, simulation, outputs[kY]);
        if (warn != nullptr) warn(call.call(), simulation);
      });
  parts.locator = [=](const BoundCall& call, const Tiling* tiling) -> Locator {
    if (tiling != nullptr) {
      decode_executable_plan(*tiling, [&](TilingDataValidator& validator) {
        return decode_tiling(make_device_task(call), call.call().platform(), validator);
      });
    }
    // Any core may add to any bin.
    return [bins = call.call().integer(kBins)](std::size_t, std::int64_t) {
      return ElementLocation{.burst_end = bins};
    };
  };
  parts.tiling_layouts = [](const BoundCall& call, std::int64_t /*tiling_key*/) {
    return std::vector{get_layout(call.call().platform())};
  };
  parts.streamed_reference = [=](const BoundCall& call) {
    return make_reference(call.input(kX), get_range(call.call()),
                          call.outputs[kY].value_or(TensorSpec{}));
  };
  return parts;
}

}  // namespace npuref::ops::histogram
