#include "ops/norm/formula/backward_rows.hpp"

#include <array>

namespace npuref::norm {

void read_column_terms(const BackwardProblem& problem, std::int64_t row, IndexRange columns,
                       double* terms, std::int64_t stride) {
  const Call& call = *problem.call;
  const BackwardRoles& roles = problem.roles;
  std::array<double, kMaxTermColumns> dy;
  std::array<double, kMaxTermColumns> a;
  std::array<double, kMaxTermColumns> b;
  const std::int64_t first = row * problem.shape.columns + columns.begin;
  Plane{dy.data()}.read(call.input(roles.dy), first, columns.count);
  Plane{a.data()}.read(call.input(roles.a), first, columns.count);
  Plane{b.data()}.read(call.input(roles.b), first, columns.count);
  const double mean = call.input(roles.mean).values<float>()[row];
  const double rstd = call.input(roles.rstd).values<float>()[row];
  for (std::int64_t at = 0; at < columns.count; ++at) {
    terms[at * stride] = (problem.alpha * a[at] + b[at] - mean) * rstd * dy[at];
    terms[(columns.count + at) * stride] = dy[at];
  }
}

GradientEvaluator::GradientEvaluator(FormulaPass<BackwardProblem>& pass)
    : FormulaTask(pass,
                  {pass.problem.call->input(pass.problem.roles.a),
                   pass.problem.call->input(pass.problem.roles.b), pass.problem.alpha},
                  2),
      is_gradient_checked_(is_checked(pass.options, problem_.roles.dz) ||
                           (problem_.roles.da && is_checked(pass.options, *problem_.roles.da))) {}

void GradientEvaluator::start(IndexRange rows, GradientRow* states) const {
  const auto means = input(problem_.roles.mean).values<float>();
  const auto rstds = input(problem_.roles.rstd).values<float>();
  for (std::int64_t index = 0; index < rows.count; ++index) {
    states[index] = {.mean = means[rows.begin + index], .rstd = rstds[rows.begin + index]};
  }
}

void GradientEvaluator::read(const Window& window, const GradientRow* states) {
  if (std::exchange(gamma_begin_, window.columns.begin) != window.columns.begin) {
    gamma_.read(input(problem_.roles.gamma), window.columns.begin, window.columns.count);
  }
  residual_.read(window);
  dy_.read(input(problem_.roles.dy), windows_.get_first_element(window), window.elements());
  for (std::int64_t index = 0; index < window.rows.count; ++index) {
    residual_.z.row(window, index) -= states[index].mean;
    g_.row(window, index) = dy_.row(window, index) * gamma_.row(window, 0);
  }
}

void GradientEvaluator::add_sums(const Window& window, GradientRow* states) const {
  Values terms = values_.row(window, 0);
  for (std::int64_t index = 0; index < window.rows.count; ++index) {
    GradientRow& row = states[index];
    const Values g = g_.row(window, index);
    accumulate(row.g, g, accumulation_);
    terms = g * residual_.z.row(window, index);
    accumulate(row.g_u, terms, accumulation_);
    if (!with_bounds_) continue;
    const Values z_error = residual_.error.row(window, index);
    terms = g.abs() * z_error;
    row.g_z_errors += sum_values(terms);
    row.z_errors += sum_values(z_error);
  }
}

void GradientEvaluator::measure_rows(IndexRange rows, GradientRow* states) {
  if (!needs_trials() || !is_gradient_checked_) return;
  for (std::int64_t index = 0; index < rows.count; ++index) {
    const auto read_terms = [&](IndexRange columns, std::span<double> terms) {
      const Window window{rows, columns};
      if (!has_full_rows()) read(window, states);
      std::ranges::copy(g_.row(window, index), terms.begin());
      Values(&terms[columns.count], columns.count) =
          g_.row(window, index) * residual_.z.row(window, index);
    };
    measure_sums(std::array{&states[index].g, &states[index].g_u}, kWindowColumns, read_terms);
  }
}

void GradientEvaluator::emit(const Window& window, const GradientRow* states,
                             ColumnPart& sums) const {
  const BackwardRoles& roles = problem_.roles;
  const std::int64_t first = windows_.get_first_element(window);
  double magnitude = 0;
  if (roles.dsum) values_.read(input(*roles.dsum), first, window.elements());
  for (std::int64_t index = 0; index < window.rows.count; ++index) {
    const GradientRow& row = states[index];
    const double slope = -row.g_u.total * (row.rstd * row.rstd * row.rstd) / divisor_;
    const double offset = -row.g.total * row.rstd / divisor_;
    const auto gradient =
        residual_.z.row(window, index) * slope + g_.row(window, index) * row.rstd + offset;
    if (roles.dsum) {
      values_.row(window, index) += gradient;
    } else {
      values_.row(window, index) = gradient;
    }
    if (with_bounds_) {
      compute_row_bounds(window, index, row);
      magnitude = std::max(magnitude, get_uncancelled_magnitude(row));
    }
    add_to_columns(window, index, row, sums);
  }
  ReferenceBlock block{.output = roles.dz,
                       .first = first,
                       .count = window.elements(),
                       .values = values_.data,
                       .bounds = with_bounds_ ? bounds_.data : nullptr,
                       .uncancelled_magnitude = magnitude,
                       .group_size = problem_.shape.columns};
  sink_(block);
  if (!roles.da) return;
  const double alpha = problem_.alpha;
  Values scaled = values_.all(window);
  scaled *= alpha;
  if (with_bounds_) {
    const Values unscaled = bounds_.all(window);
    bounds_.all(window) =
        (unscaled == kUnbounded)
            .select(unscaled,
                    scaled.isFinite().select(
                        std::abs(alpha) * unscaled + step_.relative * scaled.abs() + step_.absolute,
                        0));
  }
  block.output = *roles.da;
  block.uncancelled_magnitude *= std::abs(alpha);
  sink_(block);
}

double GradientEvaluator::get_uncancelled_magnitude(const GradientRow& row) const {
  const double rstd = std::abs(row.rstd);
  const bool is_single = problem_.shape.columns == 1;
  // Where rstd * g may be far larger than dsum and still cancel, dsum alone sets the scale.
  const bool is_dsum_small = problem_.roles.dsum && (is_single || step_.relative > kSums.relative);
  double magnitude = is_dsum_small ? 0 : rstd * row.g.magnitude_sum / divisor_;
  // A row of one element has no gradient: the formula's comes from the saved mean's rounding.
  if (is_single && row.g.total != 0) {
    magnitude += 2 * rstd * rstd * rstd * row.g_u.total * row.g_u.total / std::abs(row.g.total) /
                 kNearFraction;
  }
  return std::isfinite(magnitude) ? magnitude : 0;
}

void GradientEvaluator::compute_row_bounds(const Window& window, std::int64_t index,
                                           const GradientRow& row) const {
  const double step = step_.relative;
  const double rstd = std::abs(row.rstd);
  const double cubed = rstd * rstd * rstd;
  const double u_magnitudes = row.z_errors / step + divisor_ * std::abs(row.mean);
  Values bounds = bounds_.row(window, index);
  const double slope = cubed * std::abs(row.g_u.total) / divisor_;
  const double max_intermediate = std::max({cubed, std::max({cubed, slope, 1.0}) * u_magnitudes,
                                            std::max(cubed, 1.0) * row.g_u.magnitude_sum,
                                            3 * std::max(rstd, 1.0) * row.g.magnitude_sum});
  // With an infinite rstd, the bracketing decides between infinity and NaN.
  if (exceeds_f32_range(max_intermediate) || std::isinf(rstd) || row.g.may_overflow(allowance_) ||
      row.g_u.may_overflow(allowance_)) {
    bounds.fill(kUnbounded);
    return;
  }
  if (window.columns.begin == 0) conditioning_.add_row(rstd * row.z_errors / divisor_);

  const double g_error = row.g.get_error(allowance_) + 2 * step * row.g.magnitude_sum;
  double g_u_error =
      row.g_u.get_error(allowance_) + row.g_z_errors + 6 * step * row.g_u.magnitude_sum;
  // On centred data, sum(g * z) - mean * sum(g) is a valid way to find this sum too.
  if (std::abs(row.mean) * rstd <= 1) g_u_error += 2 * std::abs(row.mean) * g_error;
  // Any product on the way, rstd^3 among them, may be flushed to zero.
  const double flushed =
      kSums.absolute *
      ((row.g_u.magnitude_sum + row.g.magnitude_sum + cubed * u_magnitudes) / divisor_ + cubed + 2);
  const double slope_error = cubed * g_u_error / divisor_ + 9 * step * slope + flushed;
  const double offset_error = rstd * (g_error + 5 * step * std::abs(row.g.total)) / divisor_;

  const Values dz = values_.row(window, index);
  bounds = slope_error * residual_.z.row(window, index).abs() +
           (2 * slope + slope_error) * residual_.error.row(window, index) +
           5 * step * rstd * g_.row(window, index).abs() + step * dz.abs() +
           (offset_error + step_.absolute * (3 * rstd + 6));
  resolve_bounds(dz, bounds);
  if (!std::isinf(row.g.magnitude_sum)) return;
  for (Eigen::Index at = 0; at < dz.size(); ++at) {
    if (is_sign_uncertain(window, index, at)) bounds[at] = kUnbounded;
  }
}

bool GradientEvaluator::is_sign_uncertain(const Window& window, std::int64_t index,
                                          Eigen::Index at) const {
  const double u = residual_.z.row(window, index)[at];
  return u != 0 && std::isfinite(u) && std::abs(u) <= residual_.error.row(window, index)[at];
}

void GradientEvaluator::add_to_columns(const Window& window, std::int64_t index,
                                       const GradientRow& state, ColumnPart& sums) const {
  const double rstd = state.rstd;
  const std::int64_t row = window.rows.begin + index;
  Values dy = dy_.row(window, index);
  if (row >= mutation_.miscounted_rows.begin && row < mutation_.miscounted_rows.end())
    dy *= mutation_.row_weight;
  const auto term = (residual_.z.row(window, index) * rstd) * dy;
  sums.dgamma += term;
  sums.dbeta += dy;
  if (!with_bounds_) return;
  sums.dgamma_magnitudes += term.abs();
  sums.dbeta_magnitudes += dy.abs();
  const auto error =
      dy.abs() * (std::abs(rstd) * residual_.error.row(window, index) + step_.absolute);
  if (std::isfinite(state.g_z_errors + state.z_errors + rstd)) {
    sums.dgamma_errors += error;
    return;
  }
  // Only a doubt about an infinite term's sign leaves the sum without a bound.
  for (Eigen::Index at = 0; at < dy.size(); ++at) {
    if (std::isfinite(error[at])) {
      sums.dgamma_errors[at] += error[at];
    } else if (std::isinf(error[at]) && is_sign_uncertain(window, index, at)) {
      sums.dgamma_errors[at] = kUnbounded;
    }
  }
}

}  // namespace npuref::norm
