#include <npuref/cases/test.hpp>

#include <algorithm>

#include <npuref/cases/list.hpp>
#include <npuref/io/kernel_program.hpp>

#include "cli/interruption.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"
#include "cli/verdicts.hpp"
#include "testing/reports/junit.hpp"
#include "testing/runner/attempt.hpp"
#include "testing/runner/case_selection.hpp"

namespace npuref::cli {
namespace {

using enum Option::Count;

/// Those that decide whether a case passes, which a rerun must therefore repeat.
Options get_checking_options() {
  return joined(
      {{{"--exec", "COMMAND", "The kernel: a shell command that finds its case in $1"},
        kFormatOption,
        {"--timeout", "SECONDS", "For one run of the command; 60 by default"},
        {"--work-dir", "DIR", "Where a case's files are while it runs; $TMPDIR by default"},
        {"--output", "NAME", "Check only the outputs that are named", repeated},
        {"--max-case-bytes", "N", "Skip larger cases; without it, one over 4 GiB is an error"}},
       rule_options(),
       {kIntermediatesOption}});
}

/// The case is in the line itself, so a line from a CI log works on another machine.
std::string make_rerun_line(const Arguments& arguments, const Case& entry) {
  std::string line =
      fmt::format(R"(printf '%s\n' {} | {} test - --keep 0 --no-coverage)",
                  shell_quoted(to_json_line(entry)), shell_quoted(arguments.program));
  for (const Option& option : get_checking_options()) {
    for (const std::string& value : arguments.all(option.name)) {
      line += fmt::format(" {} {}", option.name, shell_quoted(value));
    }
  }
  return line;
}

/// Each attribute goes to the cases whose operator has it, under whatever name they had given it.
void set_attributes(std::vector<Case>& cases, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    const std::vector<const OperatorInfo*> ops =
        testing::find_operators_with(cases, &OperatorInfo::attribute_index, name);
    for (Case& entry : cases) {
      if (!testing::is_runnable(entry)) continue;
      const OperatorInfo& op = entry.get_operator();
      if (std::ranges::count(ops, &op) == 0) continue;
      const std::size_t index = op.attribute_index(name);
      Attributes& current = entry.problem.attributes;
      std::erase_if(current,
                    [&](const auto& each) { return op.attribute_index(each.first) == index; });
      current.emplace(op.attributes[index].name,
                      Call(op).set_attribute(index, value).attribute(index));
    }
  }
}

std::vector<Case> load_cases(const Arguments& arguments, Console& console) {
  const auto seed = arguments.number<std::uint64_t>("--seed");
  std::vector<Case> cases = read_case_list(arguments.get("LIST"), {.seed = seed.value_or(0)});
  const auto has_default_seed = [&](const Case& entry) {
    return entry.inputs.seed == seed.value_or(0) + static_cast<std::size_t>(&entry - cases.data());
  };
  if (seed && std::ranges::none_of(cases, has_default_seed)) {
    console.message("--seed has no effect, since every case of the list has its own seed");
  }
  const io::PlatformChoice choice = platform_choice(arguments);
  for (Case& entry : cases) {
    if (choice.empty() || !testing::is_runnable(entry)) continue;
    entry.problem.platform =
        choice.applied_to(describe(entry.get_operator(), entry.problem).platform());
  }
  set_attributes(cases, attributes_of(arguments));
  return cases;
}

Shard parse_shard(const Arguments& arguments) {
  const std::string text = arguments.text("--shard").value_or("1/1");
  const std::size_t slash = text.find('/');
  const auto index = parse_number<std::int64_t>(text.substr(0, slash));
  const auto count = parse_number<std::int64_t>(text.substr(slash + 1));
  if (slash == std::string::npos || !index || !count) {
    fail("--shard is '{}'; write I/N, such as 1/4", text);
  }
  return {*index, *count};
}

TestOptions parse_test_options(const Arguments& arguments) {
  TestOptions options{.jobs = arguments.number<std::int64_t>("--jobs"),
                      .filters = arguments.all("--filter"),
                      .shard = parse_shard(arguments),
                      .outputs = arguments.all("--output"),
                      .rules = rules_of(arguments),
                      .intermediates = intermediates_of(arguments),
                      .coverage = !arguments.has("--no-coverage")};
  const auto read_count = [&](std::string_view name) {
    const auto count = arguments.number<std::int64_t>(name);
    if (count && *count < 0) fail("{} is {}; give an integer, 0 or more", name, *count);
    return count;
  };
  options.max_case_bytes = read_count("--max-case-bytes");
  options.shrunk_failures = read_count("--keep").value_or(options.shrunk_failures);
  options.shrink_trials = read_count("--shrink-trials").value_or(options.shrink_trials);
  return options;
}

void report_unused_options(const Arguments& arguments, const TestOptions& options,
                           Console& console) {
  for (const char* option : {"--timeout", "--work-dir"}) {
    if (arguments.has(option) && !arguments.has("--exec")) {
      fail("{} is for a kernel's command; add --exec, or omit it", option);
    }
  }
  for (const char* option : {"--keep-dir", "--shrink-trials"}) {
    if (arguments.has(option) && options.shrunk_failures == 0) {
      console.message(fmt::format("{} has no effect with --keep 0", option));
    }
  }
}

Kernel make_program_kernel(const Arguments& arguments) {
  KernelProgram program{.command = arguments.get("--exec"),
                        .format = format_of(arguments),
                        .work_folder = arguments.get("--work-dir"),
                        .interrupted = &Interruption::is_pending};
  program.timeout_seconds = arguments.number<double>("--timeout").value_or(program.timeout_seconds);
  return kernel_of(program);
}

/// If the test stops early, the report has the cases that finished and the cause.
TestReport run_cases(const Arguments& arguments, std::span<const Case> cases, TestOptions options,
                     Console& console) {
  options.progress = [&](const TestProgress& now) {
    console.show_progress(
        now.shrinking ? fmt::format("shrinking {} of {}", now.done + 1, now.total)
                      : fmt::format("{} of {} cases, {} failed", now.done, now.total, now.failed),
        now.done, now.total);
  };
  options.keep = [&, format = format_of(arguments)](const Trial& trial, CaseResult& result) {
    try {
      const std::string parent = arguments.text("--keep-dir").value_or("npuref-failures");
      result.kept_folder = keep_trial(trial, parent, format);
    } catch (const Error& error) {
      // The remaining failures are still shrunk, and each has its rerun line.
      console.message(
          fmt::format("the files of {} were not kept: {}", result.entry.name, error.what()));
    }
  };
  std::optional<TestReport> partial_report;
  options.on_stop = [&](const TestReport& report) { partial_report = report; };
  try {
    return arguments.has("--exec") ? test_cases(cases, make_program_kernel(arguments), options)
                                   : test_cases(cases, options);
  } catch (const std::exception&) {
    if (!partial_report) throw;
    return *partial_report;
  }
}

/// An error is added to the report, so that the results are still printed.
void write_junit(const std::string& path, TestReport& report) {
  try {
    io::validate_junit_path(path);  // The file may have appeared during the test.
    io::write_text(path, to_junit(report));
  } catch (const Error& error) {
    report.error += fmt::format("{}{}", report.error.empty() ? "" : "; also, ", error.what());
  }
}

Status run_test_command(const Arguments& arguments, Console& console) {
  const TestOptions options = parse_test_options(arguments);
  report_unused_options(arguments, options, console);
  const std::optional<std::string> junit_path = arguments.text("--junit");
  if (junit_path) io::validate_junit_path(*junit_path);
  const std::vector<Case> cases = load_cases(arguments, console);

  std::optional<Interruption> interruption;
  if (arguments.has("--exec")) interruption.emplace();
  TestReport report = run_cases(arguments, cases, options, console);
  for (CaseResult& result : report.cases) {
    if (!result.failure && result.outcome != Outcome::inconclusive) continue;
    result.rerun = make_rerun_line(arguments, result.shrunk ? result.shrunk->entry : result.entry);
  }
  if (junit_path) write_junit(*junit_path, report);
  console.print(console.json() ? to_json(report) : to_text(report));
  if (!report.error.empty()) {
    console.message(report.error);
    return Status::bad_input;
  }
  if (report.ok()) return Status::ok;
  return report.is_inconclusive() ? Status::inconclusive : Status::failed;
}

}  // namespace

Command test_command() {
  return {"test", "Test a kernel, or npuref itself, on every case of a list",
          "npuref cases deep_norm | npuref test - --exec './my_kernel \"$1\"' --junit report.xml",
          joined({{{"LIST", "FILE", "JSON Lines, a TTK CSV or an ATK JSON; - is standard input",
                    required}},
                  get_checking_options(),
                  {{"--jobs", "N",
                    "Cases at a time; by default 1 with --exec, else one for each thread"},
                   {"--filter", "TEXT",
                    "Only cases whose name contains this; * and ? are wildcards", repeated},
                   {"--shard", "I/N", "Only every Nth case, from the Ith on"},
                   {"--attr", "NAME=VALUE", "For every case whose operator has it", repeated},
                   {"--seed", "N", "For the cases that name no seed"},
                   {"--keep", "N", "Shrink this many failures and keep their files; 5 by default"},
                   {"--keep-dir", "DIR", "Where they are kept; npuref-failures by default"},
                   {"--shrink-trials", "N", "The maximum runs to shrink one; 200 by default"},
                   {"--no-coverage", "", "Do not report the keys and boundaries that were missed"},
                   {"--junit", "FILE", "Also write a JUnit XML report"}},
                  platform_options()}),
          &run_test_command};
}

}  // namespace npuref::cli
