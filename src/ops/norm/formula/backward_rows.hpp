#pragma once

#include "ops/norm/formula/task.hpp"

namespace npuref::norm {

/// A row's part in the backward formula, with u = z - mean and g = dy * gamma:
///   dz = rstd * (g - mean(g) - u * rstd^2 * mean(g * u)) + dsum
struct GradientRow {
  double mean = 0;
  double rstd = 0;
  SumBound g;
  SumBound g_u;
  double g_z_errors = 0;  ///< The sum of |g| times the error of z.
  double z_errors = 0;
};

inline constexpr std::int64_t kMaxTermColumns = 128;

/// Writes one row's terms of dgamma, then of dbeta, for at most `kMaxTermColumns` columns, to every
/// `stride`-th element of `terms`.
void read_column_terms(const BackwardProblem& problem, std::int64_t row, IndexRange columns,
                       double* terms, std::int64_t stride);

/// Some rows' sums down a chunk of columns. The last three planes are filled only for bounds.
struct ColumnPart {
  static constexpr std::int64_t kPlanes = 5;

  ColumnPart(double* memory, std::int64_t columns)
      : dgamma(memory, columns),
        dbeta(memory + columns, columns),
        dgamma_magnitudes(memory + 2 * columns, columns),
        dbeta_magnitudes(memory + 3 * columns, columns),
        dgamma_errors(memory + 4 * columns, columns) {}

  void clear(bool with_bounds) {
    std::fill_n(dgamma.data(), (with_bounds ? kPlanes : 2) * dgamma.size(), 0.0);
  }

  Values dgamma, dbeta, dgamma_magnitudes, dbeta_magnitudes, dgamma_errors;
};

/// Evaluates windows of rows for one task: `read`, then `add_sums` once for each of a row's
/// windows, and once all are added, `measure_rows`, `read` (unless it is the only one) and `emit`.
/// The residual's z becomes u once read.
class GradientEvaluator : FormulaTask<BackwardProblem> {
 public:
  explicit GradientEvaluator(FormulaPass<BackwardProblem>& pass);

  void start(IndexRange rows, GradientRow* states) const;
  void read(const Window& window, const GradientRow* states);
  void add_sums(const Window& window, GradientRow* states) const;
  /// Runs the trials of the rows' sums, if the bounds need them.
  void measure_rows(IndexRange rows, GradientRow* states);
  void emit(const Window& window, const GradientRow* states, ColumnPart& sums) const;

 private:
  [[nodiscard]] double get_uncancelled_magnitude(const GradientRow& row) const;
  void compute_row_bounds(const Window& window, std::int64_t index, const GradientRow& row) const;
  /// Whether rounding could take u to zero or past it, which matters once it meets an infinity.
  [[nodiscard]] bool is_sign_uncertain(const Window& window, std::int64_t index,
                                       Eigen::Index at) const;
  void add_to_columns(const Window& window, std::int64_t index, const GradientRow& state,
                      ColumnPart& sums) const;

  bool is_gradient_checked_;
  Plane dy_ = planes_.take();
  Plane g_ = planes_.take();
  std::int64_t gamma_begin_ = -1;
};

}  // namespace npuref::norm
