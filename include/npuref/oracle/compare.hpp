#pragma once

#include <npuref/oracle/progress.hpp>
#include <npuref/oracle/rules.hpp>
#include <npuref/oracle/verdict.hpp>
#include <npuref/tensor.hpp>

namespace npuref {

struct CompareOptions {
  RuleOptions rules = {};
  /// A second implementation's result, which L0 to L2 need.
  TensorView baseline = {};
  Progress progress = {};
};

/// Compares any tensor against the caller's own golden, which may have a higher precision. The
/// verdict has one output, named "got".
///
/// With no operator to derive it from, the default rule's bound is T (|golden| + s), where T is the
/// vendor's threshold for the dtype and s is the golden's typical magnitude, at most 1.
/// @throws Error if the shapes differ by more than axes of extent 1, and neither is flat.
[[nodiscard]] Verdict compare(const TensorView& got, const TensorView& golden,
                              const CompareOptions& options = {});

}  // namespace npuref
