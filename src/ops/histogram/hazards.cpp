#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "ops/histogram/count.hpp"
#include "ops/histogram/tile_loop.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops::histogram {
namespace {

/// Warns of the first element for which `fault` names one.
void warn_of_first(const TensorView& x, Simulation& simulation,
                   FunctionRef<std::string_view(const Value&)> fault) {
  if (simulation.is_dry_run()) return;
  for (std::int64_t index = 0; index < x.elements(); ++index) {
    const Value value = read_value(x.dtype(), x.data() + index * size_bytes(x.dtype()));
    if (const std::string_view reason = fault(value); !reason.empty()) {
      return simulation.report_vendor_hazard(
          "x", fmt::format("the vendor's kernel miscounts element {}, which is {}: {}", index,
                           to_string(to_attribute_value(value, x.dtype())), reason));
    }
  }
}

void warn_of_float_faults(const Binning& binning, const TensorView& x, Simulation& simulation) {
  const FloatRule& rule = binning.real;
  if (rule.prescale == 1 && binning.bins <= std::int64_t{1} << 23) return;
  warn_of_first(x, simulation, [&](const Value& value) -> std::string_view {
    const std::int64_t bin = binning.find_bin(value.real);
    if (bin == kNoBin) return {};
    const float width = rule.high - rule.low;
    if (width == 0) return "f32 absorbs the 1 that parts equal bounds, so it divides 0 by 0";
    const float position = (value.real - rule.low) * rule.bins / width;
    if (!std::isfinite(position) || (std::isinf(width) && bin != 0)) {
      return "its f32 arithmetic overflows";
    }
    const bool past_the_end = std::trunc(double{position}) > static_cast<double>(binning.bins);
    return past_the_end ? "rounding carries its index past the last bin" : "";
  });
}

void warn_of_integer_faults(const Binning& binning, bool works_in_int32, const TensorView& x,
                            Simulation& simulation) {
  const IntegerRule& rule = binning.integer;
  constexpr std::int64_t kMaxInt64 = std::numeric_limits<std::int64_t>::max();
  const std::int64_t highest = works_in_int32 ? kTwoTo31 - 1 : kMaxInt64;
  const std::int64_t min = binning.range.min.integer;
  const bool range_wraps =
      rule.width > static_cast<std::uint64_t>(highest) ||
      (min == binning.range.max.integer && (min == highest || min == -highest - 1));
  const auto max_offset = static_cast<std::uint64_t>(kMaxInt64 / binning.bins);
  if (!range_wraps && rule.width <= max_offset) return;
  warn_of_first(x, simulation, [&](const Value& value) -> std::string_view {
    if (binning.find_bin(value.integer) == kNoBin) return {};
    if (range_wraps) {
      return works_in_int32 ? "the range wraps in int32" : "the range wraps in int64";
    }
    const bool product_wraps = static_cast<std::uint64_t>(value.integer) - rule.origin > max_offset;
    return product_wraps ? "its offset times the number of bins wraps in int64" : "";
  });
}

void warn_of_workspace_faults(const MembasePlan& plan, Simulation& simulation) {
  if (const std::int64_t excess = align_to_block(4 * plan.bins) - 4 * plan.bins; excess > 0) {
    simulation.report_vendor_hazard(
        "y",
        fmt::format("the vendor's kernel writes whole blocks, and so {} bytes past y", excess));
  }
  if (plan.block_dim > 1) {
    simulation.report_vendor_hazard(
        "workspace",
        "each of the vendor's cores clears all barrier flags, so a late one "
        "can erase an early one's arrival");
  }
}

void warn_of_f32_counts(const TensorView& y, Simulation& simulation) {
  const std::span<const float> counts = y.values<float>();
  const auto largest = std::ranges::max_element(counts);
  if (*largest > 0x1p24F) {
    simulation.report_vendor_hazard(
        "y", fmt::format("bin {} holds {:.0f} elements, but under this key the vendor's kernel "
                         "counts in f32, which is exact only up to 16777216",
                         largest - counts.begin(), *largest));
  }
}

}  // namespace

void warn_of_vendor_hazards(const DevicePlan& plan, const Binning& binning, const TensorView& x,
                            const TensorView& y, Simulation& simulation) {
  const auto* membase = std::get_if<MembasePlan>(&plan);
  if (is_float(x.dtype())) {
    warn_of_float_faults(binning, x, simulation);
  } else {
    warn_of_integer_faults(binning, membase != nullptr && x.dtype() == DType::i32, x, simulation);
  }
  if (membase != nullptr) {
    if (membase->through_workspace) warn_of_workspace_faults(*membase, simulation);
  } else if (!simulation.is_dry_run() && y.dtype() == DType::f32 &&
             !std::get<SimtPlan>(plan).converts_counts && x.elements() > std::int64_t{1} << 24) {
    warn_of_f32_counts(y, simulation);
  }
}

bool warn_of_wrapped_counts(const Binning& binning, const TensorView& x, const Platform& platform,
                            Simulation& simulation) {
  if (x.elements() < kTwoTo31) return false;
  const Tensor exact(DType::i64, {binning.bins});
  count_all(binning, x, exact, platform);
  const std::span<const std::int64_t> counts = exact.values<std::int64_t>();
  const auto largest = std::ranges::max_element(counts);
  if (*largest < kTwoTo31) return false;
  simulation.report_vendor_hazard(
      "y", fmt::format("bin {} holds {} elements, but the device's counters end at 2147483647",
                       largest - counts.begin(), *largest));
  return true;
}

}  // namespace npuref::ops::histogram
