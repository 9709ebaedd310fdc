#include "testing/runner/attempt.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <new>
#include <ranges>
#include <utility>

#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>

#include "core/fail.hpp"
#include "operator/footprint.hpp"
#include "oracle/rules/selection.hpp"
#include "testing/utf8.hpp"

namespace npuref::testing {
namespace {

// A report holds this much for each failure, and thousands may fail.
constexpr std::size_t kMaxLogBytes = 4096;
constexpr std::size_t kMaxMessageLength = 1024;

std::string get_log_tail(std::string_view log) {
  if (log.size() <= kMaxLogBytes) return std::string(log);
  log.remove_prefix(log.size() - kMaxLogBytes);
  return "..." + std::string(std::ranges::find_if_not(log, is_continuation_byte), log.end());
}

/// The first line is the message; a longer text, such as a traceback, is appended to the log.
Failure make_failure(FailureKind kind, std::string_view what, std::string& log) {
  const std::string_view line = take_characters(what.substr(0, what.find('\n')), kMaxMessageLength);
  if (line.size() != what.size()) log += what;
  return {.kind = kind, .message = std::string(line)};
}

Verdict check_trial(const Trial& trial, const TestOptions& options, bool diagnose) {
  const OperatorInfo& op = trial.call().op();
  NamedTensors actual;
  for (std::size_t index = 0; index < op.outputs.size(); ++index) {
    if (!trial.wanted()[index]) continue;
    const auto found = trial.got().find(op.outputs[index].name);
    if (found == trial.got().end() || !found->second.present()) {
      fail("the kernel did not produce output {}", op.outputs[index].name);
    }
    actual.emplace(found->first, found->second);
  }
  return check(trial.call(), actual,
               {.rules = options.rules,
                .intermediates = options.intermediates,
                .tiling = trial.tiling,
                .diagnose = diagnose});
}

/// One line about the outputs that decide a verdict other than a pass.
std::string summarize_verdict(const Verdict& verdict) {
  std::vector<std::string> parts;
  for (const OutputVerdict& output : verdict.outputs) {
    if (output.passed || output.inconclusive != verdict.inconclusive) continue;
    const auto rule = std::ranges::find_if(output.rules, [&](const RuleVerdict& each) {
      return !each.passed && each.inconclusive == output.inconclusive;
    });
    const bool has_note = rule != output.rules.end() && !rule->note.empty();
    parts.push_back(has_note && (output.inconclusive || output.worst.empty())
                        ? fmt::format("{}: {}", output.name, rule->note)
                        : fmt::format("{} has {} of {} wrong", output.name, output.mismatches,
                                      output.spec.shape.elements()));
  }
  return parts.empty() ? "no element was checked" : listed(parts, std::identity());
}

/// Runs the operator's own CPU kernel and device kernel, as far as it has them.
void run_own_kernels(Trial& trial, const TestOptions& options) {
  const Call& call = trial.call();
  const Operator& op = call.op();
  Outputs outputs = trial.outputs();
  if (op.has_part(Part::cpu_kernel)) run(call, outputs);
  if (!trial.plan() || !op.has_part(Part::device_kernel)) return;
  Outputs simulated(op);
  const sim::Report report = simulate(call, simulated);
  if (report.has_fault()) {
    const sim::Finding& fault = report.findings.front();
    fail("sim found {}: {}", to_string(fault.kind), fault.message);
  }
  const auto indices = std::views::iota(0UZ, op.outputs.size());
  const auto differing = std::ranges::find_if(indices, [&](std::size_t index) {
    const Tensor& direct = std::as_const(outputs)[index];
    return direct.present() && direct.bytes() != 0 &&
           std::memcmp(direct.data(), simulated[index].data(), direct.bytes()) != 0;
  });
  if (differing == indices.end()) return;
  if (op.share().use_count() == 0) {  // Only built-in operators promise the same bits.
    fail("sim and run give different bits for {}", op.outputs[*differing].name);
  }
  // The trial keeps the CPU kernel's outputs if they do not pass, and else takes the device
  // kernel's.
  if (op.has_part(Part::cpu_kernel) && !check_trial(trial, options, /*diagnose=*/false).passed) {
    trial.log = "these are the outputs of the CPU kernel";
    return;
  }
  trial.log = "these are the outputs of the device kernel";
  for (const std::size_t index : indices)
    trial.set_output(op.outputs[index].name, simulated[index]);
}

/// @throws SkipCase and StopTest, as the kernel does.
std::optional<Failure> call_kernel(const Kernel& kernel, Trial& trial, const TestOptions& options) {
  try {
    kernel ? kernel(trial) : run_own_kernels(trial, options);
    return std::nullopt;
  } catch (const SkipCase&) {
    throw;
  } catch (const StopTest&) {
    throw;
  } catch (const KernelFailure& failure) {
    return make_failure(failure.kind(), failure.what(), trial.log);
  } catch (const std::exception& error) {
    return make_failure(FailureKind::error, error.what(), trial.log);
  }
}

/// Some invalid cases, such as a histogram's bounds, show only once there is data.
void validate_data(const Call& call) { static_cast<void>(golden(call)); }

/// What the operator lacks makes the case an error, and is no failure of the kernel.
void require_parts(const Trial& trial, bool has_kernel, const TestOptions& options) {
  const Operator& op = trial.call().op();
  op.require_part(Part::reference);
  if (op.has_part(Part::cpu_kernel)) return;
  if (!has_kernel && !(trial.plan() && op.has_part(Part::device_kernel))) {
    fail("{} has no kernel of its own for this case; give the kernel to test", op.name);
  }
  if (std::ranges::any_of(options.rules.required, rules::needs_baseline)) {
    fail("{} has no CPU kernel, which the rules l0 to l2 need as a baseline; use another rule",
         op.name);
  }
}

Attempt run_trial(Trial trial, const Kernel& kernel, const TestOptions& options) {
  require_parts(trial, static_cast<bool>(kernel), options);
  std::optional<Failure> failure = call_kernel(kernel, trial, options);
  std::optional<Verdict> verdict;
  try {
    if (!failure) verdict = check_trial(trial, options, /*diagnose=*/false);
  } catch (const Error& error) {
    failure = make_failure(FailureKind::bad_output, error.what(), trial.log);
  }
  if (!verdict) {
    validate_data(trial.call());
  } else if (verdict->passed || verdict->inconclusive) {
    return {.outcome = verdict->passed ? Outcome::passed : Outcome::inconclusive,
            .reason = verdict->passed ? "" : summarize_verdict(*verdict),
            .trial = std::move(trial),
            .verdict = std::move(verdict)};
  }
  Failure found = failure.value_or(Failure{.kind = FailureKind::mismatch});
  if (verdict) found.message = summarize_verdict(*verdict);
  found.verdict = std::move(verdict);
  found.log = get_log_tail(trial.log);
  return {.outcome = Outcome::failed,
          .reason = found.message,
          .trial = std::move(trial),
          .failure = std::move(found)};
}

/// @throws SkipCase if the options exclude the case, and Error if it is past the default limit.
void apply_exclusions(const Call& call, const TestOptions& options) {
  if (!options.outputs.empty() && !has_any_output(call, options.outputs)) {
    throw SkipCase(fmt::format("{} has none of the outputs to check", call.op().name));
  }
  const std::int64_t bytes = tensor_bytes(call);
  if (bytes <= options.max_case_bytes.value_or(kDefaultMaxCaseBytes)) return;
  if (options.max_case_bytes) {
    throw SkipCase(fmt::format("its tensors exceed the limit of {} bytes for one case",
                               *options.max_case_bytes));
  }
  fail(
      "its tensors have {} bytes, which exceeds the default limit of {}; set --max-case-bytes "
      "(TestOptions::max_case_bytes) to run it or to skip it",
      bytes, kDefaultMaxCaseBytes);
}

}  // namespace

std::optional<Plan> find_usable_plan(const Call& call, std::string* reason) {
  std::string cause = "the plan is a hazard";
  try {
    Plan planned = plan(call);
    if (!planned.hazard) return planned;
  } catch (const NoPlanError&) {
    const Operator& op = call.op();
    const SocFamily family = call.platform().family;
    cause = op.has_part(Part::planner) && std::ranges::contains(op.families, family)
                ? "the planner rejects the problem"
                : fmt::format("npuref has no plan for {} on {}", op.name, to_string(family));
  }
  if (reason != nullptr) *reason = std::move(cause);
  return std::nullopt;
}

Attempt attempt_case(const Case& entry, const Kernel& kernel, const TestOptions& options) {
  if (entry.skip_reason) return {.outcome = Outcome::skipped, .reason = *entry.skip_reason};
  if (entry.error) return {.outcome = Outcome::error, .reason = *entry.error};
  try {
    apply_exclusions(describe(entry.get_operator(), entry.problem), options);
    return run_trial(Trial(entry, options.outputs), kernel, options);
  } catch (const StopTest&) {
    throw;
  } catch (const SkipCase& skip) {
    return {.outcome = Outcome::skipped, .reason = skip.what()};
  } catch (const Error& error) {
    return {.outcome = Outcome::error, .reason = error.what()};
  } catch (const std::bad_alloc&) {
    return {.outcome = Outcome::error, .reason = "out of memory; use a smaller case or fewer jobs"};
  }
}

void add_diagnosis(const Trial& trial, const TestOptions& options, Failure& failure) {
  if (failure.verdict) failure.verdict = check_trial(trial, options, /*diagnose=*/true);
}

}  // namespace npuref::testing
