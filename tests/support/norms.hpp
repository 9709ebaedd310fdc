#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/run.hpp>

// The norms as plain float64 loops, written apart from the library's kernels and formulas.
namespace npuref::test {

using Values = std::vector<double>;

struct NormResult {
  Values y, mean, rstd;
};
struct NormGradients {
  Values dz, dgamma, dbeta;
};

/// alpha * a + b, where `b` repeats if it is shorter.
[[nodiscard]] Values scaled_sum(double alpha, const Values& a, const Values& b);

[[nodiscard]] NormResult layer_norm(const Values& z, const Values& gamma, const Values& beta,
                                    double epsilon);

/// Uses the textbook form, rstd * (g - mean(g) - unit * mean(g * unit)).
[[nodiscard]] NormGradients layer_norm_grad(const Values& dy, const Values& z, const Values& gamma,
                                            const NormResult& saved);

/// An input of a call, as doubles.
[[nodiscard]] Values input(const Call& call, std::string_view name);

/// Seeded inputs against guard pages.
[[nodiscard]] Call seeded(std::string_view op, const Problem& problem);

/// Checks `got` against `exact`: one rounding to its dtype, plus f32 noise at the scale of the
/// largest value.
void check_close(const TensorView& got, const Values& exact);

/// Runs into guarded outputs, and checks that every instruction set, thread count and the simulator
/// give the same bits.
[[nodiscard]] Outputs run_everywhere(const Call& call);

}  // namespace npuref::test
