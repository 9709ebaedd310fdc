#pragma once

#include <cstdint>

#include <npuref/cases/case.hpp>

#include "core/function_ref.hpp"

namespace npuref::testing {

/// What trying a smaller case showed, and how many trials of the budget that took.
struct Probe {
  bool fails = false;
  std::int64_t cost = 1;
};

/// Searches for the smallest case that still fails, by reducing the axes of its shape and the
/// counts among its describing attributes. The result is the last case for which `probe` said
/// "fails", or else `failing`. No case is probed twice, and none once `budget` is spent.
[[nodiscard]] Case shrink(const Case& failing, std::int64_t budget,
                          FunctionRef<Probe(const Case& smaller)> probe);

}  // namespace npuref::testing
