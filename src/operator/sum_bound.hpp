#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/function_ref.hpp"
#include "core/partition.hpp"
#include "operator/reference.hpp"
#include "operator/rounding.hpp"

// The rounding error of an f32 sum. docs/bounds.md has the derivation.
namespace npuref {

struct SumBound {
  /// Up to this many terms, the worst case is tight enough and needs no trial.
  static constexpr double kMaxShortTermCount = 8;

  double term_count = 0;
  double total = 0;
  double magnitude_sum = 0;
  /// For a mean, which a kernel may take about its first term: that term.
  double pivot = 0;
  /// The largest error allowed for an order of addition so far, in units of f32's roundoff.
  double order_allowance = 0;
  /// `total` is infinite, and the finite terms can overflow to the opposite infinity.
  bool has_opposite_overflow = false;

  /// Adds `count` terms with the sum `sum`, whose magnitudes have the sum `magnitudes`.
  void add(double count, double sum, double magnitudes) {
    term_count += count;
    total += sum;
    magnitude_sum += magnitudes;
  }

  /// `total` grows by `simd::sum` of the terms.
  void add(std::span<const double> terms);

  /// `SumAllowance::measured` requires a prior `measure_sums`.
  [[nodiscard]] double get_error(SumAllowance allowance) const {
    constexpr double kRoundoff = Rounding().relative;
    const bool is_short = term_count <= kMaxShortTermCount;
    const double addition_count = std::max(term_count - 1, 4.0);
    if (is_short && allowance < SumAllowance::measured) {
      return kRoundoff * addition_count * magnitude_sum;
    }
    const double worst = addition_count * (magnitude_sum + term_count * std::abs(pivot) / 2);
    if (is_short || allowance == SumAllowance::worst_case) return kRoundoff * worst;
    // A blocked sum has about as much error as a running sum of 64 terms.
    const double length =
        allowance == SumAllowance::typical ? std::min(term_count, 64.0) : term_count;
    const double order = std::max(std::sqrt(length) * std::abs(total), order_allowance);
    return kRoundoff * std::min(worst, 2 * magnitude_sum + order);
  }

  /// Whether the result of a correct kernel depends on an overflow of a partial sum.
  [[nodiscard]] bool may_overflow(SumAllowance allowance) const {
    return exceeds_f32_range(magnitude_sum) || has_opposite_overflow ||
           (allowance == SumAllowance::worst_case && std::isinf(total));
  }
};

/// Writes the terms in `range` of each sum, one sum after another.
using TermReader = FunctionRef<void(IndexRange range, std::span<double> terms)>;

/// Runs the trial summations of sums that have the same `term_count`, with all their terms added.
/// `chunk_size`, a multiple of 64, is the length of the ranges that are read.
void measure_sums(std::span<SumBound* const> sums, std::int64_t chunk_size, TermReader read_terms);

/// The mean, over some sums, of the magnitude that each would have if its terms had random signs.
class UncancelledMagnitude {
 public:
  void add(double magnitude) {
    if (!std::isfinite(magnitude)) return;
    total_ += magnitude;
    ++count_;
  }
  void add(const SumBound& sum) { add(sum.magnitude_sum / std::sqrt(sum.term_count)); }

  [[nodiscard]] double get_mean() const { return total_ / std::max(count_, 1.0); }

 private:
  double total_ = 0;
  double count_ = 0;
};

}  // namespace npuref
