#pragma once

#include <string>
#include <vector>

#include "ops/builtin_operators.hpp"
#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"

// What the four norm operators share, for `ForwardProblem` or `BackwardProblem`.
namespace npuref::norm {

// The primary tensor's trailing axes, which are gamma's, are normalised.
inline constexpr const char* kRowsShape = "[batch..., gamma...]";
inline constexpr const char* kParametersShape = "[gamma...]";
inline constexpr const char* kStatisticsShape = "[batch..., ones(gamma)]";

[[nodiscard]] TensorInfo make_parameters_info(std::string name, std::string summary,
                                              std::vector<DType> dtypes = {});
[[nodiscard]] TensorInfo make_statistics_info(std::string name, std::string summary);
[[nodiscard]] AttributeInfo make_gamma_rank_info();

[[nodiscard]] inline RowShape get_row_shape(const BoundCall& call) {
  return {call.get_size(std::size_t{0}), call.get_size(std::size_t{1})};
}

/// The steps in which one norm differs from the others. A null step is npuref's own tiling.
template <class Problem>
struct RowOperator {
  /// Says which tensor has which role.
  Problem (*make_problem)(const BoundCall&) = nullptr;
  /// An executable plan, for any valid problem.
  RowPlan (*plan_rows)(const Problem&) = nullptr;
  Plan (*explain)(const Problem&) = nullptr;
  /// The plan that tiling data states. Its errors go to the validator.
  RowPlan (*decode_tiling)(const Problem&, TilingDataValidator&) = nullptr;
  std::int64_t (*get_block_dim)(const RowPlan&, const Platform&) = nullptr;
  /// Warns of faults that the vendor's own kernel would have under this plan.
  void (*warn)(const Problem&, const RowPlan&, Simulation&) = nullptr;

  /// Adds the reference, both kernels, the planner and the locator to `parts`.
  [[nodiscard]] OperatorParts add_parts(OperatorParts parts) const;
};

extern template struct RowOperator<ForwardProblem>;
extern template struct RowOperator<BackwardProblem>;

}  // namespace npuref::norm
