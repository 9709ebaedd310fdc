#pragma once

#include <optional>
#include <string>

#include <npuref/oracle/rules.hpp>
#include <npuref/oracle/verdict.hpp>

#include "cli/command.hpp"

// What the commands that compare tensors share.
namespace npuref::cli {

/// `--rule`, `--rtol`, `--atol` and `--ratio`.
[[nodiscard]] Options rule_options();
[[nodiscard]] RuleOptions rules_of(const Arguments& arguments);

inline constexpr Option kIntermediatesOption = {
    "--intermediates", "f16|bf16",
    "Widen the bound for a kernel that rounds its steps to this type"};
[[nodiscard]] DType intermediates_of(const Arguments& arguments);

inline constexpr Option kReportOption = {
    "--report", "FILE.html", "Also write the verdict as a page, with a map of the errors"};
/// Where `--report` is to go. @throws Error if writing there could destroy something else.
[[nodiscard]] std::optional<std::string> get_report_path(const Arguments& arguments);

/// Prints the verdict, and writes its page if there is a path for it.
[[nodiscard]] Status print_verdict(const Verdict& verdict, const std::optional<std::string>& report,
                                   Console& console);

}  // namespace npuref::cli
