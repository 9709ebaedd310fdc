#include "ops/dynamic_scatter_grad/kernel.hpp"

#include <algorithm>
#include <cstring>

#include <hwy/cache_control.h>

#include "core/memory.hpp"
#include "simd/dispatch.hpp"
#include "simd/memory_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/dynamic_scatter_grad/kernel.cpp"
#include <hwy/foreach_target.h>

#include "ops/voxel/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::dynamic_scatter_grad::HWY_NAMESPACE {
namespace {

using namespace voxel::HWY_NAMESPACE;

alignas(kCacheLineBytes) constexpr std::int32_t kLaneBits[16] = {
    1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

/// The bits of a mask row from `column` on: at least `kCount` of them, or all that are left.
template <std::int64_t kCount>
HWY_INLINE std::int32_t load_mask_bits(const std::uint8_t* row, std::int64_t column,
                                       std::int64_t channels) {
  const std::uint8_t* byte = row + (column >> 3);
  if constexpr (kCount > 8) {
    if (column + 8 < channels) return byte[0] | byte[1] << 8;
  }
  return byte[0] >> (column & 7);
}

/// Prefetches up to `last_point`. With `kStream`, every row is an integral number of aligned
/// vectors.
template <class Row, Reduce kReduce, bool kStream>
void gather_rows_as(const Gradient& shared, IndexRange points, std::int64_t last_point,
                    float* target) {
  const Gradient gradient = shared;  // A copy, which the stores below cannot be changing.
  const typename Row::Tag tag;
  const typename Row::IntTag int_tag;
  const std::int64_t channels = gradient.sizes.channels;
  const std::int64_t mask_row_bytes = gradient.sizes.mask_row_bytes();
  const std::int64_t prefetch_distance = get_prefetch_distance(channels);
  const auto* const voxel_rows = reinterpret_cast<const float*>(gradient.voxel_rows);
  const float* const source_end = voxel_rows + gradient.sizes.voxels * channels;
  const float* const target_end = target + points.count * channels;
  const auto lane_bits = hn::Load(int_tag, kLaneBits);
  // A dropped point reads voxel 0 and keeps none of it, since a branch would often mispredict.
  const auto get_voxel = [&](std::int64_t point) -> std::int64_t {
    return std::max(gradient.voxel_of_point[point], 0);
  };
  for (std::int64_t point = points.begin; point < points.end(); ++point, target += channels) {
    const std::int64_t voxel = get_voxel(point);
    const std::int32_t kept = ~(gradient.voxel_of_point[point] >> 31);
    const float* const row = voxel_rows + voxel * channels;
    const std::int64_t later_voxel = get_voxel(std::min(point + prefetch_distance, last_point));
    const float* const later_row = voxel_rows + later_voxel * channels;
    auto divisor = hn::Zero(tag);
    if constexpr (kReduce == Reduce::mean) {
      hwy::Prefetch(gradient.offsets + later_voxel);
      const std::int64_t end = HWY_LIKELY(voxel + 1 < gradient.sizes.voxels)
                                   ? gradient.offsets[voxel + 1]
                                   : gradient.sizes.points;
      divisor = hn::ConvertTo(
          tag, hn::Set(int_tag, static_cast<std::int32_t>(end - gradient.offsets[voxel])));
    }
    hwy::Prefetch(later_row + channels - 1);  // A row may end in a line that no vector starts in.
    Row::for_each(channels, [&](std::int64_t column) NPUREF_KERNEL_LAMBDA {
      hwy::Prefetch(later_row + column);
      auto values = Row::load(row + column, source_end);
      if constexpr (kReduce == Reduce::mean) values = with_one_nan(hn::Div(values, divisor));
      if constexpr (kReduce == Reduce::max) {
        const std::int32_t bits =
            kept &
            load_mask_bits<Row::kStep>(gradient.mask + point * mask_row_bytes, column, channels);
        const auto wins = hn::TestBit(hn::Set(int_tag, bits), lane_bits);
        values = hn::IfThenElseZero(hn::RebindMask(tag, wins), values);
      } else {
        values = hn::And(values, hn::BitCast(tag, hn::Set(int_tag, kept)));
      }
      if constexpr (kStream) {
        hn::Stream(values, tag, target + column);
      } else {
        Row::store(values, target + column, target_end);
      }
    });
  }
}

/// Streams rows that do not fall on vectors: a few at a time through a buffer, which holds back the
/// start of a cache line until the next rows have completed it.
template <class Row, Reduce kReduce>
void gather_rows_staged(const Gradient& gradient, IndexRange points, float* target) {
  constexpr std::int64_t kLine = kCacheLineBytes / voxel::kFloatBytes;
  constexpr std::int64_t kBatchElements = 512;
  const std::int64_t channels = gradient.sizes.channels;
  const Partition batches = Partition::by_size(points.count, ceil_div(kBatchElements, channels));
  const Scratch memory((batches.size * channels + 2 * kLine) * voxel::kFloatBytes);
  auto* const staged = memory.data<float>();
  std::int64_t pending_count = 0;
  for (std::int64_t batch = 0; batch < batches.chunk_count; ++batch) {
    const IndexRange rows = batches[batch];
    gather_rows_as<Row, kReduce, false>(gradient, {points.begin + rows.begin, rows.count},
                                        points.end() - 1, staged + pending_count);
    const std::int64_t filled = pending_count + rows.count * channels;
    const auto end = reinterpret_cast<std::intptr_t>(target + filled);
    pending_count =
        batch + 1 < batches.chunk_count ? end % kCacheLineBytes / voxel::kFloatBytes : 0;
    simd::copy_bytes(reinterpret_cast<std::byte*>(target), memory.data(),
                     (filled - pending_count) * voxel::kFloatBytes, true);
    std::memmove(staged, staged + filled - pending_count, kCacheLineBytes);
    target += filled - pending_count;
  }
}

void gather_rows(const Gradient& gradient, IndexRange points, float* target, bool stream) {
  // Wider rows would not stay in the cache while they are staged.
  constexpr std::int64_t kMaxStagedChannels = 65536;
  const std::int64_t channels = gradient.sizes.channels;
  with_row_types(channels, gradient.reduce, [&](auto row, auto reduce) NPUREF_KERNEL_LAMBDA {
    using Row = decltype(row);
    constexpr Reduce kReduce = decltype(reduce)::value;
    const bool on_vectors =
        channels % Row::kStep == 0 &&
        reinterpret_cast<std::intptr_t>(target) % (Row::kStep * voxel::kFloatBytes) == 0;
    if (stream && on_vectors) {
      return gather_rows_as<Row, kReduce, true>(gradient, points, points.end() - 1, target);
    }
    if (stream && channels <= kMaxStagedChannels) {
      return gather_rows_staged<Row, kReduce>(gradient, points, target);
    }
    gather_rows_as<Row, kReduce, false>(gradient, points, points.end() - 1, target);
  });
}

}  // namespace

const Kernels* select_kernels() {
  static constexpr Kernels kKernels{.gather_rows = &gather_rows};
  return &kKernels;
}

}  // namespace npuref::ops::dynamic_scatter_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::ops::dynamic_scatter_grad {

HWY_EXPORT(select_kernels);

const Kernels& get_kernels() { return *NPUREF_DISPATCH(select_kernels)(); }

}  // namespace npuref::ops::dynamic_scatter_grad
#endif
