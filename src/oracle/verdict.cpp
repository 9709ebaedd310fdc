#include <npuref/oracle/verdict.hpp>

#include <algorithm>
#include <array>
#include <functional>

#include "core/fail.hpp"

namespace npuref {

std::string_view to_string(Cause cause) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"tail", "core_boundary", "whole_rows", "miscounted_rows", "padded_width", "variance_divisor",
       "epsilon", "low_precision", "rounding_mode", "non_finite", "bin_edges", "unwritten",
       "not_zeroed", "wrong_dtype", "unknown", "wrong_shape"});
  static_assert(kNames.size() == static_cast<std::size_t>(Cause::wrong_shape) + 1);
  return kNames.at(static_cast<std::size_t>(cause));
}

const RuleVerdict& OutputVerdict::rule(Rule requested) const {
  const auto found = std::ranges::find(rules, requested, &RuleVerdict::rule);
  if (found == rules.end()) {
    fail("{} was not checked under rule {}; request it in the options", name, to_string(requested));
  }
  return *found;
}

const OutputVerdict& Verdict::output(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &OutputVerdict::name);
  if (found == outputs.end()) {
    fail("no output named '{}' was checked; use one of {}", name,
         listed(outputs, std::mem_fn(&OutputVerdict::name)));
  }
  return *found;
}

std::string get_inconclusive_reason(const Verdict& verdict) {
  std::string reason;
  for (const OutputVerdict& output : verdict.outputs) {
    const auto rule = std::ranges::find_if(
        output.rules, [](const RuleVerdict& each) { return each.required && each.inconclusive; });
    if (!output.inconclusive || rule == output.rules.end()) continue;
    reason += fmt::format("{}{}: {}", reason.empty() ? "" : ". ", output.name, rule->note);
  }
  return reason;
}

}  // namespace npuref
