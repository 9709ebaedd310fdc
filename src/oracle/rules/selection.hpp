#pragma once

#include <memory>
#include <vector>

#include <npuref/oracle/rules.hpp>

#include "oracle/rules/comparator.hpp"

namespace npuref::rules {

[[nodiscard]] constexpr bool needs_baseline(Rule rule) {
  return rule == Rule::l0 || rule == Rule::l1 || rule == Rule::l2;
}

/// The options with their defaults filled in, and no rule twice.
/// @throws Error for a figure out of range, and for a figure or baseline that no rule takes.
[[nodiscard]] RuleOptions resolved(RuleOptions options, bool has_baseline);

/// @throws Error unless a kernel can round its intermediates to this type.
void require_intermediates(DType dtype);

/// The required rules, then any that are only shown.
[[nodiscard]] std::vector<Rule> applied(const RuleOptions& options);

/// Null if the rule does not let the task's two dtypes be compared.
[[nodiscard]] std::unique_ptr<Comparator> make_comparator(const Task& task);

}  // namespace npuref::rules
