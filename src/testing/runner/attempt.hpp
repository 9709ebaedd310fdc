#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <npuref/cases/test.hpp>

namespace npuref::testing {

[[nodiscard]] inline bool is_runnable(const Case& entry) {
  return !entry.skip_reason && !entry.error;
}

/// None where there is no planner, the planner rejects the problem or its plan is a hazard.
/// `reason`, if given, then says which.
[[nodiscard]] std::optional<Plan> find_usable_plan(const Call& call, std::string* reason = nullptr);

/// Whether the call produces at least one of the named outputs. It needs no data.
[[nodiscard]] bool has_any_output(const Call& call, std::span<const std::string> names);

/// The result of one run of the kernel.
struct Attempt {
  Outcome outcome = Outcome::passed;
  std::string reason = {};              ///< Empty if it passed.
  std::optional<Trial> trial = {};      ///< Unless it was skipped or is an error.
  std::optional<Failure> failure = {};  ///< If it failed.
  std::optional<Verdict> verdict = {};  ///< If it passed or is inconclusive.
};

/// Generates a case, runs the kernel and checks its outputs, without a diagnosis. An empty `kernel`
/// stands for the operator's own.
[[nodiscard]] Attempt attempt_case(const Case& entry, const Kernel& kernel,
                                   const TestOptions& options);

/// Gives a mismatch its likely causes, which takes further passes over the data.
void add_diagnosis(const Trial& trial, const TestOptions& options, Failure& failure);

}  // namespace npuref::testing
