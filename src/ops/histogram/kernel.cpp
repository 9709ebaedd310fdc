#include "ops/histogram/kernel.hpp"

#include <type_traits>

#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/histogram/kernel.cpp"
#include <hwy/foreach_target.h>

#include "ops/histogram/counters-inl.hpp"
#include "ops/histogram/extremes-inl.hpp"
#include "ops/histogram/slots-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::histogram::HWY_NAMESPACE {

template <class T>
Kernels make_kernels() {
  Kernels kernels{.find_slots = &find_slots<T>,
                  .compact_slots = &compact_slots,
                  .count_slots = &count_slots,
                  .count_pairs = &count_pairs,
                  .split_pairs = &split_pairs,
                  .add_counts = &add_counts};
  if constexpr (sizeof(T) == 1)
    kernels.convert_bits_to_slots = &convert_bits_to_slots<std::uint8_t>;
  if constexpr (sizeof(T) == 2)
    kernels.convert_bits_to_slots = &convert_bits_to_slots<std::uint16_t>;
  if constexpr (std::is_integral_v<T>) {
    kernels.find_extremes = &find_integer_extremes<T>;
  } else {
    kernels.find_extremes = &find_float_extremes<T, hwy::SignedFromSize<sizeof(T)>>;
  }
  return kernels;
}

Kernels select_kernels(DType dtype) {
  return with_element_type(dtype, []<class T>(T) { return &make_kernels<T>; })();
}

}  // namespace npuref::ops::histogram::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::ops::histogram {

HWY_EXPORT(select_kernels);

Kernels get_kernels(DType dtype) { return NPUREF_DISPATCH(select_kernels)(dtype); }

}  // namespace npuref::ops::histogram
#endif
