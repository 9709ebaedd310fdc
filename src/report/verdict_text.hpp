#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <npuref/oracle/verdict.hpp>

// The wording that the text report and the page share.
namespace npuref {

/// As in "FAIL: deep_norm y under bound".
[[nodiscard]] std::string format_summary(const Verdict& verdict);

/// The rule's result, in upper case if it is required and did not pass.
[[nodiscard]] std::string format_rule_result(const RuleVerdict& rule);

/// What a rule found in an output of `elements` elements.
[[nodiscard]] std::string format_rule_details(const RuleVerdict& rule, std::int64_t elements);

/// One row of the table of worst elements.
using WorstRow = std::array<std::string, 5>;
[[nodiscard]] WorstRow get_worst_heading();
[[nodiscard]] WorstRow format_worst_row(const Mismatch& mismatch);

}  // namespace npuref
