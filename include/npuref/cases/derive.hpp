#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <npuref/cases/case.hpp>

namespace npuref {

struct DeriveOptions {
  /// Without one, the operator's default.
  std::optional<Platform> platform = {};
  /// Of the primary tensor, and of any input that could differ from it. Without any, all that the
  /// operator takes.
  std::vector<DType> dtypes = {};
  /// Held at these values. The search varies the others.
  Attributes attributes = {};
  /// No tensor of any case has more elements. Without a bound, each tiling key and data hazard is
  /// reached however large a case it takes, and other cases stay within `kUsualCaseElements`.
  std::optional<std::int64_t> max_elements = {};
  /// Further cases, with seeded shapes and attributes and the values of `mix`.
  std::int64_t random_cases = 0;
  InputMix mix = InputMix::single_benchmark;
  std::uint64_t seed = 0;
};

inline constexpr std::int64_t kUsualCaseElements = std::int64_t{1} << 22;

/// A short list that reaches every tiling key and boundary of the operator's planner, if it has
/// one; then special values, the sizes and value domains of its signature, its edge cases, and the
/// random cases. Each name says why its case is there. No case's plan is a hazard.
///
/// The list depends on the arguments only. docs/derived-cases.md describes it.
/// @throws Error for options that leave no valid problem.
[[nodiscard]] std::vector<Case> derive_cases(const Operator& op, const DeriveOptions& options = {});
[[nodiscard]] inline std::vector<Case> derive_cases(std::string_view op,
                                                    const DeriveOptions& options = {}) {
  return derive_cases(find_operator(op), options);
}

/// The smallest problems found at which the planner reports success with tiling data that cannot
/// work; `plan` gives the reason. They may be far too large to run.
/// @throws NoPlanError if the operator has no planner.
[[nodiscard]] std::vector<Case> derive_hazards(const Operator& op,
                                               const DeriveOptions& options = {});
[[nodiscard]] inline std::vector<Case> derive_hazards(std::string_view op,
                                                      const DeriveOptions& options = {}) {
  return derive_hazards(find_operator(op), options);
}

}  // namespace npuref
