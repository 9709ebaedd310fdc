#pragma once

#include <vector>

#include <npuref/oracle/verdict.hpp>
#include <npuref/run.hpp>

#include "operator/operator.hpp"
#include "operator/reference.hpp"
#include "oracle/diagnosis/scan.hpp"

// Says why outputs failed. It knows no operator: it reads where the mismatches lie and what
// they hold (patterns.hpp), and tries other references on them (recompute.hpp).
namespace npuref::diagnosis {

struct DiagnosisRequest {
  const Reference* reference = nullptr;
  /// Without `got`, no mutations are requested.
  ReferenceOptions options = {};
  /// Those that passed too, since a mutation must not break them.
  std::vector<CheckedOutput> subjects = {};
  Locator locator = {};  ///< Empty if there is no plan.
};

/// Appends the causes to a failed verdict, and gives each failed output its error map.
void diagnose(const DiagnosisRequest& request, Verdict& verdict);

}  // namespace npuref::diagnosis
