#pragma once

#include <cmath>

#include "oracle/rules/comparator.hpp"

namespace npuref::rules {

/// Equal, both NaN, or an infinity where `expected` is beyond the range of `dtype`, as in TTK.
[[nodiscard]] bool matches_with_overflow(double actual, double expected, DType dtype);

/// The test that `close`, `mixed` and `torch` apply to each element.
struct Tolerance {
  double rtol = 0;
  double atol = 0;

  /// A copy with the figures that `options` specifies.
  [[nodiscard]] Tolerance override_from(const RuleOptions& options) const {
    return {options.rtol.value_or(rtol), options.atol.value_or(atol)};
  }

  [[nodiscard]] double get_allowed_error(double expected) const {
    return atol + rtol * std::abs(expected);
  }

  /// Reports the elements that are further from `expected` than is allowed. A complex element is
  /// tested by its modulus, and both of its parts are reported.
  void find_mismatches(const Task& task, const Sample& sample, const double* expected,
                       BadElements& mismatches) const;
};

}  // namespace npuref::rules
