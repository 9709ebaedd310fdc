#include "ops/dynamic_scatter/kernel.hpp"

#include <algorithm>
#include <array>

#include <hwy/cache_control.h>

#include "core/memory.hpp"
#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/dynamic_scatter/kernel.cpp"
#include <hwy/foreach_target.h>

#include "ops/voxel/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::dynamic_scatter::HWY_NAMESPACE {
namespace {

using namespace voxel::HWY_NAMESPACE;

constexpr std::int64_t kNarrowBatch = 128;  ///< In voxels.

/// One point's features, where their tensor ends, and a row that will be needed soon.
struct Source {
  const float* row;
  const float* end;
  const float* later_row;
};

/// A NaN exceeds every number, and a tie keeps the earlier point.
template <class Vector>
HWY_INLINE auto is_new_maximum(Vector later, Vector maximum) {
  return hn::AndNot(hn::Le(later, maximum), hn::Eq(maximum, maximum));
}

template <class Row, Reduce kReduce, bool kFirst>
HWY_INLINE void fold_as(const Accumulator& accumulator, std::int64_t rank, const Source& source) {
  const typename Row::Tag tag;
  const typename Row::IntTag int_tag;
  const auto divisor = hn::Set(tag, static_cast<float>(accumulator.points));
  const auto this_point = hn::Set(int_tag, static_cast<std::int32_t>(rank));
  Row::for_each(accumulator.channels, [&](std::int64_t column) NPUREF_KERNEL_LAMBDA {
    hwy::Prefetch(source.later_row + column);
    float* const values = accumulator.values + column;
    auto term = Row::load(source.row + column, source.end);
    if constexpr (kReduce == Reduce::mean) term = hn::Div(term, divisor);
    if constexpr (kReduce != Reduce::max) {
      hn::StoreU(hn::Add(kFirst ? hn::Zero(tag) : hn::LoadU(tag, values), term), tag, values);
    } else if constexpr (kFirst) {
      hn::StoreU(term, tag, values);
      hn::StoreU(this_point, int_tag, accumulator.argmax + column);
    } else {
      const auto maximum = hn::LoadU(tag, values);
      const auto is_larger = is_new_maximum(term, maximum);
      std::int32_t* const argmax = accumulator.argmax + column;
      hn::StoreU(hn::IfThenElse(is_larger, term, maximum), tag, values);
      hn::StoreU(hn::IfThenElse(hn::RebindMask(int_tag, is_larger), this_point,
                                hn::LoadU(int_tag, argmax)),
                 int_tag, argmax);
    }
  });
}

template <class Row>
HWY_INLINE void finish_as(const Accumulator& accumulator, float* target, const float* target_end) {
  Row::for_each(accumulator.channels, [&](std::int64_t column) NPUREF_KERNEL_LAMBDA {
    Row::store(with_one_nan(hn::LoadU(typename Row::Tag(), accumulator.values + column)),
               target + column, target_end);
  });
}

template <class Row>
HWY_INLINE void mark_as(const Accumulator& accumulator, std::int64_t rank, std::uint8_t* mask_row) {
  const typename Row::IntTag tag;
  const auto this_point = hn::Set(tag, static_cast<std::int32_t>(rank));
  unsigned unfinished_byte = 0;
  Row::for_each(accumulator.channels, [&](std::int64_t column) NPUREF_KERNEL_LAMBDA {
    std::uint8_t bytes[8] = {};
    hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, accumulator.argmax + column), this_point), bytes);
    const std::int64_t lanes = HWY_MIN(accumulator.channels - column, Row::kStep);
    unsigned bits = (bytes[0] | static_cast<unsigned>(bytes[1]) << 8U) & ((1U << lanes) - 1);
    if constexpr (Row::kStep < 8) {
      bits = unfinished_byte = (column % 8 == 0 ? 0 : unfinished_byte) | bits << (column % 8);
    }
    mask_row[column >> 3] = static_cast<std::uint8_t>(bits);
    if (lanes > 8) mask_row[(column >> 3) + 1] = static_cast<std::uint8_t>(bits >> 8U);
  });
}

template <class Row, Reduce kReduce>
void reduce_voxels_as(const Cloud& shared, IndexRange voxels) {
  const Cloud cloud = shared;  // A copy, which the stores below cannot be changing.
  const std::int64_t channels = cloud.sizes.channels;
  const std::int64_t padded = Accumulator::padded(channels);
  const Scratch memory(padded * (voxel::kFloatBytes + voxel::kIndexBytes));
  Accumulator accumulator{.channels = channels,
                          .values = memory.data<float>(),
                          .argmax = memory.data<std::int32_t>() + padded};
  const std::int32_t* const order = cloud.groups.order.data();
  const std::int64_t prefetch_distance = get_prefetch_distance(channels);
  const std::int64_t mask_row_bytes = cloud.sizes.mask_row_bytes();
  const auto source = [&](std::int64_t position) {
    const std::int64_t later = std::min(position + prefetch_distance, cloud.sizes.points - 1);
    if constexpr (kReduce == Reduce::max) hwy::Prefetch(cloud.mask + order[later] * mask_row_bytes);
    return Source{.row = cloud.point_rows + order[position] * channels,
                  .end = cloud.point_rows + cloud.sizes.points * channels,
                  .later_row = cloud.point_rows + order[later] * channels};
  };
  for (std::int64_t voxel = voxels.begin; voxel < voxels.end(); ++voxel) {
    const IndexRange positions = cloud.groups.get_positions(voxel);
    accumulator.points = positions.count;
    fold_as<Row, kReduce, true>(accumulator, 0, source(positions.begin));
    for (std::int64_t rank = 1; rank < positions.count; ++rank) {
      fold_as<Row, kReduce, false>(accumulator, rank, source(positions.begin + rank));
    }
    finish_as<Row>(accumulator, cloud.voxel_rows + voxel * channels,
                   cloud.voxel_rows + voxels.end() * channels);
    if constexpr (kReduce == Reduce::max) {
      for (std::int64_t rank = 0; rank < positions.count; ++rank) {
        mark_as<Row>(accumulator, rank,
                     cloud.mask + order[positions.begin + rank] * mask_row_bytes);
      }
    }
  }
}

/// For rows of one vector, where a loop over each voxel's few points would mostly mispredict. This
/// one runs over all points, and each overwrites its voxel's row, and its argmax positions.
/// No voxel is empty.
template <class Row, Reduce kReduce>
HWY_INLINE void fold_narrow(const Cloud& cloud, IndexRange voxels, std::int32_t* argmax) {
  const typename Row::Tag tag;
  const typename Row::IntTag int_tag;
  const std::int64_t channels = cloud.sizes.channels;
  const std::int32_t* const order = cloud.groups.order.data();
  const float* const source_end = cloud.point_rows + cloud.sizes.points * channels;
  const float* const target_end = cloud.voxel_rows + voxels.end() * channels;
  std::array<std::int32_t, kNarrowBatch + 1> starts;
  for (std::int64_t index = 0; index <= voxels.count; ++index) {
    starts[index] = static_cast<std::int32_t>(cloud.groups.get_start(voxels.begin + index));
  }
  auto values = hn::Zero(tag);
  auto argmax_positions = hn::Zero(int_tag);
  std::int64_t index = -1;
  for (std::int32_t position = starts[0]; position < starts[voxels.count]; ++position) {
    const std::int64_t later =
        order[std::min(position + get_prefetch_distance(channels), cloud.sizes.points - 1)];
    hwy::Prefetch(cloud.point_rows + later * channels);
    hwy::Prefetch(cloud.point_rows + later * channels + Row::kStep - 1);
    index += position == starts[index + 1] ? 1 : 0;
    const auto here = hn::Set(int_tag, position);
    const auto first = hn::RebindMask(tag, hn::Eq(here, hn::Set(int_tag, starts[index])));
    auto term = Row::load(cloud.point_rows + order[position] * channels, source_end);
    if constexpr (kReduce == Reduce::mean) {
      term = hn::Div(term, hn::ConvertTo(tag, hn::Set(int_tag, starts[index + 1] - starts[index])));
    }
    if constexpr (kReduce == Reduce::max) {
      hwy::Prefetch(cloud.mask + later * cloud.sizes.mask_row_bytes());
      const auto is_larger = hn::Or(first, is_new_maximum(term, values));
      values = hn::IfThenElse(is_larger, term, values);
      argmax_positions = hn::IfThenElse(hn::RebindMask(int_tag, is_larger), here, argmax_positions);
      hn::StoreU(argmax_positions, int_tag, argmax + index * Row::kStep);
    } else {
      values = hn::Add(hn::IfThenZeroElse(first, values), term);
    }
    Row::store(with_one_nan(values), cloud.voxel_rows + (voxels.begin + index) * channels,
               target_end);
  }
}

template <class Row, Reduce kReduce>
void reduce_narrow_as(const Cloud& shared, IndexRange voxels) {
  const Cloud cloud = shared;  // A copy, which the stores below cannot be changing.
  std::array<std::int32_t, kNarrowBatch * Row::kStep> argmax;
  for (std::int64_t begin = voxels.begin; begin < voxels.end(); begin += kNarrowBatch) {
    const std::int64_t count = std::min(kNarrowBatch, voxels.end() - begin);
    fold_narrow<Row, kReduce>(cloud, {begin, count}, argmax.data());
    if constexpr (kReduce != Reduce::max) continue;
    // The mask starts as zeros, and such a row's bits all lie in its first byte.
    for (std::int64_t channel = 0; channel < cloud.sizes.channels; ++channel) {
      for (std::int64_t index = 0; index < count; ++index) {
        const std::int64_t point = cloud.groups.order[argmax[index * Row::kStep + channel]];
        cloud.mask[point * cloud.sizes.mask_row_bytes()] |= static_cast<std::uint8_t>(1 << channel);
      }
    }
  }
}

void reduce_voxels(const Cloud& cloud, IndexRange voxels) {
  with_row_types(cloud.sizes.channels, cloud.reduce,
                 [&](auto row, auto reduce) NPUREF_KERNEL_LAMBDA {
                   using Row = decltype(row);
                   if constexpr (Row::kSingle) {
                     reduce_narrow_as<Row, decltype(reduce)::value>(cloud, voxels);
                   } else {
                     reduce_voxels_as<Row, decltype(reduce)::value>(cloud, voxels);
                   }
                 });
}

void fold(Reduce reduce, const Accumulator& accumulator, std::int64_t rank, const float* row) {
  const Source source{row, row + accumulator.channels, row};
  with_row_types(accumulator.channels, reduce,
                 [&](auto columns, auto reduction) NPUREF_KERNEL_LAMBDA {
                   using Row = decltype(columns);
                   if (rank == 0) {
                     fold_as<Row, decltype(reduction)::value, true>(accumulator, rank, source);
                   } else {
                     fold_as<Row, decltype(reduction)::value, false>(accumulator, rank, source);
                   }
                   if (rank + 1 == accumulator.points) {
                     finish_as<Row>(accumulator, accumulator.values,
                                    accumulator.values + Accumulator::padded(accumulator.channels));
                   }
                 });
}

void mark(const Accumulator& accumulator, std::int64_t rank, std::uint8_t* mask_row) {
  with_row_types(accumulator.channels, Reduce::max,
                 [&](auto row, auto /*reduce*/)
                     NPUREF_KERNEL_LAMBDA { mark_as<decltype(row)>(accumulator, rank, mask_row); });
}

}  // namespace

const Kernels* select_kernels() {
  static constexpr Kernels kKernels{.fold = &fold, .mark = &mark, .reduce_voxels = &reduce_voxels};
  return &kKernels;
}

}  // namespace npuref::ops::dynamic_scatter::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::ops::dynamic_scatter {

HWY_EXPORT(select_kernels);

const Kernels& get_kernels() { return *NPUREF_DISPATCH(select_kernels)(); }

}  // namespace npuref::ops::dynamic_scatter
#endif
