// Sums computed terms along the rows of a block, and down its columns.
// Highway compiles this file once for each target.

#if defined(NPUREF_SIMD_SUM_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_SIMD_SUM_ROWS_INL
#undef NPUREF_SIMD_SUM_ROWS_INL
#else
#define NPUREF_SIMD_SUM_ROWS_INL
#endif

#include <array>
#include <cstdint>

#include <hwy/highway.h>

#include "simd/block.hpp"
#include "simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

/// Where a block's sums go.
template <std::size_t kAlong, std::size_t kDown = 0>
struct Totals {
  /// One value for each row, which is summed in the order of `simd/sum.hpp`.
  std::array<float*, kAlong> along;
  /// One value for each column, to which the rows are added in order. They are accessed in whole
  /// vectors, which add zero past the last column.
  std::array<float*, kDown> down = {};
  bool down_is_empty = false;  ///< They hold nothing yet, so the first row replaces them.
};

template <bool kReplaces, std::size_t kAlong, std::size_t kDown, class Terms>
HWY_INLINE void sum_row(std::int64_t row, std::int64_t columns, const Totals<kAlong, kDown>& totals,
                        const Terms& terms) {
  Sum<> sums[kAlong];
  for_each_vector(columns, [&](std::int64_t at, auto lanes) NPUREF_KERNEL_LAMBDA {
    auto each = terms(at, lanes);
    for_each_index<kAlong>([&](auto sum)
                               NPUREF_KERNEL_LAMBDA { sums[sum].add(only(lanes, each[sum])); });
    for_each_index<kDown>([&](auto sum) NPUREF_KERNEL_LAMBDA {
      const Floats term = only(lanes, each[kAlong + sum]);
      float* total = totals.down[sum] + at;
      hn::StoreU(kReplaces ? term : hn::Add(load(total), term), FloatTag(), total);
    });
  });
  for_each_index<kAlong>([&](auto sum)
                             NPUREF_KERNEL_LAMBDA { totals.along[sum][row] = sums[sum].total(); });
}

/// `terms_of(row)(index, lanes)` gives an array of vectors: a term of each sum along the rows, then
/// of each sum down the columns. Any more are ignored.
template <std::size_t kAlong, std::size_t kDown, class TermsOf>
HWY_INLINE void sum_rows(Block block, Totals<kAlong, kDown> totals, const TermsOf& terms_of) {
  std::int64_t row = 0;
  if constexpr (kDown > 0) {
    if (totals.down_is_empty) sum_row<true>(row++, block.columns, totals, terms_of(0));
  }
  for (; row < block.rows; ++row) sum_row<false>(row, block.columns, totals, terms_of(row));
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
