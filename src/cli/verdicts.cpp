#include "cli/verdicts.hpp"

#include <npuref/oracle/html_report.hpp>

#include "cli/results.hpp"
#include "io/files/staged_files.hpp"

namespace npuref::cli {
namespace {

/// Reports are recognised by the start of their style sheet, since those of 0.1.0 have no other
/// mark.
bool is_html_report(std::string_view content) {
  constexpr std::size_t kHeadBytes = 512;
  return content.starts_with("<!DOCTYPE html>") &&
         content.substr(0, kHeadBytes)
             .contains(":root { color-scheme: light dark; --ink: #1c2128; --faint: #59636e;");
}

}  // namespace

Options rule_options() {
  return {
      {"--rule", "R",
       "bound (default), close, mere_mare, mixed, l0, l1, l2, torch, bitwise, binary, quant; all "
       "shows each",
       Option::Count::repeated},
      {"--rtol", "X", "The relative tolerance of close, mixed and torch"},
      {"--atol", "X", "Their absolute tolerance"},
      {"--ratio", "X", "The fraction of elements that close, mixed and quant forgive"}};
}

RuleOptions rules_of(const Arguments& arguments) {
  RuleOptions rules{.rtol = arguments.number<double>("--rtol"),
                    .atol = arguments.number<double>("--atol"),
                    .ratio = arguments.number<double>("--ratio")};
  for (const std::string& name : arguments.all("--rule")) rules.add(name);
  return rules;
}

DType intermediates_of(const Arguments& arguments) {
  return parse_dtype(arguments.text(kIntermediatesOption.name).value_or("f32"));
}

std::optional<std::string> get_report_path(const Arguments& arguments) {
  auto path = arguments.text(kReportOption.name);
  if (!path) return path;
  if (!path->ends_with(".html") && !path->ends_with(".htm")) {
    fail("--report is '{}', but it writes a web page; give a name that ends in .html", *path);
  }
  require_replaceable(arguments, *path, "a report", &is_html_report);
  return path;
}

Status print_verdict(const Verdict& verdict, const std::optional<std::string>& report,
                     Console& console) {
  io::require_unmodified_mappings();
  if (report) io::write_text(*report, to_html(verdict));
  console.print(console.json() ? to_json(verdict) : to_text(verdict));
  if (verdict.passed) return Status::ok;
  return verdict.inconclusive ? Status::inconclusive : Status::failed;
}

}  // namespace npuref::cli
