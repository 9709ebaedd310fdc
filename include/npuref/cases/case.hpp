#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/generate.hpp>

namespace npuref {

/// One entry of a case list: a problem, and how to draw its inputs.
struct Case {
  std::string name = {};
  std::string op;
  Problem problem;
  GenerateOptions inputs = {};
  /// What a reader changed or left unused to make a case of a vendor's entry, each in a few words.
  std::vector<std::string> adaptations = {};
  /// Set for an entry that is not meant to run, such as a disabled one: why not.
  std::optional<std::string> skip_reason = {};
  /// Set for an entry that is meant to run but cannot: why not. No test that selects it passes.
  std::optional<std::string> error = {};
  /// The operator that `op` names, if it may not be registered. `derive_cases` sets it.
  std::shared_ptr<const Operator> definition = {};

  /// `definition` if its name is `op`; otherwise `find_operator(op)`.
  [[nodiscard]] const Operator& get_operator() const {
    return definition && definition->name == op ? *definition : find_operator(op);
  }
};

/// The case's call, without data. @throws Error if the case is not a valid problem.
[[nodiscard]] inline Call describe(const Case& entry) {
  return describe(entry.get_operator(), entry.problem);
}

}  // namespace npuref
