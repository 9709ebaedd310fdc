#include <array>

#include "core/tasks.hpp"
#include "ops/norm/formula/task.hpp"

namespace npuref::norm {
namespace {

struct Row {
  SumBound z;
  SumBound squares;
  double z_errors = 0;       ///< The sum of the errors of z.
  double square_errors = 0;  ///< What those errors add to the sum of squares.
  double mean = 0;
  double mean_error = 0;
  double summation_error = 0;  ///< The part of `mean_error` that the order of additions gives.
  double rstd = 0;
  double rstd_error = 0;
  bool unbounded = false;  ///< A correct kernel may overflow, or divide by zero.
};

ResidualReader::Addends get_addends(const ForwardProblem& problem) {
  const Call& call = *problem.call;
  const ForwardRoles& roles = problem.roles;
  return {call.input(roles.a), call.input(roles.b), problem.alpha,
          roles.bias ? &call.input(*roles.bias) : nullptr, problem.bias_has_rows};
}

/// Evaluates windows of rows for one task.
class Evaluator : FormulaTask<ForwardProblem> {
 public:
  explicit Evaluator(FormulaPass<ForwardProblem>& shared)
      : FormulaTask(shared, get_addends(shared.problem), 1) {
    if (has_full_rows()) read_parameters(windows_.chunks[0]);
  }

  void evaluate(IndexRange rows) {
    std::fill_n(rows_.begin(), rows.count, Row{});
    pass(rows, true, &Evaluator::add_values);
    measure_rows(rows, &Row::z, [](const Values& z, const Row&) { return z + 0.0; });
    for (std::int64_t index = 0; index < rows.count; ++index) finish_mean(rows_[index]);
    pass(rows, !has_full_rows(), &Evaluator::add_squares);
    measure_rows(rows, &Row::squares,
                 [](const Values& z, const Row& row) { return (z - row.mean).square(); });
    for (std::int64_t index = 0; index < rows.count; ++index) finish_rstd(rows_[index]);
    emit_statistic(problem_.roles.mean, rows, &Row::mean, &Row::mean_error);
    emit_statistic(problem_.roles.rstd, rows, &Row::rstd, &Row::rstd_error);
    pass(rows, !has_full_rows(), &Evaluator::normalise);
  }

 private:
  /// Runs the trials of one sum of each row. Its terms are `make_terms(z, row)`.
  void measure_rows(IndexRange rows, SumBound Row::* sum, const auto& make_terms) {
    for (std::int64_t index = 0; needs_trials() && index < rows.count; ++index) {
      const auto read_terms = [&](IndexRange columns, std::span<double> terms) {
        const Window window{rows, columns};
        if (!has_full_rows()) residual_.read(window);
        Values(terms.data(), columns.count) =
            make_terms(residual_.z.row(window, index), rows_[index]);
      };
      measure_sums(std::array{&(rows_[index].*sum)}, kWindowColumns, read_terms);
    }
  }

  void pass(IndexRange rows, bool reads, void (Evaluator::*step)(const Window&)) {
    for (std::int64_t chunk = 0; chunk < windows_.chunks.chunk_count; ++chunk) {
      const Window window{rows, windows_.chunks[chunk]};
      if (reads) residual_.read(window);
      (this->*step)(window);
    }
  }

  void read_parameters(IndexRange columns) {
    gamma_.read(input(problem_.roles.gamma), columns.begin, columns.count);
    beta_.read(input(problem_.roles.beta), columns.begin, columns.count);
  }

  void add_values(const Window& window) {
    for (std::int64_t index = 0; index < window.rows.count; ++index) {
      Row& row = rows_[index];
      const Values z = residual_.z.row(window, index);
      accumulate(row.z, z, accumulation_);
      if (!with_bounds_) continue;
      row.z_errors += sum_values(residual_.error.row(window, index));
      if (window.columns.begin == 0 && z.size() > 0) row.z.pivot = z[0];
    }
  }

  void finish_mean(Row& row) const {
    const double divisor =
        mutation_.pads_mean ? divisor_ : static_cast<double>(problem_.shape.columns);
    row.mean = row.z.total / divisor;
    if (!with_bounds_) return;
    row.summation_error = row.z.get_error(allowance_) / divisor;
    row.mean_error = row.summation_error + row.z_errors / divisor +
                     2 * step_.relative * std::abs(row.mean) + 2 * step_.absolute;
    row.unbounded = row.z.may_overflow(allowance_);
    row.mean_error = row.unbounded ? kUnbounded : resolve_bound(row.mean, row.mean_error);
  }

  void add_squares(const Window& window) {
    Values terms = values_.row(window, 0);
    for (std::int64_t index = 0; index < window.rows.count; ++index) {
      Row& row = rows_[index];
      const auto centred = residual_.z.row(window, index) - row.mean;
      terms = centred.square();
      accumulate(row.squares, terms, accumulation_);
      if (!with_bounds_) continue;
      const Values error = residual_.error.row(window, index);
      terms = (centred.abs() + error) * error;
      row.square_errors += 2 * sum_values(terms);
    }
  }

  [[nodiscard]] double compute_rstd(double variance) const {
    const double epsilon = mutation_.epsilon.value_or(problem_.epsilon);
    return 1 / (mutation_.epsilon_outside ? std::sqrt(variance) + epsilon
                                          : std::sqrt(variance + epsilon));
  }

  void finish_rstd(Row& row) {
    const double padding =
        mutation_.sums_padding ? static_cast<double>(mutation_.padding) * row.mean * row.mean : 0;
    const double variance =
        (row.squares.total + padding) / (divisor_ - (mutation_.unbiased_variance ? 1 : 0));
    row.rstd = compute_rstd(variance);
    if (!with_bounds_) return;

    const double error = compute_variance_error(row, variance);
    const double highest = compute_rstd(std::max(variance - error, 0.0));
    const double lowest = compute_rstd(variance + error);
    row.rstd_error = std::max(highest - row.rstd, row.rstd - lowest) + 6 * step_.relative * highest;
    row.unbounded = row.unbounded || exceeds_f32_range(2 * row.squares.total) ||
                    (std::isfinite(variance) && std::isfinite(lowest) && !std::isfinite(highest));
    row.rstd_error = row.unbounded ? kUnbounded : resolve_bound(row.rstd, row.rstd_error);
    if (exceeds_f32_range(2 * row.squares.total)) return;
    conditioning_.add_row(row.rstd * row.mean_error + row.rstd_error / row.rstd);
    if (allowance_ == SumAllowance::typical && !row.unbounded && std::isfinite(row.rstd)) {
      // Half the effect of a divisor that is off by one, if a good kernel can be that accurate.
      row.rstd_error =
          std::min(row.rstd_error, std::max(0.25 / divisor_, 4 * step_.relative) * row.rstd);
    }
  }

  [[nodiscard]] double compute_variance_error(const Row& row, double variance) const {
    const double summing = row.squares.get_error(allowance_) / divisor_;
    // An error in the mean shifts every term alike, so it enters only as its square.
    double error = summing + row.square_errors / divisor_ + 5 * step_.relative * variance +
                   2 * row.mean_error * row.mean_error + 4 * step_.absolute;
    // Welford's update subtracts a running mean, whose errors do not cancel in that way.
    if (allowance_ != SumAllowance::typical) error += 2 * std::sqrt(variance) * row.summation_error;
    // On centred data, mean(z^2) - mean^2 is a valid way to find the variance too.
    if (const double offset = row.mean * row.mean; offset > 0 && offset <= variance) {
      error += (summing / variance + 4 * step_.relative) * offset +
               2 * std::abs(row.mean) * row.mean_error;
    }
    return error;
  }

  void emit_statistic(std::size_t output, IndexRange rows, double Row::* value,
                      double Row::* error) const {
    std::array<double, kMaxWindowRows> values;
    std::array<double, kMaxWindowRows> bounds;
    UncancelledMagnitude magnitudes;
    for (std::int64_t index = 0; index < rows.count; ++index) {
      values[index] = rows_[index].*value;
      bounds[index] = rows_[index].*error;
      if (with_bounds_ && value == &Row::mean) magnitudes.add(rows_[index].z);
    }
    sink_({.output = output,
           .first = rows.begin,
           .count = rows.count,
           .values = values.data(),
           .bounds = with_bounds_ ? bounds.data() : nullptr,
           .uncancelled_magnitude = magnitudes.get_mean() / divisor_});
  }

  void normalise(const Window& window) {
    if (!has_full_rows()) read_parameters(window.columns);
    for (std::int64_t index = 0; index < window.rows.count; ++index) {
      const Row& row = rows_[index];
      values_.row(window, index) =
          ((residual_.z.row(window, index) - row.mean) * row.rstd) * gamma_.row(window, 0) +
          beta_.row(window, 0);
      if (with_bounds_) compute_row_bounds(window, index);
    }
    emit(problem_.roles.y, window, values_, bounds_);
    if (!problem_.roles.z) return;
    if (with_bounds_) resolve_bounds(residual_.z.all(window), residual_.error.all(window));
    emit(*problem_.roles.z, window, residual_.z, residual_.error);
  }

  void compute_row_bounds(const Window& window, std::int64_t index) const {
    const Row& row = rows_[index];
    Values bounds = bounds_.row(window, index);
    if (row.unbounded) {
      bounds.fill(kUnbounded);
      return;
    }
    const Values y = values_.row(window, index);
    const Values gamma = gamma_.row(window, 0);
    const double highest = row.rstd + row.rstd_error;
    const auto distance = (residual_.z.row(window, index) - row.mean).abs();
    const auto normalised_error = (row.rstd_error + 4 * step_.relative * highest) * distance +
                                  highest * residual_.error.row(window, index) +
                                  (highest * row.mean_error + step_.absolute);
    bounds = gamma.abs() * normalised_error + step_.relative * y.abs() +
             step_.absolute * (std::sqrt(divisor_) + 2);
    if (sum_values(bounds) < step_.relative * step_.largest) return;
    for (Eigen::Index at = 0; at < y.size(); ++at) {
      // The product with gamma may overflow; with an infinite gamma, its sign may be in doubt.
      const double normalised = distance[at] * row.rstd;
      const bool is_uncertain = std::isinf(gamma[at])
                                    ? normalised <= normalised_error[at]
                                    : normalised * std::abs(gamma[at]) > step_.largest &&
                                          std::abs(y[at]) <= step_.largest;
      bounds[at] = is_uncertain ? kUnbounded : resolve_bound(y[at], bounds[at]);
    }
  }

  void emit(std::size_t output, const Window& window, Plane values, Plane bounds) const {
    if (window.elements() == 0) return;
    sink_({.output = output,
           .first = windows_.get_first_element(window),
           .count = window.elements(),
           .values = values.data,
           .bounds = with_bounds_ ? bounds.data : nullptr,
           .group_size = problem_.shape.columns});
  }

  Plane beta_ = planes_.take();
  std::array<Row, kMaxWindowRows> rows_;
};

class ForwardReference final : public Reference {
 public:
  ForwardReference(const ForwardProblem& problem, const FormulaMutation& mutation)
      : problem_(problem), mutation_(mutation) {}

  void stream(const ReferenceOptions& options, Sink sink) const override {
    const ForwardProblem problem = options.allows_sampling ? sample_rows(problem_) : problem_;
    FormulaPass pass(problem, mutation_, options, sink);
    const Partition groups = Partition::by_size(problem.shape.rows, pass.windows.height);
    for_each_task(groups.chunk_count, estimate_formula_bytes(problem.shape), [&](IndexRange task) {
      Evaluator evaluator(pass);
      for (std::int64_t group = task.begin; group < task.end(); ++group)
        evaluator.evaluate(groups[group]);
    });
    pass.conditioning.warn(problem.shape);
  }

  [[nodiscard]] std::vector<Mutation> make_mutations(const Outputs& /*got*/) const override {
    return make_norm_mutations(problem_, mutation_.has_running_sums);
  }

  [[nodiscard]] bool has_long_sums() const override { return true; }

  [[nodiscard]] std::unique_ptr<Reference> make_running_sum_variant() const override {
    return forward_reference(problem_, {.has_running_sums = true});
  }

 private:
  ForwardProblem problem_;
  FormulaMutation mutation_;
};

}  // namespace

std::unique_ptr<Reference> forward_reference(const ForwardProblem& problem,
                                             const FormulaMutation& mutation) {
  return std::make_unique<ForwardReference>(problem, mutation);
}

}  // namespace npuref::norm
