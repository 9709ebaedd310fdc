#include <npuref/oracle/html_report.hpp>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "core/fail.hpp"
#include "report/error_map_svg.hpp"
#include "report/verdict_text.hpp"

namespace npuref {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --ink: #1c2128; --faint: #59636e; --page: #fff; --panel: #f3f5f7;
  --rule: #d1d9e0; --pass: #1a7f37; --fail: #cf222e; --plan: #0969da;
  --inconclusive: #9a6700; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --faint: #9198a1; --page: #0d1117;
  --panel: #1a2029; --rule: #3d444d; --pass: #3fb950; --fail: #ff6b61; --plan: #58a6ff;
  --inconclusive: #d29922; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
h2 small, figcaption, th { color: var(--faint); font-weight: normal; }
.pass { color: var(--pass); } .fail { color: var(--fail); }
.inconclusive { color: var(--inconclusive); }
li { margin: .4rem 0; } figure { margin: 1rem 0; } figcaption { font-size: .9em; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; margin: .5rem 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid var(--rule); }
svg { width: 100%; min-width: 40rem; font-size: 12px; fill: var(--faint); }
svg .tensor { fill: var(--panel); stroke: var(--rule); } svg .wrong { fill: var(--fail); }
svg .core, svg .tile { stroke: var(--plan); stroke-opacity: .55; }
svg .tile { stroke-dasharray: 2 4; } svg .owner { fill: var(--plan); }
</style>
)";

std::string escape_html(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string format_html_row(std::string_view tag, std::span<const std::string> cells) {
  std::string row = "<tr>";
  for (const std::string& cell : cells)
    row += fmt::format("<{0}>{1}</{0}>", tag, escape_html(cell));
  return row + "</tr>\n";
}

std::string format_html_table(const std::string& rows) {
  return "<div class=\"scroll\"><table>\n" + rows + "</table></div>\n";
}

std::string format_rules_html(const OutputVerdict& output) {
  std::string rows;
  for (const RuleVerdict& rule : output.rules) {
    rows += fmt::format("<tr><td>{}</td><td class=\"{}\">{}</td><td>{}</td></tr>\n",
                        to_string(rule.rule), get_result_name(rule), format_rule_result(rule),
                        escape_html(format_rule_details(rule, output.spec.shape.elements())));
  }
  return format_html_table(rows);
}

std::string format_worst_table_html(const std::vector<Mismatch>& worst) {
  std::string rows = format_html_row("th", get_worst_heading());
  for (const Mismatch& each : worst) rows += format_html_row("td", format_worst_row(each));
  return format_html_table(rows);
}

std::string format_map_html(const ErrorMap& map) {
  return fmt::format(
      "<figure><div class=\"scroll\">{}</div><figcaption>Elements outside their bounds are red, "
      "and deeper where there are more; a cell is {} by {} elements.{}</figcaption></figure>\n",
      to_svg(map), map.cell_rows, map.cell_columns,
      map.tiles.empty() ? "" : " Solid lines part the cores, and dotted lines the tiles.");
}

std::string format_output_html(const OutputVerdict& output) {
  std::string html = fmt::format("<h2>{} <small>{}</small></h2>\n{}", escape_html(output.name),
                                 to_string(output.spec), format_rules_html(output));
  if (!output.map.wrong.empty()) html += format_map_html(output.map);
  if (!output.passed && !output.worst.empty()) html += format_worst_table_html(output.worst);
  return html;
}

std::string format_findings_html(const Verdict& verdict) {
  std::string html;
  if (verdict.inconclusive) {
    html += fmt::format("<p>{}</p>\n", escape_html(get_inconclusive_reason(verdict)));
  }
  if (!verdict.diagnosis.empty()) {
    html += "<h2>Likely causes</h2>\n<ol>\n";
    for (const Diagnosis& each : verdict.diagnosis) {
      html += fmt::format("<li><strong>{}</strong> in {}: {}</li>\n", to_string(each.cause),
                          escape_html(each.output), escape_html(each.message));
    }
    html += "</ol>\n";
  }
  for (const std::string& warning : verdict.warnings) {
    html += fmt::format("<p><strong>Warning:</strong> {}</p>\n", escape_html(warning));
  }
  if (!verdict.unchecked.empty()) {
    html += fmt::format("<p>Not checked: {}</p>\n",
                        escape_html(listed(verdict.unchecked, std::identity())));
  }
  return html;
}

}  // namespace

std::string to_html(const Verdict& verdict) {
  std::string html = fmt::format("{0}<title>{1}</title>\n<h1 class=\"{2}\">{1}</h1>\n{3}", kHead,
                                 escape_html(format_summary(verdict)), get_result_name(verdict),
                                 format_findings_html(verdict));
  for (const std::string_view result : {"fail", "inconclusive", "pass"}) {
    for (const OutputVerdict& output : verdict.outputs) {
      if (get_result_name(output) == result) html += format_output_html(output);
    }
  }
  return html + "</html>\n";
}

}  // namespace npuref
