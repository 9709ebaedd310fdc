#include "report/verdict_text.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "core/fail.hpp"

namespace npuref {
namespace {

constexpr std::size_t kWorstShown = 5;

template <class AnyVerdict>
std::string format_uppercase_result(const AnyVerdict& verdict) {
  std::string name(get_result_name(verdict));
  for (char& letter : name) letter = static_cast<char>(letter - 'a' + 'A');
  return name;
}

std::string format_figure(const Figure& figure) {
  const std::string value = fmt::format("{} {:.3g}", figure.name, figure.value);
  return figure.limit ? fmt::format("{} (limit {:.3g})", value, *figure.limit) : value;
}

std::string format_worst_table(const std::vector<Mismatch>& worst) {
  const auto line = [](const WorstRow& row) {
    return fmt::format("    {:<16} {:>16} {:>16} {:>10} {:>10}\n", row[0], row[1], row[2], row[3],
                       row[4]);
  };
  std::string text = line(get_worst_heading());
  for (std::size_t row = 0; row < std::min(worst.size(), kWorstShown); ++row) {
    text += line(format_worst_row(worst[row]));
  }
  return text;
}

}  // namespace

std::string format_rule_result(const RuleVerdict& rule) {
  return rule.required && !rule.passed ? format_uppercase_result(rule)
                                       : std::string(get_result_name(rule));
}

std::string format_rule_details(const RuleVerdict& rule, std::int64_t elements) {
  std::vector<std::string> facts;
  if (rule.mismatches > 0)
    facts.push_back(fmt::format("{} of {} wrong", rule.mismatches, elements));
  for (const Figure& figure : rule.figures) {
    // A count that must be zero, and is, is omitted.
    if (figure.value != 0 || figure.limit != 0) facts.push_back(format_figure(figure));
  }
  if (!rule.note.empty()) facts.push_back(rule.note);
  return listed(facts, std::identity()) +
         (rule.fails_correct_result ? "; npuref's own result fails it too" : "");
}

WorstRow get_worst_heading() { return {"worst at", "got", "expected", "error", "allowed"}; }

WorstRow format_worst_row(const Mismatch& mismatch) {
  const auto coordinates =
      listed(mismatch.coordinates, [](std::int64_t at) { return std::to_string(at); });
  return {"[" + coordinates + "]", mismatch.got_text, mismatch.expected_text,
          fmt::format("{:.3g}", std::abs(mismatch.got - mismatch.expected)),
          fmt::format("{:.3g}", mismatch.allowed)};
}

std::string format_summary(const Verdict& verdict) {
  std::vector<std::string> names;
  std::vector<Rule> rules;
  for (const OutputVerdict& output : verdict.outputs) {
    if (get_result_name(output) != get_result_name(verdict)) continue;
    names.push_back(output.name);
    for (const RuleVerdict& rule : output.rules) {
      const bool decisive = rule.required && get_result_name(rule) == get_result_name(verdict);
      if (decisive && std::ranges::count(rules, rule.rule) == 0) rules.push_back(rule.rule);
    }
  }
  return fmt::format("{}: {}{} under {}", format_uppercase_result(verdict),
                     verdict.op.empty() ? "" : verdict.op + " ", listed(names, std::identity()),
                     listed(rules, [](Rule rule) { return to_string(rule); }));
}

std::string to_text(const Verdict& verdict) {
  std::string text;
  for (const OutputVerdict& output : verdict.outputs) {
    text += fmt::format("{}: {}\n", output.name, to_string(output.spec));
    for (const RuleVerdict& rule : output.rules) {
      text += fmt::format("  {:<9} {}  {}\n", to_string(rule.rule), format_rule_result(rule),
                          format_rule_details(rule, output.spec.shape.elements()));
    }
    if (!output.passed && !output.worst.empty()) text += format_worst_table(output.worst);
  }
  if (!verdict.unchecked.empty()) {
    text += fmt::format("not checked: {}\n", listed(verdict.unchecked, std::identity()));
  }
  for (const std::string& warning : verdict.warnings) text += fmt::format("warning: {}\n", warning);
  for (const Diagnosis& each : verdict.diagnosis) {
    text += fmt::format("cause in {}: {}: {}\n", each.output, to_string(each.cause), each.message);
  }
  return text + format_summary(verdict) + "\n";
}

}  // namespace npuref
