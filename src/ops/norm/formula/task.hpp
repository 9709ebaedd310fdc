#pragma once

#include "ops/norm/formula/formula.hpp"
#include "ops/norm/formula/window.hpp"

namespace npuref::norm {

/// The first rows of a problem: enough to test a mutation, whose effect is the same on each.
template <class Problem>
[[nodiscard]] Problem sample_rows(Problem problem) {
  constexpr std::int64_t kSampleElements = 1 << 16;
  const std::int64_t row_count = kSampleElements / std::max<std::int64_t>(problem.shape.columns, 1);
  problem.shape.rows = std::min(problem.shape.rows, std::clamp<std::int64_t>(row_count, 8, 64));
  return problem;
}

/// Whether an output's bounds are used.
[[nodiscard]] inline bool is_checked(const ReferenceOptions& options, std::size_t output) {
  return options.with_bounds && (options.got == nullptr || (*options.got)[output].present());
}

/// What the evaluators of all tasks share.
template <class Problem>
struct FormulaPass {
  FormulaPass(const Problem& evaluated, const FormulaMutation& mutated,
              const ReferenceOptions& requested, Sink target)
      : problem(evaluated),
        mutation(mutated),
        options(requested),
        sink(target),
        windows(evaluated.shape),
        conditioning(requested) {}

  const Problem& problem;
  const FormulaMutation& mutation;
  const ReferenceOptions& options;
  Sink sink;
  Windows windows;
  Conditioning conditioning;
};

/// What the forward and the backward formula both need for one task.
template <class Problem>
class FormulaTask {
 protected:
  /// `planes` is how many it needs besides the residual's.
  FormulaTask(FormulaPass<Problem>& pass, const ResidualReader::Addends& addends,
              std::int64_t planes)
      : problem_(pass.problem),
        mutation_(pass.mutation),
        windows_(pass.windows),
        sink_(pass.sink),
        conditioning_(pass.conditioning),
        with_bounds_(pass.options.with_bounds),
        accumulation_(!with_bounds_                ? Accumulation::value_only
                      : mutation_.has_running_sums ? Accumulation::running_f32
                                                   : Accumulation::with_bound),
        allowance_(pass.options.sum_allowance),
        step_(Rounding::of(pass.options.intermediates)),
        divisor_(static_cast<double>(problem_.shape.columns + mutation_.padding)),
        planes_(windows_, ResidualReader::kPlanes + 2 + planes),
        residual_(addends, windows_, pass.options, planes_) {}

  [[nodiscard]] const TensorView& input(std::size_t index) const {
    return problem_.call->input(index);
  }

  [[nodiscard]] bool needs_trials() const {
    return with_bounds_ && allowance_ == SumAllowance::measured;
  }

  /// Whether one window spans a row.
  [[nodiscard]] bool has_full_rows() const { return windows_.chunks.chunk_count == 1; }

  const Problem& problem_;
  const FormulaMutation& mutation_;
  const Windows& windows_;
  Sink sink_;
  Conditioning& conditioning_;
  bool with_bounds_;
  Accumulation accumulation_;
  SumAllowance allowance_;
  Rounding step_;
  double divisor_;
  Planes planes_;
  ResidualReader residual_;
  Plane values_ = residual_.spare;
  Plane bounds_ = planes_.take();
  Plane gamma_ = planes_.take();
};

}  // namespace npuref::norm
