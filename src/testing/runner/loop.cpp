#include <algorithm>
#include <bit>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <ranges>
#include <tuple>
#include <utility>

#include <npuref/cases/test.hpp>
#include <npuref/runtime.hpp>

#include "core/fail.hpp"
#include "operator/footprint.hpp"
#include "oracle/rules/selection.hpp"
#include "testing/runner/attempt.hpp"
#include "testing/runner/case_selection.hpp"
#include "testing/runner/jobs.hpp"
#include "testing/runner/shrink.hpp"

namespace npuref::testing {
namespace {

using Clock = std::chrono::steady_clock;

// What counts against a shrink's budget. Wall time would make the result vary from run to run.
constexpr std::int64_t kBytesPerTrial = std::int64_t{16} << 20;
constexpr std::int64_t kTrialsPerTimeout = 50;

double get_seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Of its inputs and outputs; zero for a case that cannot run.
std::int64_t get_case_bytes(const Case& entry) {
  try {
    return is_runnable(entry) ? tensor_bytes(describe(entry.get_operator(), entry.problem)) : 0;
  } catch (const Error&) {
    return 0;
  }
}

bool has_usable_plan(const Case& entry) {
  try {
    return find_usable_plan(describe(entry.get_operator(), entry.problem)).has_value();
  } catch (const Error&) {
    return false;
  }
}

void validate_options(const TestOptions& options, std::int64_t job_count) {
  if (job_count < 1 || job_count > limits::kThreads) {
    fail("{} jobs were requested; give a count from 1 to {}", job_count, limits::kThreads);
  }
  static_cast<void>(rules::resolved(options.rules, /*has_baseline=*/false));
  rules::require_intermediates(options.intermediates);
}

/// The failures in the order to shrink them: the first of each class, then the second of each.
std::vector<CaseResult*> interleave_failures(std::vector<CaseResult>& results) {
  using FailureClass = std::tuple<std::string, DType, std::optional<std::int64_t>, FailureKind>;
  std::map<FailureClass, std::int64_t> counts;
  std::multimap<std::int64_t, CaseResult*> by_rank;
  for (CaseResult& result : results) {
    if (!result.failure) continue;
    const Case& entry = result.entry;
    by_rank.emplace(
        counts[{entry.op, entry.problem.dtype, result.tiling_key, result.failure->kind}]++,
        &result);
  }
  return by_rank | std::views::values | std::ranges::to<std::vector>();
}

std::string format_case_error(const CaseResult& result, std::string_view message) {
  return fmt::format("case {}, {}: {}", result.position + 1, result.entry.name, message);
}

class Runner {
 public:
  Runner(const Kernel& kernel, const TestOptions& options, TestReport& report)
      : kernel_(&kernel), options_(&options), report_(&report) {}

  /// Cases are grouped by how many of their size fit in memory together, so no job ever waits for
  /// memory.
  void run_cases(std::int64_t max_job_count) {
    progress_ = {.total = std::ssize(report_->cases)};
    std::map<std::int64_t, std::vector<CaseResult*>, std::greater<>> by_job_count;
    for (CaseResult& result : report_->cases) {
      result.outcome = Outcome::error;
      result.reason = "it was not completed, since the test stopped";
      const std::int64_t bytes = std::max<std::int64_t>(get_case_bytes(result.entry), 1);
      const std::uint64_t capacity = std::max<std::int64_t>(options_->parallel_bytes / bytes, 1);
      by_job_count[std::min(max_job_count, static_cast<std::int64_t>(std::bit_floor(capacity)))]
          .push_back(&result);
    }
    for (const auto& [job_count, group] : by_job_count) {
      run_jobs(group.size(), job_count, report_->has_kernel,
               [&](std::size_t index) { process(*group[index], &Runner::run_case); });
    }
  }

  void shrink_failures() {
    const std::vector<CaseResult*> failures = interleave_failures(report_->cases);
    progress_.total = std::min<std::int64_t>(std::ssize(failures), options_->shrunk_failures);
    progress_.shrinking = true;
    for (progress_.done = 0; progress_.done < progress_.total; ++progress_.done) {
      process(*failures[progress_.done], &Runner::shrink_and_keep);
    }
  }

 private:
  /// An exception from `step` ends the test, so the report records the case at which it came.
  void process(CaseResult& result, void (Runner::*step)(CaseResult&)) {
    try {
      (this->*step)(result);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      if (result.outcome == Outcome::error) result.reason = error.what();
      if (report_->error.empty()) {
        report_->error = "the test stopped at " + format_case_error(result, error.what());
      }
      throw;
    }
  }

  void run_case(CaseResult& result) {
    const Clock::time_point start = Clock::now();
    Attempt attempt = attempt_case(result.entry, *kernel_, *options_);
    result.outcome = attempt.outcome;
    result.reason = std::move(attempt.reason);
    result.failure = std::move(attempt.failure);
    if (attempt.trial) record_trial(*attempt.trial, result);
    if (attempt.verdict) {
      result.warnings = attempt.verdict->warnings;
      if (attempt.verdict->inconclusive || options_->rules.show_all) {
        result.verdict = std::move(attempt.verdict);
      }
    }
    result.seconds = get_seconds_since(start);
    const std::scoped_lock lock(mutex_);
    ++progress_.done;
    if (result.failure) ++progress_.failed;
    report_progress();
  }

  void record_trial(const Trial& trial, CaseResult& result) const {
    if (const std::optional<Plan>& plan = trial.plan()) {
      result.tiling_key = plan->tiling.tiling_key;
    } else {
      static_cast<void>(find_usable_plan(trial.call(), &result.no_plan_reason));
    }
    if (!result.failure) return;
    add_diagnosis(trial, *options_, *result.failure);
    if (result.failure->verdict) result.warnings = result.failure->verdict->warnings;
  }

  void shrink_and_keep(CaseResult& result) {
    if (!result.failure) return;
    Shrunk shrunk{.entry = result.entry, .failure = *result.failure};
    std::optional<Trial> smallest;
    shrunk.entry = shrink(result.entry, options_->shrink_trials, [&](const Case& smaller) -> Probe {
      // A kernel need not support a shape that the planner rejects, so a failure there is
      // unrelated.
      if (result.tiling_key && !has_usable_plan(smaller)) return {.cost = 0};
      Attempt attempt = attempt_case(smaller, *kernel_, *options_);
      ++shrunk.trials;
      report_progress();
      const bool timed_out = attempt.failure && attempt.failure->kind == FailureKind::timeout;
      const std::int64_t cost =
          timed_out ? kTrialsPerTimeout : 1 + (get_case_bytes(smaller) / kBytesPerTrial);
      if (!attempt.failure || attempt.failure->kind != shrunk.failure.kind) return {.cost = cost};
      shrunk.failure = std::move(*attempt.failure);
      smallest = std::move(attempt.trial);
      return {.fails = true, .cost = cost};
    });
    if (!smallest) {
      // Its first trial's tensors were freed, since those of every failure would not fit.
      Attempt retry = attempt_case(result.entry, *kernel_, *options_);
      shrunk.reproduced = retry.failure.has_value();
      if (retry.failure) shrunk.failure = std::move(*retry.failure);
      smallest = std::move(retry.trial);
    }
    if (smallest && shrunk.reproduced) add_diagnosis(*smallest, *options_, shrunk.failure);
    result.shrunk = std::move(shrunk);
    if (smallest && options_->keep) options_->keep(*smallest, result);
  }

  void report_progress() const {
    if (options_->progress) options_->progress(progress_);
  }

  const Kernel* kernel_;
  const TestOptions* options_;
  TestReport* report_;
  std::mutex mutex_;  ///< For `progress_` and the report's `error`.
  TestProgress progress_;
};

std::vector<Coverage> compute_coverage(std::span<const CaseResult> results) {
  std::vector<Case> checked;
  for (const CaseResult& result : results) {
    if (result.outcome == Outcome::passed || result.outcome == Outcome::failed) {
      checked.push_back(result.entry);
    }
  }
  return coverage(checked);
}

void count_outcomes(TestReport& report) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(report.cases, outcome, &CaseResult::outcome);
  };
  report.passed = count(Outcome::passed);
  report.failed = count(Outcome::failed);
  report.skipped = count(Outcome::skipped);
  report.inconclusive = count(Outcome::inconclusive);
  report.errors = count(Outcome::error);
  if (report.errors == 0 || !report.error.empty()) return;
  const CaseResult& first = *std::ranges::find(report.cases, Outcome::error, &CaseResult::outcome);
  report.error = fmt::format("{} of {} cases could not be run; the first is {}", report.errors,
                             report.cases.size(), format_case_error(first, first.reason));
}

/// An empty `kernel` stands for each operator's own.
TestReport run_test(std::span<const Case> cases, const Kernel& kernel, const TestOptions& options) {
  const bool has_kernel = static_cast<bool>(kernel);
  const Clock::time_point start = Clock::now();
  const std::int64_t job_count = options.jobs.value_or(has_kernel ? 1 : thread_count());
  validate_options(options, job_count);
  TestReport report{.cases = select_cases(cases, options), .has_kernel = has_kernel};
  const auto finish_report = [&] {
    count_outcomes(report);
    report.seconds = get_seconds_since(start);
  };
  try {
    Runner runner(kernel, options, report);
    runner.run_cases(job_count);
    runner.shrink_failures();
    if (options.coverage) report.coverage = compute_coverage(report.cases);
  } catch (const std::exception& error) {
    if (report.error.empty()) report.error = error.what();
    finish_report();
    if (options.on_stop) options.on_stop(report);
    throw;
  }
  finish_report();
  return report;
}

}  // namespace
}  // namespace npuref::testing

namespace npuref {

TestReport test_cases(std::span<const Case> cases, const Kernel& kernel,
                      const TestOptions& options) {
  if (!kernel) fail("the kernel to test is empty; give one, or omit it to test npuref itself");
  return testing::run_test(cases, kernel, options);
}

TestReport test_cases(std::span<const Case> cases, const TestOptions& options) {
  return testing::run_test(cases, Kernel(), options);
}

}  // namespace npuref
