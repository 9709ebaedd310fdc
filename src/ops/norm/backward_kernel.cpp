#include "ops/norm/backward_kernel.hpp"

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/norm/backward_kernel.cpp"
#include <hwy/foreach_target.h>

#include "simd/sum_rows-inl.hpp"
#include "simd/write_rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::norm::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

/// A block's inputs, and the fetching of the next block's.
template <class T, Gradient kGradient>
class Inputs {
 public:
  struct Terms {
    Floats dy, u, g;
  };

  HWY_INLINE Inputs(const GradientSources& sources, Block block, const Prefetcher<4>& prefetcher)
      : alpha(splat(sources.alpha)),
        dy_(sources.dy),
        a_(sources.a),
        b_(sources.b),
        means_(sources.mean),
        rstds_(sources.rstd),
        gamma_(reinterpret_cast<const T*>(sources.gamma)),
        columns_(block.columns),
        prefetcher_(prefetcher) {}

  [[nodiscard]] HWY_INLINE Floats mean(std::int64_t row) const { return splat(*means_[row]); }
  [[nodiscard]] HWY_INLINE Floats rstd(std::int64_t row) const { return splat(*rstds_[row]); }

  template <class Lanes>
  HWY_INLINE Terms terms(std::int64_t row, Floats mean, std::int64_t at, Lanes lanes) const {
    constexpr std::size_t kStreams = kGradient == Gradient::general ? 4 : 3;
    if (lanes.leads) prefetcher_.template fetch<kStreams>(row * columns_ + at);
    const Floats dy = load(dy_[row] + at, lanes);
    Floats a = load(a_[row] + at, lanes);
    if constexpr (kGradient == Gradient::scaled) a = hn::Mul(alpha, a);
    return {dy, hn::Sub(hn::Add(a, load(b_[row] + at, lanes)), mean),
            hn::Mul(dy, load(gamma_ + at, lanes))};
  }

  Floats alpha;

 private:
  TypedRows<T> dy_, a_, b_;
  TypedRows<float> means_, rstds_;
  const T* gamma_;
  std::int64_t columns_;
  Prefetcher<4> prefetcher_;
};

template <class T, Gradient kGradient>
void reduce(const GradientSources& sources, Block block, RowTerms terms, const ColumnSums& sums,
            const Prefetcher<4>& prefetcher) {
  Inputs<T, kGradient> inputs(sources, block, prefetcher);
  auto make_terms = [&](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    const Floats mean = inputs.mean(row);
    const Floats rstd = inputs.rstd(row);
    const Floats rstd_cubed = hn::Mul(hn::Mul(rstd, rstd), rstd);
    return [=, &inputs](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
      auto [dy, u, g] = inputs.terms(row, mean, at, lanes);
      return std::array{hn::Mul(g, hn::Mul(u, rstd_cubed)), hn::Mul(g, rstd),
                        hn::Mul(hn::Mul(u, rstd), dy), dy};
    };
  };
  const std::array along = {terms.slopes, terms.offsets};
  if (sums.dgamma == nullptr) return sum_rows(block, Totals<2>{along}, make_terms);
  sum_rows(block, Totals<2, 2>{along, {sums.dgamma, sums.dbeta}, sums.is_empty}, make_terms);
}

template <class T, Gradient kGradient>
void emit(const GradientSources& sources, Block block, RowTerms terms,
          const GradientTargets& targets, const Prefetcher<4>& prefetcher) {
  constexpr bool kScaled = kGradient == Gradient::scaled;
  Inputs<T, kGradient> inputs(sources, block, prefetcher);
  TypedRows<T> dsum(targets.dsum);
  const bool has_dsum = targets.dsum.data != nullptr;
  const bool offset_first = kGradient == Gradient::general && targets.offset_first;
  auto make_values = [&](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    const Floats mean = inputs.mean(row);
    const Floats rstd = inputs.rstd(row);
    const Floats slope = splat(terms.slopes[row]);
    // Adding -0 changes nothing, and is quicker than a branch.
    const Floats early = splat(offset_first ? terms.offsets[row] : -0.0F);
    const Floats late = splat(offset_first ? -0.0F : terms.offsets[row]);
    return [=, &inputs](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
      auto [dy, u, g] = inputs.terms(row, mean, at, lanes);
      Floats dz = hn::Mul(u, slope);
      if constexpr (kGradient == Gradient::general) dz = hn::Add(dz, early);
      dz = hn::Add(hn::Add(dz, hn::Mul(g, rstd)), late);
      if constexpr (kGradient == Gradient::general) {
        if (has_dsum) dz = hn::Add(dz, load(dsum[row] + at, lanes));
      }
      if constexpr (kScaled) {
        return std::array{dz, hn::Mul(inputs.alpha, dz)};
      } else {
        return std::array{dz};
      }
    };
  };
  std::array<T*, kScaled ? 2 : 1> starts = {reinterpret_cast<T*>(targets.dz.data)};
  if constexpr (kScaled) starts[1] = reinterpret_cast<T*>(targets.da.data);
  RowWriter(starts, block, targets.dz.pitch_bytes, make_values)
      .write(targets.write_buffers,
             {sources.dy.data, sources.a.data, sources.b.data, sources.gamma, targets.dsum.data});
}

void add(sim::InTile terms, Block block, float* total, bool from_zero) {
  TypedRows<float> rows(terms);
  for_each_vector(block.columns, [=](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
    Floats sum = from_zero ? hn::Zero(FloatTag()) : load(total + at, lanes);
    sum = hn::Add(sum, load(rows[0] + at, lanes));
#pragma GCC unroll 1
    for (std::int64_t row = 1; row < block.rows; ++row)
      sum = hn::Add(sum, load(rows[row] + at, lanes));
    store(sum, total + at, lanes);
  });
}

template <class T, Gradient kGradient>
constexpr BackwardKernels kKernels = {&reduce<T, kGradient>, &emit<T, kGradient>, &add};

BackwardKernels choose_backward_kernels(DType dtype, Gradient gradient) {
  return simd::with_float_type(dtype, [&]<class T>(T) {
    if (gradient == Gradient::plain) return kKernels<T, Gradient::plain>;
    return gradient == Gradient::scaled ? kKernels<T, Gradient::scaled>
                                        : kKernels<T, Gradient::general>;
  });
}

}  // namespace npuref::norm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::norm {

HWY_EXPORT(choose_backward_kernels);

BackwardKernels get_backward_kernels(DType dtype, Gradient gradient) {
  return NPUREF_DISPATCH(choose_backward_kernels)(dtype, gradient);
}

}  // namespace npuref::norm
#endif
