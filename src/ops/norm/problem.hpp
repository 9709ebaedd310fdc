#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <npuref/call.hpp>

// The four norm operators are one forward and one backward computation on rows of
// z = (alpha * a + b) + bias. Each operator says which of its tensors plays which part.
namespace npuref::norm {

/// A tensor seen as rows: the normalised axes make up a row.
struct RowShape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// The position of each part among the operator's inputs or outputs; none where it has no such
/// part.
struct ForwardRoles {
  std::size_t a, b, gamma, beta;
  std::optional<std::size_t> bias;
  std::size_t y, mean, rstd;
  std::optional<std::size_t> z;
};

/// y = ((z - mean) * rstd) * gamma + beta, where rstd = 1 / sqrt(variance + epsilon).
struct ForwardProblem {
  const Call* call = nullptr;  ///< Validated.
  ForwardRoles roles;          ///< `bias` and `z` are set only if this call has them.
  RowShape shape;
  float alpha = 1;
  float epsilon = 0;
  bool bias_has_rows = false;  ///< The bias has the shape of `a`, not that of `gamma`.
};

struct BackwardRoles {
  std::size_t dy, a, b, gamma, mean, rstd;
  std::optional<std::size_t> dsum;
  std::size_t dz, dgamma, dbeta;
  std::optional<std::size_t> da;  ///< alpha * dz, formed before dz is rounded.
};

/// The gradients of the forward computation, for the saved mean and rstd as given.
struct BackwardProblem {
  const Call* call = nullptr;  ///< Validated.
  BackwardRoles roles;         ///< `dsum` is set only if this call has it.
  RowShape shape;
  float alpha = 1;
};

}  // namespace npuref::norm
