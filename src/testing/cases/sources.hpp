#pragma once

#include <string>
#include <vector>

#include "testing/cases/search.hpp"

// The cases that do not come from a planner's boundaries. Their names lack the operator and the
// dtype, and all but the random ones have no seed yet.
namespace npuref::cases {

/// NaN, infinities and zeros in each float dtype, and the empty tensors that are valid.
[[nodiscard]] std::vector<Case> list_special_cases(const ProblemSpace& space);

/// The sizes, ranks, dtypes, attributes and value domains that the signature declares.
[[nodiscard]] std::vector<Case> list_signature_cases(const ProblemSpace& space,
                                                     const SamplesByClass& classes);

/// The operator's edge cases that the options allow, built on a small problem of each tiling class.
[[nodiscard]] std::vector<Case> list_edge_cases(const ProblemSpace& space,
                                                const SamplesByClass& classes);

/// Shapes and values as the vendor's accuracy standards prescribe them.
/// @throws Error if the bound on elements leaves no valid problem.
[[nodiscard]] std::vector<Case> list_random_cases(const ProblemSpace& space);

/// The inputs of `variant` whose values are free to choose.
[[nodiscard]] std::vector<std::string> list_data_inputs(const ProblemSpace& space,
                                                        const Problem& variant);

/// Sets the signature's range attributes, unless the user holds one. Otherwise the range is taken
/// from the data, which NaN and the infinities make impossible.
[[nodiscard]] Problem set_value_range(const Operator& op, Problem problem);

}  // namespace npuref::cases
