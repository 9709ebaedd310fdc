#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "operator/reference.hpp"
#include "ops/norm/problem.hpp"
#include "tiling/planning.hpp"

// The norms in float64, with a bound for each element. docs/bounds.md derives the bounds.
namespace npuref::norm {

/// A deviation from the formula. The default is none.
struct FormulaMutation {
  std::int64_t padding = 0;   ///< Columns added to the divisor of every sum along a row.
  bool pads_mean = false;     ///< Otherwise the forward mean is not affected by `padding`.
  bool sums_padding = false;  ///< The variance also includes that many zeros.
  bool unbiased_variance = false;
  std::optional<double> epsilon = {};
  bool epsilon_outside = false;  ///< It is added to the root, not under it.
  /// In the sums down the columns, these count `row_weight` times.
  IndexRange miscounted_rows = {};
  double row_weight = 1;
  bool has_running_sums = false;  ///< Sums along rows are plain f32 loops, which is correct.
};

/// Each borrows the problem's call.
[[nodiscard]] std::unique_ptr<Reference> forward_reference(const ForwardProblem& problem,
                                                           const FormulaMutation& mutation = {});
[[nodiscard]] std::unique_ptr<Reference> backward_reference(const BackwardProblem& problem,
                                                            const FormulaMutation& mutation = {});

/// The mutations of the formula, or of its variant with running sums.
[[nodiscard]] std::vector<Mutation> make_norm_mutations(const ForwardProblem& problem,
                                                        bool has_running_sums);
[[nodiscard]] std::vector<Mutation> make_norm_mutations(const BackwardProblem& problem,
                                                        bool has_running_sums, const Outputs& got);

}  // namespace npuref::norm
