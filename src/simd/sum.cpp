#include "simd/sum.hpp"

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/sum.cpp"
#include <hwy/foreach_target.h>

#include "simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

template <class T>
HWY_INLINE T sum_terms(const T* terms, std::int64_t count) {
  using Tag = hn::ScalableTag<T>;
  Sum<T> sum;
  for_each_vector<hn::MaxLanes(Tag())>(
      count, [&](std::int64_t index, auto lanes)
                 NPUREF_KERNEL_LAMBDA { sum.add(load_raw(Tag(), terms + index, lanes)); });
  return sum.total();
}

double sum_f64(const double* terms, std::int64_t count) { return sum_terms(terms, count); }
float sum_f32(const float* terms, std::int64_t count) { return sum_terms(terms, count); }

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::simd {

HWY_EXPORT(sum_f64);
HWY_EXPORT(sum_f32);

double sum(const double* terms, std::int64_t count) {
  if (count <= 4) {
    // The same order without vectors, whose load would wait for terms that were just stored singly.
    const auto partial = [&](std::int64_t index) { return index < count ? 0 + terms[index] : 0; };
    return (partial(0) + partial(2)) + (partial(1) + partial(3));
  }
  return NPUREF_DISPATCH(sum_f64)(terms, count);
}
float sum(const float* terms, std::int64_t count) { return NPUREF_DISPATCH(sum_f32)(terms, count); }

}  // namespace npuref::simd
#endif
