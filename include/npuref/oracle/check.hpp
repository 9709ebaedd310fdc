#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include <npuref/call.hpp>
#include <npuref/oracle/progress.hpp>
#include <npuref/oracle/rules.hpp>
#include <npuref/oracle/verdict.hpp>
#include <npuref/run.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// Outputs by name, as in `{{"y", y}, {"rstd", rstd}}`.
using NamedTensors = std::map<std::string, TensorView, std::less<>>;

/// Views of the outputs that are present.
[[nodiscard]] NamedTensors named_tensors(const Outputs& outputs);

struct CheckOptions {
  RuleOptions rules = {};
  /// What L0 to L2 measure against. For an output that is not here, they use what `run` gives.
  NamedTensors baseline = {};
  /// f16 or bf16 widens the bound, for a kernel that rounds its intermediates to that type.
  DType intermediates = DType::f32;
  /// The kernel's own record, so that the diagnosis names its cores and tiles, not the planner's.
  std::optional<Tiling> tiling = {};
  /// Whether a failure is examined for its cause, which takes a few more passes over the data.
  bool diagnose = true;
  Progress progress = {};
};

/// Checks a kernel's outputs against the expected result, which is streamed and never held in full.
///
/// An output may be flat, or differ from its shape by axes of extent 1. It fails if it has another
/// dtype, or another extent on an axis whose length the kernel computes.
/// @throws Error on invalid input, such as no output at all or one of another size.
[[nodiscard]] Verdict check(const Call& call, const NamedTensors& got,
                            const CheckOptions& options = {});
[[nodiscard]] Verdict check(const Call& call, const Outputs& got, const CheckOptions& options = {});

}  // namespace npuref
