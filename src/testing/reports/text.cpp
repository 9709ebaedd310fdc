#include "testing/reports/text.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "core/fail.hpp"

namespace npuref {
namespace testing {
namespace {

/// Of each list in the summary; the JSON and JUnit reports have every entry.
constexpr std::size_t kMaxEntriesShown = 10;

std::string indent_lines(std::string_view text, std::string_view margin) {
  std::string lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines += fmt::format("{}{}\n", margin, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

/// For example "deep_norm f16 [4, 63] alpha=0.3".
std::string format_problem(const Case& entry) {
  const Problem& problem = entry.problem;
  std::string text =
      fmt::format("{} {}", entry.op, to_string(TensorSpec{problem.dtype, problem.shape}));
  for (const auto& [name, value] : problem.attributes) {
    text += fmt::format(" {}={}", name, to_string(value));
  }
  return text;
}

std::string format_headline(const CaseResult& result) {
  const std::string name = fmt::format("case {}, {}", result.position + 1, result.entry.name);
  if (result.outcome == Outcome::error) return fmt::format("ERROR {}: {}\n", name, result.reason);
  std::string text = fmt::format("{} {}: {}: {}\n", result.failure ? "FAILED" : "INCONCLUSIVE",
                                 name, format_problem(result.entry), result.reason);
  // The smallest case may be too small to show a pattern, so the original's cause is given too.
  if (result.failure && result.failure->verdict && !result.failure->verdict->diagnosis.empty()) {
    const Diagnosis& likeliest = result.failure->verdict->diagnosis.front();
    text += fmt::format("  likely cause in {}: {}: {}\n", likeliest.output,
                        to_string(likeliest.cause), likeliest.message);
  }
  return text;
}

std::string format_verdict_and_log(const Failure& failure) {
  return (failure.verdict ? indent_lines(to_text(*failure.verdict), "    ") : "") +
         indent_lines(failure.log, "    | ");
}

std::string format_shrunk_case(const Shrunk& shrunk) {
  if (!shrunk.reproduced) {
    return "  it did not fail when run again, so the kernel's results vary from run to run\n";
  }
  return fmt::format("  smallest failing case: {}: {}\n", format_problem(shrunk.entry),
                     shrunk.failure.message);
}

/// The cases of one outcome: in detail if shrunk or the only one, otherwise by their headlines.
std::string format_cases(const TestReport& report, Outcome outcome, std::string_view predicate) {
  const bool is_single = std::ranges::count(report.cases, outcome, &CaseResult::outcome) == 1;
  std::string details;
  std::string headlines;
  std::size_t headline_count = 0;
  for (const CaseResult& result : report.cases) {
    if (result.outcome != outcome) continue;
    if (result.shrunk || is_single) {
      details += format_case_details(result) + "\n";
    } else if (headline_count++ < kMaxEntriesShown) {
      headlines += format_headline(result);
    }
  }
  if (headline_count > kMaxEntriesShown) {
    headlines += fmt::format("and {} more {}\n", headline_count - kMaxEntriesShown, predicate);
  }
  return details + headlines;
}

/// Counts the cases that share a note, such as the reason for a skip.
class NoteCounter {
 public:
  void add(const std::string& note, const CaseResult& result) {
    ++groups_.try_emplace(note, Group{.first = &result}).first->second.count;
  }

  /// The most frequent first.
  [[nodiscard]] std::string format_lines(std::string_view label) const {
    std::multimap<std::int64_t, std::string, std::greater<>> lines;
    for (const auto& [note, group] : groups_) {
      lines.emplace(group.count,
                    fmt::format("{} {} ({}{}): {}\n", label, group.count, group.first->entry.name,
                                group.count > 1 ? ", ..." : "", note));
    }
    std::string text;
    std::size_t line_count = 0;
    for (const auto& line : lines) {
      if (line_count++ < kMaxEntriesShown) text += line.second;
    }
    if (line_count > kMaxEntriesShown) {
      text += fmt::format("{}: {} more messages are in the JSON and JUnit reports\n", label,
                          line_count - kMaxEntriesShown);
    }
    return text;
  }

 private:
  struct Group {
    const CaseResult* first = nullptr;
    std::int64_t count = 0;
  };
  std::map<std::string, Group> groups_;
};

std::string format_notes(const TestReport& report) {
  std::map<std::string_view, NoteCounter> by_label;
  for (const CaseResult& result : report.cases) {
    if (result.outcome == Outcome::skipped) {
      by_label["skipped"].add(result.reason, result);
      continue;
    }
    for (const auto& [label, note] : collect_notes(result)) by_label[label].add(note, result);
    if (!result.no_plan_reason.empty()) {
      by_label[report.has_kernel ? "ran without a tiling" : "ran without sim"].add(
          result.no_plan_reason, result);
    }
  }
  std::string text;
  for (const auto& [label, counter] : by_label) text += counter.format_lines(label);
  return text;
}

std::string format_summary_line(const TestReport& report) {
  const char* label = report.is_inconclusive() ? "INCONCLUSIVE" : "FAIL";
  std::string text =
      fmt::format("{}: {} passed, {} failed, {} skipped", report.ok() ? "PASS" : label,
                  report.passed, report.failed, report.skipped);
  if (report.inconclusive != 0) text += fmt::format(", {} inconclusive", report.inconclusive);
  if (report.errors != 0) text += fmt::format(", {} could not be run", report.errors);
  text += fmt::format(" in {:.1f} s", report.seconds);
  if (report.skipped == std::ssize(report.cases)) text += "; " + explain_empty_test(report);
  if (report.errors == 0 && !report.error.empty()) text += "; " + report.error;
  return text + "\n";
}

}  // namespace

std::string format_case_details(const CaseResult& result) {
  std::string text = format_headline(result);
  if (result.shrunk) {
    text += format_shrunk_case(*result.shrunk) + format_verdict_and_log(result.shrunk->failure);
  } else if (result.failure) {
    text += format_verdict_and_log(*result.failure);
  } else if (result.verdict) {
    text += indent_lines(to_text(*result.verdict), "    ");
  }
  if (!result.kept_folder.empty()) text += fmt::format("  files: {}\n", result.kept_folder);
  if (!result.rerun.empty()) text += fmt::format("  rerun: {}\n", result.rerun);
  return text;
}

std::vector<std::pair<std::string_view, std::string>> collect_notes(const CaseResult& result) {
  std::vector<std::pair<std::string_view, std::string>> notes;
  notes.reserve(result.entry.adaptations.size() + result.warnings.size());
  for (const std::string& note : result.entry.adaptations) notes.emplace_back("adapted", note);
  for (const std::string& note : result.warnings) notes.emplace_back("warning", note);
  if (!result.verdict) return notes;
  for (const OutputVerdict& output : result.verdict->outputs) {
    for (const RuleVerdict& rule : output.rules) {
      if (rule.required || rule.passed) continue;
      notes.emplace_back("other rules",
                         fmt::format("{} does not pass {}", output.name, to_string(rule.rule)));
    }
  }
  return notes;
}

std::string explain_empty_test(const TestReport& report) {
  return fmt::format("nothing was checked, since {}",
                     report.cases.empty() ? "no case was selected" : "every case was skipped");
}

}  // namespace testing

std::string_view to_string(FailureKind kind) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"mismatch", "bad_output", "error", "timeout"});
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(Outcome outcome) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"passed", "failed", "skipped", "inconclusive", "error"});
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string to_text(const TestReport& report) {
  std::string text = testing::format_cases(report, Outcome::failed, "failed") +
                     testing::format_cases(report, Outcome::inconclusive, "were inconclusive") +
                     testing::format_cases(report, Outcome::error, "could not be run") +
                     testing::format_notes(report);
  for (const Coverage& covered : report.coverage) text += to_string(covered);
  return text + testing::format_summary_line(report);
}

}  // namespace npuref
