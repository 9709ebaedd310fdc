#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/cases/case.hpp>
#include <npuref/cases/coverage.hpp>
#include <npuref/error.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/tiling/plan.hpp>

namespace npuref {

/// One run of a kernel on one case: what the kernel is given, and what it returns.
class Trial {
 public:
  /// Generates the case's inputs and plans it. `output_names` are those to check; none means all.
  /// @throws Error if the case is not a valid problem.
  explicit Trial(Case entry, std::span<const std::string> output_names = {});

  [[nodiscard]] const Case& entry() const { return entry_; }
  /// The inputs, attributes and platform.
  [[nodiscard]] const Call& call() const { return call_; }
  /// The device's plan; none if there is no planner, it rejects the problem or the plan is a
  /// hazard.
  [[nodiscard]] const std::optional<Plan>& plan() const { return plan_; }
  /// The outputs that the kernel must produce, by position.
  [[nodiscard]] const OutputSpecs& wanted() const { return requested_specs_; }

  /// Memory to write an output into. It starts with every bit set, which is a NaN or -1, so that an
  /// element left unwritten shows; an in-place output starts as its input.
  /// @throws Error if the call has no such output.
  const Tensor& output(std::string_view name);
  /// The same for every output at once, as `run` and `simulate` take them.
  [[nodiscard]] Outputs outputs();
  /// Sets an output that the kernel allocated itself.
  void set_output(std::string_view name, Tensor tensor);
  /// The outputs so far, by npuref's names.
  [[nodiscard]] const std::map<std::string, Tensor, std::less<>>& got() const { return actual_; }

  /// The kernel's messages; they are reported if the case fails.
  std::string log;
  /// The kernel's tiling data, if it differs from the plan's, so that a diagnosis names its tiles.
  std::optional<Tiling> tiling;

 private:
  Case entry_;
  Call call_;
  std::optional<Plan> plan_;
  OutputSpecs specs_;
  OutputSpecs requested_specs_;
  std::map<std::string, Tensor, std::less<>> actual_;
};

/// The code under test. A `std::exception` that it throws fails that case only, except those below.
using Kernel = std::function<void(Trial& trial)>;

/// A kernel throws this for a case that it does not support. The message is the reason.
class SkipCase : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A kernel throws this when no further case can run. It ends the test and reaches the caller.
class StopTest : public Error {
 public:
  using Error::Error;
};

enum class FailureKind : std::uint8_t {
  mismatch,    ///< An output fails the check.
  bad_output,  ///< An output is missing, or has another size.
  error,       ///< The kernel crashed or threw.
  timeout,
};

[[nodiscard]] std::string_view to_string(FailureKind kind);

/// A kernel throws this to say what kind of failure it met; any other exception is an `error`.
class KernelFailure : public std::runtime_error {
 public:
  KernelFailure(FailureKind kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] FailureKind kind() const { return kind_; }

 private:
  FailureKind kind_;
};

struct Failure {
  FailureKind kind = FailureKind::error;
  std::string message = {};             ///< One line.
  std::string log = {};                 ///< The end of the trial's log.
  std::optional<Verdict> verdict = {};  ///< For a mismatch.
};

/// The smallest case found that fails in the same way as one of the list.
struct Shrunk {
  Case entry;
  Failure failure;
  std::int64_t trials = 0;
  /// False if nothing smaller failed and the case itself passed when it was run again.
  bool reproduced = true;
};

enum class Outcome : std::uint8_t {
  passed,
  failed,
  skipped,       ///< The list, the options or the kernel excluded it.
  inconclusive,  ///< Its data cannot distinguish a correct output from an incorrect one.
  error,         ///< It was meant to run, but is invalid or the test stopped before it finished.
};

[[nodiscard]] std::string_view to_string(Outcome outcome);

struct CaseResult {
  std::size_t position = 0;  ///< In the list, from 0.
  Case entry;                ///< It always has a name.
  Outcome outcome = Outcome::skipped;
  /// One line on any outcome but `passed`.
  std::string reason = {};
  std::optional<std::int64_t> tiling_key = {};  ///< If the trial had a plan.
  double seconds = 0;
  std::optional<Failure> failure = {};
  std::optional<Shrunk> shrunk = {};
  std::string kept_folder = {};  ///< These two are for the caller to fill; the reports show them.
  std::string rerun = {};
  std::vector<std::string> warnings = {};  ///< The verdict's, whatever the outcome.
  /// If it is inconclusive, or passed under `RuleOptions::show_all`. A mismatch's is in `failure`.
  std::optional<Verdict> verdict = {};
  std::string no_plan_reason = {};  ///< If its trial had no plan.
};

struct TestProgress {
  std::int64_t done = 0;
  std::int64_t total = 0;
  std::int64_t failed = 0;
  bool shrinking = false;
};

/// Every `count`th of the cases that the filters leave, starting at `index`, which counts from 1.
struct Shard {
  std::int64_t index = 1;
  std::int64_t count = 1;
};

struct TestReport;

inline constexpr std::int64_t kDefaultMaxCaseBytes = std::int64_t{4} << 30;

struct TestOptions {
  /// Cases at a time. By default a kernel is called on the caller's thread, one case at a time, and
  /// npuref's check of itself uses every thread.
  std::optional<std::int64_t> jobs = {};
  /// Fewer cases run at a time where their tensors together would exceed this size.
  std::int64_t parallel_bytes = std::int64_t{1} << 30;
  /// A case whose tensors exceed this size is skipped. If it is unset, a case that exceeds
  /// `kDefaultMaxCaseBytes` is an error.
  std::optional<std::int64_t> max_case_bytes = {};

  /// A case runs if its name contains one of these, in which `*` and `?` are wildcards.
  std::vector<std::string> filters = {};
  Shard shard = {};

  std::vector<std::string> outputs = {};  ///< Those to check; none means all.
  RuleOptions rules = {};
  DType intermediates = DType::f32;  ///< As in `CheckOptions`.

  /// Whether the report says what the checked cases never reached, which takes a search of the
  /// plan.
  bool coverage = true;

  /// How many failures are shrunk and kept, distinct ones first, and the trials that each may take.
  /// A trial of many megabytes, or one that times out, counts as several.
  std::int64_t shrunk_failures = 5;
  std::int64_t shrink_trials = 200;
  /// Called on the caller's thread with each shrunk failure and the trial of its smallest case.
  std::function<void(const Trial& trial, CaseResult& result)> keep = {};

  /// Called after each trial from any thread, but never from two at once. An exception that it
  /// throws ends the test and reaches the caller.
  std::function<void(const TestProgress& progress)> progress = {};

  /// Called on the caller's thread with the results so far, before `StopTest` or another exception
  /// that ends the test reaches the caller. Cases that did not finish are errors.
  std::function<void(const TestReport& report)> on_stop = {};
};

/// Apart from the times, it is the same for any number of jobs.
struct TestReport {
  std::vector<CaseResult> cases = {};  ///< Those selected, in the list's order.
  std::int64_t passed = 0;
  std::int64_t failed = 0;
  std::int64_t skipped = 0;
  std::vector<Coverage> coverage = {};  ///< Of the cases that passed or failed.
  bool has_kernel = false;              ///< Otherwise npuref checked itself.
  double seconds = 0;
  std::int64_t inconclusive = 0;
  std::int64_t errors = 0;
  /// Why the test is incomplete, with the first case affected; empty if it is complete.
  std::string error = {};

  /// Something was checked, and every case that was not skipped passed.
  [[nodiscard]] bool ok() const {
    return passed > 0 && failed == 0 && inconclusive == 0 && error.empty();
  }
  /// The test is complete, no case failed, and at least one is inconclusive.
  [[nodiscard]] bool is_inconclusive() const {
    return inconclusive > 0 && failed == 0 && error.empty();
  }
};

/// Runs `kernel` on each case, checks its outputs, and shrinks failures. An invalid case is an
/// error in the report, and the others still run. @throws Error for invalid options, before any
/// case runs.
[[nodiscard]] TestReport test_cases(std::span<const Case> cases, const Kernel& kernel,
                                    const TestOptions& options = {});

/// The same for each operator's own kernels: `run` must pass the check and, where there is a plan,
/// `simulate` must find no fault and pass too. For a built-in operator it must give the same bits.
[[nodiscard]] TestReport test_cases(std::span<const Case> cases, const TestOptions& options = {});

/// The closing summary for people: lines that each end in a newline.
[[nodiscard]] std::string to_text(const TestReport& report);
/// One JSON object, as `npuref test --json` prints it.
[[nodiscard]] std::string to_json(const TestReport& report);
/// A JUnit XML document.
[[nodiscard]] std::string to_junit(const TestReport& report);

}  // namespace npuref
