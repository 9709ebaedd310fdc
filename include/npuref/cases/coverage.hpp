#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <npuref/cases/case.hpp>

namespace npuref {

/// How much of one operator's tiling on one platform a list of cases reaches.
struct Coverage {
  std::string op;
  Platform platform;
  /// In ascending order. Together they are every key that the planner gives without a hazard.
  std::vector<std::int64_t> reached_keys = {};
  std::vector<std::int64_t> missed_keys = {};
  /// In words, such as "whole_rows: short last core". Together they are the boundaries that
  /// `derive_cases` targets by default.
  std::vector<std::string> reached_boundaries = {};
  std::vector<std::string> missed_boundaries = {};
  /// More than 1 if the entry summarises a sweep over platforms. `platform` is then the first.
  std::int64_t platform_count = 1;
};

/// One entry for each operator and platform among the cases, in order of first appearance.
/// More than four platforms of one family are a sweep, and share one entry: it has what any of
/// their cases reaches, out of what the smallest and the largest of them can reach.
/// Skipped cases reach nothing, and a platform on which the operator has no planner has no entry.
/// Only plans are made: no tensor is allocated.
[[nodiscard]] std::vector<Coverage> coverage(std::span<const Case> cases);

/// A few lines for people, each with its line end: the counts, and what was missed.
[[nodiscard]] std::string to_string(const Coverage& covered);

}  // namespace npuref
