#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "ops/norm/formula/backward_rows.hpp"
#include "ops/norm/formula/formula.hpp"
#include "simd/convert.hpp"

namespace npuref::norm {
namespace {

/// The paddings that align a row to blocks or to vector repeats, in f32 or 16 bits.
std::vector<std::int64_t> list_paddings(std::int64_t column_count) {
  std::vector<std::int64_t> paddings;
  for (const std::int64_t multiple : {8, 16, 32, 64, 128}) {
    const std::int64_t padding = align_up(column_count, multiple) - column_count;
    if (padding != 0 && (paddings.empty() || paddings.back() != padding)) {
      paddings.push_back(padding);
    }
  }
  return paddings;
}

std::string describe_padding(std::int64_t column_count, std::int64_t padding) {
  return fmt::format("divides its sums by the padded width {}, not by {}", column_count + padding,
                     column_count);
}

/// The range of rows that, lost or doubled, best accounts for the errors of the column sums.
struct MiscountSearch {
  /// `terms` are the sums over `rows`. Of equal fits, the first is kept.
  void add_candidate(IndexRange rows, const Eigen::ArrayXd& terms, const Eigen::ArrayXd& errors) {
    for (const double sign : {-1.0, 1.0}) {
      ++candidate_count;
      double residual = 0;
      for (Eigen::Index at = 0; at < terms.size(); ++at) {
        residual += std::abs(errors[at] - sign * terms[at]);
      }
      if (residual < min_residual) {
        min_residual = residual;
        best = {.miscounted_rows = rows, .row_weight = 1 + sign};
      }
    }
  }

  FormulaMutation best;
  double min_residual = std::numeric_limits<double>::infinity();
  std::int64_t candidate_count = 0;
};

/// Fits one row, one core's rows and the last rows to the first columns of dgamma and dbeta.
MiscountSearch search_miscounts(const BackwardProblem& problem, const Outputs& got,
                                const Partition& cores) {
  const std::int64_t row_count = problem.shape.rows;
  const std::int64_t width = std::min(problem.shape.columns, kMaxTermColumns);
  const std::array outputs = {&got[problem.roles.dgamma], &got[problem.roles.dbeta]};
  Eigen::ArrayXd terms(2 * width);
  Eigen::ArrayXd errors = Eigen::ArrayXd::Zero(2 * width);
  const auto read_row = [&](std::int64_t row) {
    read_column_terms(problem, row, {0, width}, terms.data(), 1);
    if (!outputs[0]->present()) terms.head(width) = 0;
    if (!outputs[1]->present()) terms.tail(width) = 0;
  };
  for (const std::int64_t index : {0, 1}) {
    const Tensor& output = *outputs[index];
    if (output.present()) simd::widen(output.dtype(), output.data(), &errors[index * width], width);
  }
  for (std::int64_t row = 0; row < row_count; ++row) {
    read_row(row);
    errors -= terms;
  }

  MiscountSearch search;
  Eigen::ArrayXd suffix_terms = Eigen::ArrayXd::Zero(2 * width);
  for (std::int64_t core = cores.chunk_count - 1; core >= 0; --core) {
    Eigen::ArrayXd core_terms = Eigen::ArrayXd::Zero(2 * width);
    for (std::int64_t row = cores[core].end() - 1; row >= cores[core].begin; --row) {
      read_row(row);
      core_terms += terms;
      suffix_terms += terms;
      search.add_candidate({row, 1}, terms, errors);
      // To lose most rows is another fault, such as an output that was never written.
      if (2 * row >= row_count) search.add_candidate({row, row_count - row}, suffix_terms, errors);
    }
    search.add_candidate(cores[core], core_terms, errors);
  }
  return search;
}

void add_miscounts(const BackwardProblem& problem, const Outputs& got,
                   std::vector<Mutation>& mutations) {
  if (!got[problem.roles.dgamma].present() && !got[problem.roles.dbeta].present()) return;
  if (problem.shape.columns == 0) return;
  const Partition cores = Partition::over_cores(problem.shape.rows, problem.call->platform().cores);
  const MiscountSearch search = search_miscounts(problem, got, cores);
  const IndexRange rows = search.best.miscounted_rows;
  if (rows.count == 0) return;
  const std::int64_t first_core = cores.find_chunk(rows.begin);
  const std::int64_t last_core = cores.find_chunk(rows.end() - 1);
  mutations.push_back(
      {.cause = Cause::miscounted_rows,
       .description =
           fmt::format("{} {} ({}) in its sums down the columns",
                       search.best.row_weight == 0 ? "leaves out" : "counts twice",
                       rows.count == 1 ? fmt::format("row {}", rows.begin)
                                       : fmt::format("rows {} to {}", rows.begin, rows.end() - 1),
                       first_core == last_core ? fmt::format("core {}", first_core)
                                               : fmt::format("cores {}-{}", first_core, last_core)),
       .reference = backward_reference(problem, search.best),
       .candidate_count = search.candidate_count});
}

}  // namespace

std::vector<Mutation> make_norm_mutations(const ForwardProblem& problem, bool has_running_sums) {
  const std::int64_t column_count = problem.shape.columns;
  std::vector<Mutation> mutations;
  const auto add = [&](Cause cause, std::string description, FormulaMutation mutation) {
    mutation.has_running_sums = has_running_sums;
    mutations.push_back({cause, std::move(description), forward_reference(problem, mutation)});
  };
  add(Cause::variance_divisor,
      fmt::format("divides the variance by {}, not by {}", column_count - 1, column_count),
      {.unbiased_variance = true});
  add(Cause::epsilon, "adds epsilon to the square root, not under it", {.epsilon_outside = true});
  for (const float epsilon : {0.0F, 1e-6F, 1e-5F}) {
    if (epsilon == problem.epsilon) continue;
    add(Cause::epsilon, fmt::format("uses an epsilon of {}, not {}", epsilon, problem.epsilon),
        {.epsilon = epsilon});
  }
  for (const std::int64_t padding : list_paddings(column_count)) {
    const std::string description = describe_padding(column_count, padding);
    add(Cause::padded_width, description, {.padding = padding, .pads_mean = true});
    add(Cause::padded_width, description + ", and counts the padding as zeros in the variance",
        {.padding = padding, .pads_mean = true, .sums_padding = true});
    add(Cause::padded_width,
        fmt::format("divides the variance by the padded width {}, not by {}",
                    column_count + padding, column_count),
        {.padding = padding});
  }
  return mutations;
}

std::vector<Mutation> make_norm_mutations(const BackwardProblem& problem, bool has_running_sums,
                                          const Outputs& got) {
  std::vector<Mutation> mutations;
  if (!has_running_sums) add_miscounts(problem, got, mutations);
  const BackwardRoles& roles = problem.roles;
  if (!got[roles.dz].present() && !(roles.da && got[*roles.da].present())) return mutations;
  for (const std::int64_t padding : list_paddings(problem.shape.columns)) {
    mutations.push_back(
        {Cause::padded_width, describe_padding(problem.shape.columns, padding),
         backward_reference(problem, {.padding = padding, .has_running_sums = has_running_sums})});
  }
  return mutations;
}

}  // namespace npuref::norm
