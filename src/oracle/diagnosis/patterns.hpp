#pragma once

#include <optional>
#include <string>
#include <vector>

#include <npuref/oracle/verdict.hpp>

#include "oracle/diagnosis/mismatch_statistics.hpp"

// The causes that show in where the mismatches lie and in what they hold.
namespace npuref::diagnosis {

/// Those that account for all of an output's mismatches, likeliest first.
[[nodiscard]] std::vector<Diagnosis> match_patterns(const MismatchStatistics& statistics);

/// `low_precision`, for a wide output whose mismatches came through a 16-bit type.
[[nodiscard]] std::optional<Diagnosis> match_narrow_values(const MismatchStatistics& statistics);

/// `non_finite`, for an output that holds some such elements, whatever else is wrong with it.
[[nodiscard]] Diagnosis make_non_finite_diagnosis(const MismatchStatistics& statistics);

/// A diagnosis whose message gives the evidence, and then `finding`.
[[nodiscard]] Diagnosis make_diagnosis(const MismatchStatistics& statistics, Cause cause,
                                       const std::string& finding);

}  // namespace npuref::diagnosis
