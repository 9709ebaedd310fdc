#include "ops/histogram/binning.hpp"

#include <cmath>
#include <limits>

namespace npuref::ops::histogram {
namespace {

FloatRule make_float_rule(float min, float max, std::int64_t bins) {
  FloatRule rule{.low = min, .high = max, .bins = static_cast<float>(bins)};
  if (min == max) {
    rule.low -= 1;
    rule.high += 1;
  }
  if (rule.low == rule.high) {
    // f32 absorbed the 1. The only value that counts lies midway between the true bounds.
    rule.prescale = 0;
    rule.origin = -1;
    rule.width = 2;
    return rule;
  }
  // Small enough for the widest range times 2^63 bins; what it flushes is far below one bin.
  if (std::isinf((rule.high - rule.low) * rule.bins)) rule.prescale = 0x1p-66F;
  rule.origin = rule.low * rule.prescale;
  rule.width = rule.high * rule.prescale - rule.origin;
  return rule;
}

IntegerRule make_integer_rule(std::int64_t min, std::int64_t max, std::int64_t bins) {
  using Limits = std::numeric_limits<std::int64_t>;
  IntegerRule rule{.low = min, .high = max, .origin = static_cast<std::uint64_t>(min)};
  rule.width = static_cast<std::uint64_t>(max) - rule.origin;
  if (min == max) {
    rule.low = min == Limits::min() ? min : min - 1;
    rule.high = max == Limits::max() ? max : max + 1;
    rule.origin -= 1;
    rule.width = 2;
  }
  rule.quotient = static_cast<std::uint64_t>(bins) / rule.width;
  rule.remainder = static_cast<std::uint64_t>(bins) % rule.width;
  rule.fraction = static_cast<std::uint64_t>((Uint128{rule.remainder} << 64U) / rule.width);
  return rule;
}

}  // namespace

Binning::Binning(DType element_dtype, const Range& bounds, std::int64_t bin_count)
    : dtype(element_dtype), range(bounds), bins(bin_count) {
  require_valid_range(range, dtype);
  if (is_float(dtype)) {
    real = make_float_rule(range.min.real, range.max.real, bins);
    const float ratio = real.bins / real.width;
    if (real.prescale == 1 && std::isnormal(ratio)) bins_per_unit = ratio;
  } else {
    integer = make_integer_rule(range.min.integer, range.max.integer, bins);
    bins_per_unit =
        static_cast<float>(static_cast<double>(bins) / static_cast<double>(integer.width));
  }
}

}  // namespace npuref::ops::histogram
