#pragma once

#include <optional>
#include <span>
#include <vector>

#include <npuref/oracle/verdict.hpp>

#include "oracle/diagnosis/diagnose.hpp"
#include "oracle/diagnosis/mismatch_statistics.hpp"

// The causes that are tested by evaluating the reference again under them, and counting the
// elements that still mismatch. `failed` has the statistics of each output that has any.
namespace npuref::diagnosis {

using Failures = std::span<const MismatchStatistics* const>;

/// The operator's own mutations that hold, the best fit first.
[[nodiscard]] std::vector<Diagnosis> test_mutations(const DiagnosisRequest& request,
                                                    Failures failed);

[[nodiscard]] std::optional<Diagnosis> test_rounding(const DiagnosisRequest& request,
                                                     const MismatchStatistics& statistics);

[[nodiscard]] std::optional<Diagnosis> test_low_precision(const DiagnosisRequest& request,
                                                          Failures failed);

}  // namespace npuref::diagnosis
