#pragma once

#include <string>
#include <vector>

#include "testing/cases/space.hpp"

// The one definition of a planner's boundary, which derivation targets and coverage counts.
namespace npuref::cases {

inline constexpr std::string_view kShortLastCore = "short last core";
inline constexpr std::string_view kJustOverBlock = "row ends just over a block";

/// A way in which a problem lies at an edge of its tiling class.
struct Boundary {
  std::string label;
  /// The axis whose size the boundary dictates, so that it need not be non-degenerate.
  const Axis* pinned_axis = nullptr;
};

/// The boundaries that a valid plan itself shows: of cores, tiles and blocks.
[[nodiscard]] std::vector<Boundary> list_split_boundaries(const ProblemSpace& space,
                                                          const Problem& problem, const Plan& plan);

/// The thresholds that a valid plan is adjacent to: one step along an axis changes its class.
[[nodiscard]] std::vector<Boundary> list_thresholds(const ProblemSpace& space,
                                                    const Problem& problem, const Plan& plan);

}  // namespace npuref::cases
