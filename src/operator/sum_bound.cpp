#include "operator/sum_bound.hpp"

#include <array>
#include <numeric>
#include <vector>

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operator/sum_bound.cpp"
#include <hwy/foreach_target.h>

#include "simd/loops-inl.hpp"

#ifndef NPUREF_SUM_TRIALS
#define NPUREF_SUM_TRIALS
namespace npuref {

/// 2^(j/8). Equal terms round alike, and a kernel's terms may have another scale than the
/// formula's, so a sum is tried at each of these.
constexpr std::array kTrialScales = {1.0F,       1.0905077F, 1.1892071F, 1.2968396F,
                                     1.4142137F, 1.5422108F, 1.6817929F, 1.8340081F};

/// One running f32 sum, at each scale.
struct RunningTrial {
  using Lanes = std::array<float, kTrialScales.size()>;

  Lanes sum = {};
  Lanes error = {};
  Lanes max_error = {};   ///< Of any prefix.
  double square_sum = 0;  ///< Of the partial sums at scale 1.
};

}  // namespace npuref
#endif

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

void add_sum_terms(SumBound& bound, const double* terms, std::int64_t count) {
  using Tag = hn::ScalableTag<double>;
  Sum<double> sum;
  Sum<double> magnitudes;
  for_each_vector<hn::MaxLanes(Tag())>(count,
                                       [&](std::int64_t index, auto lanes) NPUREF_KERNEL_LAMBDA {
                                         const auto values = load_raw(Tag(), terms + index, lanes);
                                         sum.add(values);
                                         magnitudes.add(hn::Abs(values));
                                       });
  bound.add(static_cast<double>(count), sum.total(), magnitudes.total());
}

/// Adds term k to `trials[k % trial_count]`.
void add_trial_terms(const float* terms, std::int64_t count, RunningTrial* trials,
                     std::int64_t trial_count) {
  const hn::CappedTag<float, kTrialScales.size()> tag;
  for (std::int64_t first = 0; first < HWY_MIN(trial_count, count); ++first) {
    RunningTrial& trial = trials[first];
    for (std::size_t lane = 0; lane < kTrialScales.size(); lane += hn::Lanes(tag)) {
      const auto scales = hn::LoadU(tag, &kTrialScales[lane]);
      auto sum = hn::LoadU(tag, &trial.sum[lane]);
      auto error = hn::LoadU(tag, &trial.error[lane]);
      auto max_error = hn::LoadU(tag, &trial.max_error[lane]);
      auto square_sum = hn::Zero(tag);
      for (std::int64_t index = first; index < count; index += trial_count) {
        const auto term = hn::Mul(hn::Set(tag, terms[index]), scales);
        const auto next = hn::Add(sum, term);
        // Knuth's two-sum gives the exact rounding error of the addition.
        const auto added = hn::Sub(next, sum);
        error = hn::Add(error, hn::Add(hn::Sub(sum, hn::Sub(next, added)), hn::Sub(term, added)));
        max_error = hn::Max(max_error, hn::Abs(error));
        square_sum = hn::Add(square_sum, hn::Mul(next, next));
        sum = next;
      }
      hn::StoreU(sum, tag, &trial.sum[lane]);
      hn::StoreU(error, tag, &trial.error[lane]);
      hn::StoreU(max_error, tag, &trial.max_error[lane]);
      if (lane == 0) trial.square_sum += hn::GetLane(square_sum);
    }
  }
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref {
namespace simd {
HWY_EXPORT(add_sum_terms);
HWY_EXPORT(add_trial_terms);
}  // namespace simd

namespace {

/// The trials of one sum in every order of addition.
class SumTrials {
 public:
  /// Terms are scaled by `factor`, which is near 1, and by a power of two, so that no square of a
  /// partial sum leaves f32's range.
  SumTrials(SumBound& sum, double factor)
      : sum_(&sum),
        scale_(std::isnormal(sum.magnitude_sum)
                   ? std::ldexp(factor, 8 - std::ilogb(sum.magnitude_sum))
                   : 0) {}

  /// `buffer` has the capacity for `terms`.
  void add_forward(std::span<const double> terms, float* buffer) {
    if (std::isinf(sum_->total)) {
      for (const double term : terms) {
        if (std::isfinite(term) && (term > 0) != (sum_->total > 0)) opposite_sum_ += std::abs(term);
      }
    }
    if (scale_ == 0) return;
    convert_terms(terms, 0, buffer);
    square_sum_ = std::inner_product(buffer, buffer + terms.size(), buffer, square_sum_);
    add_to_trials(buffer, terms.size(), forward_);
    add_to_trials(buffer, terms.size(), lanes_8_);
    if (sum_->term_count > kWideLaneCount) add_to_trials(buffer, terms.size(), lanes_64_);
    if (sum_->pivot == 0) return;
    convert_terms(terms, sum_->pivot, buffer);
    add_to_trials(buffer, terms.size(), pivoted_);
    for (const float term : std::span(buffer, terms.size()))
      pivoted_magnitude_sum_ += std::abs(term);
  }

  /// Chunks arrive from the last to the first.
  void add_backward(std::span<const double> terms, float* buffer) {
    if (scale_ == 0) return;
    convert_terms(terms, 0, buffer);
    std::reverse(buffer, buffer + terms.size());
    add_to_trials(buffer, terms.size(), backward_);
  }

  void finish() const {
    sum_->has_opposite_overflow = exceeds_f32_range(opposite_sum_);
    if (scale_ == 0) return;
    // The partial sums of a shuffled order, as of atomic additions, are a random walk.
    const double shuffled = 2 * std::sqrt(sum_->term_count * square_sum_);
    sum_->order_allowance =
        std::max({get_allowance(forward_), get_allowance(backward_), get_allowance(lanes_8_),
                  get_allowance(lanes_64_), get_allowance(pivoted_) + pivoted_magnitude_sum_,
                  shuffled, sum_->order_allowance * scale_}) /
        scale_;
  }

 private:
  static constexpr int kWideLaneCount = 64;

  void convert_terms(std::span<const double> terms, double pivot, float* buffer) const {
    std::ranges::transform(
        terms, buffer, [&](double term) { return static_cast<float>((term - pivot) * scale_); });
  }

  static void add_to_trials(const float* terms, std::size_t count, std::span<RunningTrial> trials) {
    using simd::HWY_DISPATCH_TABLE(add_trial_terms);
    NPUREF_DISPATCH(add_trial_terms)(terms, static_cast<std::int64_t>(count), trials.data(),
                                     std::ssize(trials));
  }

  /// In units of f32's roundoff.
  [[nodiscard]] static double get_allowance(std::span<const RunningTrial> trials) {
    double allowance = 0;
    for (const RunningTrial& trial : trials) {
      if (trial.square_sum == 0) continue;
      float max_error = 0;
      for (std::size_t lane = 0; lane < kTrialScales.size(); ++lane) {
        max_error = std::max(max_error, trial.max_error[lane] / kTrialScales[lane]);
      }
      allowance += 2 * std::sqrt(trial.square_sum) + 3 * max_error / Rounding().relative;
    }
    return allowance;
  }

  SumBound* sum_;
  double scale_;
  std::array<RunningTrial, 1> forward_;
  std::array<RunningTrial, 1> backward_;
  std::array<RunningTrial, 1> pivoted_;
  std::array<RunningTrial, 8> lanes_8_;
  std::array<RunningTrial, kWideLaneCount> lanes_64_;
  double square_sum_ = 0;
  double pivoted_magnitude_sum_ = 0;
  double opposite_sum_ = 0;
};

}  // namespace

void SumBound::add(std::span<const double> terms) {
  using simd::HWY_DISPATCH_TABLE(add_sum_terms);
  NPUREF_DISPATCH(add_sum_terms)(*this, terms.data(), std::ssize(terms));
}

void measure_sums(std::span<SumBound* const> sums, std::int64_t chunk_size, TermReader read_terms) {
  const auto needs_terms = [](const SumBound* sum) {
    return sum->term_count > SumBound::kMaxShortTermCount || std::isinf(sum->total);
  };
  if (std::ranges::none_of(sums, needs_terms)) return;
  const auto term_count = static_cast<std::int64_t>(sums.front()->term_count);
  const Partition chunks = Partition::by_size(term_count, chunk_size);
  std::vector<SumTrials> trials;
  trials.reserve(2 * sums.size());
  for (SumBound* const sum : sums) trials.emplace_back(*sum, 1);
  // A kernel may multiply each term by a rounded 1/n. That biases the rounding of 16-bit data, most
  // of all where n is close to a power of two.
  int exponent = 0;
  if (const double factor = std::frexp(1 / static_cast<float>(term_count), &exponent);
      factor != 0.5) {
    for (SumBound* const sum : sums) trials.emplace_back(*sum, factor);
  }
  std::vector<float> buffer(std::min(term_count, chunk_size));
  std::vector<double> terms(sums.size() * buffer.size());
  const auto add_chunk = [&](IndexRange range, auto add, bool is_loaded) {
    if (!is_loaded) read_terms(range, std::span(terms).first(sums.size() * range.count));
    for (std::size_t index = 0; index < trials.size(); ++index) {
      (trials[index].*add)(std::span(terms).subspan(index % sums.size() * range.count, range.count),
                           buffer.data());
    }
  };
  for (std::int64_t chunk = 0; chunk < chunks.chunk_count; ++chunk) {
    add_chunk(chunks[chunk], &SumTrials::add_forward, false);
  }
  for (std::int64_t chunk = chunks.chunk_count - 1; chunk >= 0; --chunk) {
    add_chunk(chunks[chunk], &SumTrials::add_backward, chunk == chunks.chunk_count - 1);
  }
  for (const SumTrials& each : trials) each.finish();
}

}  // namespace npuref
#endif
