#pragma once

#include <optional>

#include <npuref/oracle/verdict.hpp>

#include "core/function_ref.hpp"
#include "operator/reference.hpp"
#include "oracle/diagnosis/diagnose.hpp"

// The default rule's bounds need trial summations, which cost several passes but only widen them.
// So `check` starts from the tightest allowance, and widens it only while the result is in doubt.
namespace npuref {

struct RefinedVerdict {
  Verdict verdict;
  SumAllowance allowance = SumAllowance::typical;  ///< That of the verdict's mismatches.
  /// Set if the outputs fail only because a known mutation explains them.
  std::optional<Diagnosis> mutation = {};
};

/// The verdict under `SumAllowance::measured`, given the one under `SumAllowance::typical`.
/// `compare_outputs` makes one more pass over the outputs that `request` describes.
[[nodiscard]] RefinedVerdict refine_verdict(Verdict typical,
                                            const diagnosis::DiagnosisRequest& request,
                                            FunctionRef<Verdict(SumAllowance)> compare_outputs);

}  // namespace npuref
