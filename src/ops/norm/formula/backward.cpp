#include <array>
#include <vector>

#include "core/tasks.hpp"
#include "ops/norm/formula/backward_rows.hpp"

namespace npuref::norm {
namespace {

/// Columns are summed over blocks of rows, which are then folded in order. The goldens' bits depend
/// on this partition.
Partition partition_row_blocks(const Windows& windows) {
  const auto root = static_cast<std::int64_t>(std::sqrt(static_cast<double>(windows.shape.rows)));
  return Partition::by_size(windows.shape.rows,
                            align_up(std::max<std::int64_t>(root, 8), windows.height));
}

bool has_checked_column_sums(const BackwardRoles& roles, const ReferenceOptions& options) {
  return is_checked(options, roles.dgamma) || is_checked(options, roles.dbeta);
}

/// The sums down the columns need all rows.
bool is_sampled(const BackwardRoles& roles, const ReferenceOptions& options) {
  return options.allows_sampling && !has_checked_column_sums(roles, options);
}

/// dgamma and dbeta for a chunk of columns.
class ColumnTotals {
 public:
  ColumnTotals(const FormulaPass<BackwardProblem>& pass, IndexRange columns)
      : pass_(&pass),
        columns_(columns),
        with_bounds_(pass.options.with_bounds),
        step_(Rounding::of(pass.options.intermediates)),
        totals_(Eigen::ArrayX3d::Zero(columns.count, 3)),
        bounds_(with_bounds_ ? 2 * columns.count : 0) {}

  /// `strip` counts from this chunk's first column.
  void fold(const ColumnPart& part, std::int64_t rows, IndexRange strip) {
    const auto add = [&](Eigen::Index which, const Values& terms) {
      totals_.col(which).segment(strip.begin, strip.count) +=
          terms.segment(strip.begin, strip.count);
    };
    add(kGamma, part.dgamma);
    add(kBeta, part.dbeta);
    if (!with_bounds_) return;
    add(kGammaErrors, part.dgamma_errors);
    for (std::int64_t at = strip.begin; at < strip.end(); ++at) {
      bounds_[at].add(static_cast<double>(rows), part.dgamma[at], part.dgamma_magnitudes[at]);
      bounds_[columns_.count + at].add(static_cast<double>(rows), part.dbeta[at],
                                       part.dbeta_magnitudes[at]);
    }
  }

  void emit() {
    const BackwardRoles& roles = pass_->problem.roles;
    if (is_sampled(roles, pass_->options)) return;
    const SumAllowance allowance = pass_->options.sum_allowance;
    if (allowance == SumAllowance::measured && has_checked_column_sums(roles, pass_->options)) {
      measure_columns();
    }
    std::vector<double> bounds(with_bounds_ ? columns_.count : 0);
    const std::array magnitudes = compute_uncancelled_magnitudes();
    for (const Eigen::Index which : {kGamma, kBeta}) {
      for (std::int64_t at = 0; at < std::ssize(bounds); ++at) {
        const SumBound& sum = bounds_[which * columns_.count + at];
        double error = sum.get_error(allowance) + sum.term_count * 2 * step_.absolute;
        if (which == kGamma) {
          error += totals_(at, kGammaErrors) + 3 * step_.relative * sum.magnitude_sum;
        }
        const bool is_uncertain = which == kGamma && std::isinf(totals_(at, kGammaErrors));
        bounds[at] = sum.may_overflow(allowance) || is_uncertain ? kUnbounded
                                                                 : resolve_bound(sum.total, error);
      }
      pass_->sink({.output = which == kGamma ? roles.dgamma : roles.dbeta,
                   .first = columns_.begin,
                   .count = columns_.count,
                   .values = totals_.col(which).data(),
                   .bounds = with_bounds_ ? bounds.data() : nullptr,
                   .uncancelled_magnitude = magnitudes.at(which)});
    }
  }

 private:
  static constexpr Eigen::Index kGamma = 0;
  static constexpr Eigen::Index kBeta = 1;
  static constexpr Eigen::Index kGammaErrors = 2;

  /// Of dgamma and of dbeta.
  [[nodiscard]] std::array<double, 2> compute_uncancelled_magnitudes() const {
    if (!with_bounds_) return {};
    const BackwardProblem& problem = pass_->problem;
    UncancelledMagnitude dgamma;
    UncancelledMagnitude dbeta;
    for (std::int64_t at = 0; at < columns_.count; ++at) {
      // A row of one element is normalised to zero, so dgamma's terms are rounding errors alone.
      if (problem.shape.columns == 1) {
        dgamma.add(2 * bounds_[at].magnitude_sum / kNearFraction);
      } else {
        dgamma.add(bounds_[at]);
      }
      dbeta.add(bounds_[columns_.count + at]);
    }
    // On constant rows, z - mean cancels too. Normalised values otherwise have magnitude 1.
    const auto means = problem.call->input(problem.roles.mean).values<float>();
    const auto rstds = problem.call->input(problem.roles.rstd).values<float>();
    float max_offset = 0;
    for (std::size_t row = 0; row < means.size() && max_offset < 1; ++row) {
      max_offset = std::max(max_offset, std::abs(means[row] * rstds[row]));
    }
    return {std::max(dgamma.get_mean(), std::min(max_offset, 1.0F) * dbeta.get_mean()),
            dbeta.get_mean()};
  }

  void measure_columns() {
    // Not a power of two, so that the transposed terms do not share cache sets.
    constexpr std::int64_t kChunkRows = 320;
    const BackwardProblem& problem = pass_->problem;
    const Partition strips = Partition::by_size(columns_.count, 32);
    parallel_for(strips.chunk_count, 4 * estimate_formula_bytes(problem.shape),
                 [&](std::int64_t index) {
                   const IndexRange strip = strips[index];
                   std::vector<SumBound*> sums;
                   for (const Eigen::Index which : {kGamma, kBeta}) {
                     for (std::int64_t at = strip.begin; at < strip.end(); ++at) {
                       sums.push_back(&bounds_[which * columns_.count + at]);
                     }
                   }
                   measure_sums(sums, kChunkRows, [&](IndexRange rows, std::span<double> terms) {
                     for (std::int64_t row = 0; row < rows.count; ++row) {
                       read_column_terms(problem, rows.begin + row,
                                         {columns_.begin + strip.begin, strip.count}, &terms[row],
                                         rows.count);
                     }
                   });
                 });
  }

  const FormulaPass<BackwardProblem>* pass_;
  IndexRange columns_;
  bool with_bounds_;
  Rounding step_;
  Eigen::ArrayX3d totals_;
  std::vector<SumBound> bounds_;
};

/// One pass of the formula over a problem.
class Pass : FormulaPass<BackwardProblem> {
 public:
  using FormulaPass::FormulaPass;

  void run() {
    if (problem.shape.columns == 0) return;
    windows.chunks.chunk_count == 1 ? run_full_rows() : run_chunked_rows();
    conditioning.warn(problem.shape);
  }

 private:
  /// Blocks of rows run as tasks, as many at a time as a fixed amount of memory holds.
  void run_full_rows() {
    constexpr std::int64_t kPartBytes = std::int64_t{16} << 20;
    const IndexRange columns = windows.chunks[0];
    const std::int64_t part_values = align_up(ColumnPart::kPlanes * columns.count, 8);
    const Partition waves = Partition::by_size(blocks_.chunk_count, kPartBytes / (8 * part_values));
    const Scratch parts(8 * part_values * std::min(waves.size, blocks_.chunk_count));
    const auto part = [&](std::int64_t index) {
      return ColumnPart(parts.data<double>() + index * part_values, columns.count);
    };
    ColumnTotals totals(*this, columns);
    for (std::int64_t wave = 0; wave < waves.chunk_count; ++wave) {
      const IndexRange blocks = waves[wave];
      for_each_task(blocks.count, work_bytes_, [&](IndexRange task) {
        GradientEvaluator rows(*this);
        for (std::int64_t index = task.begin; index < task.end(); ++index) {
          evaluate_block(rows, blocks_[blocks.begin + index], part(index));
        }
      });
      const std::int64_t fold_bytes =
          (options.with_bounds ? 256 : 32) * blocks.count * columns.count;
      for_each_task(
          columns.count, fold_bytes,
          [&](IndexRange strip) {
            for (std::int64_t index = 0; index < blocks.count; ++index) {
              totals.fold(part(index), blocks_[blocks.begin + index].count, strip);
            }
          },
          kCacheLineBytes);
    }
    totals.emit();
  }

  void evaluate_block(GradientEvaluator& rows, IndexRange block, ColumnPart sums) const {
    sums.clear(options.with_bounds);
    std::array<GradientRow, kMaxWindowRows> states;
    const Partition groups = Partition::by_size(block.count, windows.height);
    for (std::int64_t group = 0; group < groups.chunk_count; ++group) {
      const Window window{{block.begin + groups[group].begin, groups[group].count},
                          windows.chunks[0]};
      rows.start(window.rows, states.data());
      rows.read(window, states.data());
      rows.add_sums(window, states.data());
      rows.measure_rows(window.rows, states.data());
      rows.emit(window, states.data(), sums);
    }
  }

  /// First the sums along every row; then each chunk of columns, down all the rows.
  void run_chunked_rows() {
    const Partition& chunks = windows.chunks;
    std::vector<GradientRow> states(problem.shape.rows);
    for_each_task(problem.shape.rows, work_bytes_, [&](IndexRange task) {
      GradientEvaluator rows(*this);
      rows.start(task, &states[task.begin]);
      for (std::int64_t row = task.begin; row < task.end(); ++row) {
        for (std::int64_t chunk = 0; chunk < chunks.chunk_count; ++chunk) {
          rows.read({{row, 1}, chunks[chunk]}, &states[row]);
          rows.add_sums({{row, 1}, chunks[chunk]}, &states[row]);
        }
        rows.measure_rows({row, 1}, &states[row]);
      }
    });
    parallel_for(chunks.chunk_count, work_bytes_,
                 [&](std::int64_t chunk) { finish_chunk(chunks[chunk], states); });
  }

  void finish_chunk(IndexRange columns, const std::vector<GradientRow>& states) {
    GradientEvaluator rows(*this);
    const Scratch memory(8 * ColumnPart::kPlanes * columns.count);
    ColumnPart sums(memory.data<double>(), columns.count);
    ColumnTotals totals(*this, columns);
    for (std::int64_t block = 0; block < blocks_.chunk_count; ++block) {
      sums.clear(options.with_bounds);
      for (std::int64_t row = blocks_[block].begin; row < blocks_[block].end(); ++row) {
        rows.read({{row, 1}, columns}, &states[row]);
        rows.emit({{row, 1}, columns}, &states[row], sums);
      }
      totals.fold(sums, blocks_[block].count, {0, columns.count});
    }
    totals.emit();
  }

  Partition blocks_ = partition_row_blocks(windows);
  std::int64_t work_bytes_ = 2 * estimate_formula_bytes(problem.shape);
};

class BackwardReference final : public Reference {
 public:
  BackwardReference(const BackwardProblem& problem, const FormulaMutation& mutation)
      : problem_(problem), mutation_(mutation) {}

  void stream(const ReferenceOptions& options, Sink sink) const override {
    const bool samples = is_sampled(problem_.roles, options);
    Pass(samples ? sample_rows(problem_) : problem_, mutation_, options, sink).run();
  }

  [[nodiscard]] std::vector<Mutation> make_mutations(const Outputs& got) const override {
    return make_norm_mutations(problem_, mutation_.has_running_sums, got);
  }

  [[nodiscard]] bool has_long_sums() const override { return true; }

  [[nodiscard]] std::unique_ptr<Reference> make_running_sum_variant() const override {
    return backward_reference(problem_, {.has_running_sums = true});
  }

 private:
  BackwardProblem problem_;
  FormulaMutation mutation_;
};

}  // namespace

std::unique_ptr<Reference> backward_reference(const BackwardProblem& problem,
                                              const FormulaMutation& mutation) {
  return std::make_unique<BackwardReference>(problem, mutation);
}

}  // namespace npuref::norm
