// Loops over feature rows, which are often narrower than a vector.
// Highway compiles this file once for each target.

#if defined(NPUREF_OPS_VOXEL_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_OPS_VOXEL_ROWS_INL
#undef NPUREF_OPS_VOXEL_ROWS_INL
#else
#define NPUREF_OPS_VOXEL_ROWS_INL
#endif

#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

#include <npuref/ops/reduce.hpp>

#include "simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::voxel::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

/// How a row is split into vectors: a single one of `kMaxLanes`, or with 0, any number of full
/// ones.
///
/// The last vector of a row runs over into the next row, which is cheaper than masking it. So rows
/// are written in ascending order, and only the end of a tensor needs care.
template <std::int64_t kMaxLanes>
struct Columns {
  static constexpr bool kSingle = kMaxLanes != 0;
  static constexpr std::int64_t kStep = kSingle ? HWY_MIN(kMaxLanes, kLanes) : kLanes;
  using Tag = hn::CappedTag<float, kStep>;
  using IntTag = hn::RebindToSigned<Tag>;
  using Vector = hn::Vec<Tag>;

  template <class Body>
  static HWY_INLINE void for_each(std::int64_t channels, const Body& body) {
    for (std::int64_t column = 0; column < (kSingle ? 1 : channels); column += kStep) body(column);
  }

  static HWY_INLINE Vector load(const float* source, const float* end) {
    if (HWY_LIKELY(end - source >= kStep)) return hn::LoadU(Tag(), source);
    return load_raw(Tag(), source, FirstLanes{end - source});
  }

  static HWY_INLINE void store(Vector values, float* target, const float* end) {
    if (HWY_LIKELY(end - target >= kStep)) return hn::StoreU(values, Tag(), target);
    store_raw(values, Tag(), target, FirstLanes{end - target});
  }
};

template <Reduce kReduce>
using Reduction = std::integral_constant<Reduce, kReduce>;

/// Calls `visit(columns, reduction)` with the narrowest `Columns` that suit a row.
template <class Visitor>
HWY_INLINE void with_row_types(std::int64_t channels, Reduce reduce, const Visitor& visit) {
  const auto with_reduction = [&](auto columns) NPUREF_KERNEL_LAMBDA {
    if (reduce == Reduce::sum) return visit(columns, Reduction<Reduce::sum>());
    if (reduce == Reduce::mean) return visit(columns, Reduction<Reduce::mean>());
    return visit(columns, Reduction<Reduce::max>());
  };
  if constexpr (kLanes >= 4) {
    if (channels <= 4) return with_reduction(Columns<4>());
  }
  if constexpr (kLanes >= 8) {
    if (channels <= 8) return with_reduction(Columns<8>());
  }
  with_reduction(Columns<0>());
}

/// A gather's prefetch distance in rows: about 4 KiB, to cover the memory latency.
HWY_INLINE std::int64_t get_prefetch_distance(std::int64_t channels) {
  return channels <= 12 ? 80 : 1 + 1024 / channels;
}

}  // namespace npuref::ops::voxel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
