#include "ops/norm/forward_kernel.hpp"

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/norm/forward_kernel.cpp"
#include <hwy/foreach_target.h>

#include "simd/sum_rows-inl.hpp"
#include "simd/write_rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::norm::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

template <class A, class B, bool kBiased>
HWY_INLINE void combine_rows(const Residual& residual, Block block, WorkRows z, float* sums,
                             const Prefetcher<2>& prefetcher) {
  const Floats alpha = splat(residual.alpha);
  TypedRows<A> a(residual.a);
  TypedRows<B> b(residual.b);
  TypedRows<A> bias(residual.bias);
  sum_rows(block, Totals<1>{{sums}}, [=](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    return [=](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
      if (lanes.leads) prefetcher.fetch(row * block.columns + at);
      Floats value = hn::Add(hn::Mul(alpha, load(a[row] + at, lanes)), load(b[row] + at, lanes));
      if constexpr (kBiased) value = hn::Add(value, load(bias[row] + at, lanes));
      hn::StoreU(value, FloatTag(), z[row] + at);
      return std::array{value};
    };
  });
}

template <class A, class B>
void combine(const Residual& residual, Block block, WorkRows z, float* sums,
             const Prefetcher<2>& prefetcher) {
  residual.bias.data == nullptr ? combine_rows<A, B, false>(residual, block, z, sums, prefetcher)
                                : combine_rows<A, B, true>(residual, block, z, sums, prefetcher);
}

void spread(WorkRows z, Block block, const float* means, float* sums,
            const Prefetcher<2>& prefetcher) {
  sum_rows(block, Totals<1>{{sums}}, [=](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    return [=, mean = splat(means[row])](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
      if (lanes.leads) prefetcher.fetch(row * block.columns + at);
      // Centre before squaring: near 1e4, mean(z^2) and mean(z)^2 lie 8 apart in f32.
      const Floats centred = hn::Sub(load(z[row] + at), mean);
      return std::array{hn::Mul(centred, centred)};
    };
  });
}

template <class Y, class Parameter>
void normalise(WorkRows z, Block block, const Normalisation& by, sim::OutTile y,
               simd::WriteCombiningBuffer* write_buffer, const Prefetcher<2>& prefetcher) {
  const auto* gamma = reinterpret_cast<const Parameter*>(by.gamma);
  const auto* beta = reinterpret_cast<const Parameter*>(by.beta);
  auto make_values = [=](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    const Floats mean = splat(by.means[row]);
    const Floats rstd = splat(by.rstds[row]);
    return [=](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
      if (lanes.leads) prefetcher.fetch(row * block.columns + at);
      const Floats unit = hn::Mul(hn::Sub(load(z[row] + at), mean), rstd);
      return std::array{hn::Add(hn::Mul(unit, load(gamma + at, lanes)), load(beta + at, lanes))};
    };
  };
  RowWriter(std::array{reinterpret_cast<Y*>(y.data)}, block, y.pitch_bytes, make_values)
      .write(write_buffer, {gamma, beta, z.data});
}

template <class Y>
void emit(WorkRows z, Block block, sim::OutTile output, simd::WriteCombiningBuffer* write_buffer) {
  auto make_values = [=](std::int64_t row) NPUREF_KERNEL_LAMBDA {
    return [=](std::int64_t at, auto /*lanes*/)
               NPUREF_KERNEL_LAMBDA { return std::array{load(z[row] + at)}; };
  };
  RowWriter(std::array{reinterpret_cast<Y*>(output.data)}, block, output.pitch_bytes, make_values)
      .write(write_buffer, {z.data});
}

ForwardKernels choose_forward_kernels(ForwardTypes types) {
  ForwardKernels kernels = simd::with_float_type(types.a, [&]<class T>(T) {
    return ForwardKernels{&combine<T, T>, &spread,
                          types.gamma == types.a ? &normalise<T, T> : &normalise<T, float>,
                          &emit<T>};
  });
  if (types.b != types.a) {
    kernels.combine = simd::with_float_type(types.b, []<class T>(T) { return &combine<float, T>; });
  }
  return kernels;
}

}  // namespace npuref::norm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::norm {

HWY_EXPORT(choose_forward_kernels);

ForwardKernels get_forward_kernels(ForwardTypes types) {
  return NPUREF_DISPATCH(choose_forward_kernels)(types);
}

}  // namespace npuref::norm
#endif
