#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "testing/cases/boundaries.hpp"

// The search of a planner. It scans lines through the problem space, one axis at a time, doubling
// the size and bisecting wherever the plan changes in kind. Whenever that finds a smaller problem
// for a tiling class, the lines through that problem are scanned too.
namespace npuref::cases {

struct Sample {
  Problem problem;
  std::int64_t element_count = 0;  ///< Of its largest tensor.
};

struct ClassSamples {
  Sample smallest;
  std::int64_t max_elements = 0;  ///< The bound on the cases of this class.
  /// For each boundary, the smallest problem on it, of non-degenerate sizes if the bound allows.
  std::map<std::string, Sample, std::less<>> boundaries = {};
};

using SamplesByClass = std::map<TilingClass, ClassSamples>;

/// Every tiling class that has a valid plan within the options' bound. Without a planner, that is
/// the default class, which has no boundaries.
[[nodiscard]] SamplesByClass search_tiling_classes(const ProblemSpace& space);

/// The smallest problem for each kind of hazard in each class, searched up to far larger sizes.
[[nodiscard]] std::vector<Sample> search_hazards(const ProblemSpace& space);

}  // namespace npuref::cases
