#pragma once

#include <optional>
#include <string>

#include "oracle/diagnosis/diagnose.hpp"

// Detects a known mutation whose effect is smaller than the bound of a long sum.
namespace npuref::diagnosis {

struct MutationMatch {
  Cause cause = Cause::unknown;
  std::string description;  ///< As in `Mutation`.
  /// Otherwise too few independent sums match to exclude a coincidence of rounding errors.
  bool is_conclusive = false;
};

/// The mutation that explains the outputs far better than the formula does, if there is one.
/// `suspects` are those of `request`'s outputs that exceed the bounds of `SumAllowance::typical`.
[[nodiscard]] std::optional<MutationMatch> match_mutation(const DiagnosisRequest& request,
                                                          const Outputs& suspects);

}  // namespace npuref::diagnosis
