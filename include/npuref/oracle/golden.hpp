#pragma once

#include <npuref/call.hpp>
#include <npuref/oracle/progress.hpp>
#include <npuref/run.hpp>

namespace npuref {

struct GoldenOptions {
  /// If given, it also receives each f32, f16 or bf16 output as f64, before rounding.
  Outputs* unrounded = nullptr;
  Progress progress = {};
};

/// Computes the right answer in float64 and rounds it once to each output's type. Copies and counts
/// are exact, and whatever the specification leaves undefined is zero.
/// @throws Error on bad input, before any output is written.
void golden(const Call& call, Outputs& outputs, const GoldenOptions& options = {});
[[nodiscard]] Outputs golden(const Call& call);

}  // namespace npuref
