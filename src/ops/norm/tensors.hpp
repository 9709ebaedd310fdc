#pragma once

#include <cstddef>

#include <npuref/run.hpp>

#include "ops/norm/problem.hpp"

namespace npuref {
class InputBuilder;
}

namespace npuref::norm {

/// Draws a backward operator's inputs, with statistics from a real forward pass.
void generate_inputs(InputBuilder& inputs, const BackwardProblem& problem, float epsilon);

/// @throws NoPlanError for the ranks, empty tensors and dtypes that the vendor's planners reject.
/// `leading_axes` is how many axes must remain before the normalised ones.
void require_plannable(const Call& call, const TensorView& primary, const TensorView& gamma,
                       std::size_t leading_axes);

}  // namespace npuref::norm
