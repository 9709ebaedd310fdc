#include "ops/dynamic_scatter_grad/inputs.hpp"

#include <algorithm>
#include <cstring>

#include "simd/convert.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::ops::dynamic_scatter_grad {
namespace {

/// For 16-bit rows. Sum and max copy bits; mean divides in f32 and rounds once.
void gather_16_bit_rows(const Gradient& gradient, IndexRange points, std::byte* target) {
  constexpr std::int64_t kPrefetchDistance = 12;
  const voxel::Sizes& sizes = gradient.sizes;
  const std::int64_t row_bytes = sizes.row_bytes();
  const Scratch memory(sizes.channels * voxel::kFloatBytes);
  const std::span values(memory.data<float>(), sizes.channels);
  for (std::int64_t point = points.begin; point < points.end(); ++point, target += row_bytes) {
    const std::int64_t later =
        gradient.voxel_of_point[std::min(point + kPrefetchDistance, points.end() - 1)];
    __builtin_prefetch(gradient.voxel_rows + std::max<std::int64_t>(later, 0) * row_bytes);
    const std::int64_t voxel = gradient.voxel_of_point[point];
    if (voxel == voxel::Groups::kDropped) {
      std::memset(target, 0, row_bytes);
    } else if (gradient.reduce == Reduce::mean) {
      const std::int64_t end =
          voxel + 1 < sizes.voxels ? gradient.offsets[voxel + 1] : sizes.points;
      simd::widen(sizes.dtype, gradient.voxel_rows + voxel * row_bytes, values.data(),
                  sizes.channels);
      for (float& value : values) value /= static_cast<float>(end - gradient.offsets[voxel]);
      simd::narrow(values.data(), sizes.dtype, target, sizes.channels);
    } else {
      std::memcpy(target, gradient.voxel_rows + voxel * row_bytes, row_bytes);
      if (gradient.reduce == Reduce::sum) continue;
      const std::uint8_t* const mask = gradient.mask + point * sizes.mask_row_bytes();
      auto* const bits = reinterpret_cast<std::uint16_t*>(target);
      for (std::int64_t channel = 0; channel < std::ssize(values); ++channel) {
        bits[channel] *= static_cast<std::uint16_t>(voxel::has_bit(mask, channel));
      }
    }
  }
}

}  // namespace

std::int64_t get_max_mapped_points(const voxel::Sizes& sizes) {
  const std::int64_t bytes = capped_product(sizes.points + sizes.voxels, sizes.row_bytes() + 4);
  return (std::int64_t{15} << 20) + std::max(bytes / 80, sizes.points / 4);
}

voxel::Sizes get_sizes(const Call& call) {
  const Shape& rows = call.input(kGradVoxelFeats).shape();
  return {.points = call.input(kOrder).elements(),
          .channels = rows[1],
          .voxels = rows[0],
          .dtype = call.input(kGradVoxelFeats).dtype()};
}

voxel::Groups get_groups(const Call& call) {
  return {call.input(kOffsets).values<std::int32_t>(), call.input(kOrder).values<std::int32_t>()};
}

Inputs::Inputs(const Call& call)
    : sizes(get_sizes(call)),
      groups(get_groups(call)),
      gradient{.sizes = sizes,
               .reduce = voxel::get_reduce(call),
               .voxel_rows = call.input(kGradVoxelFeats).data(),
               .offsets = groups.offsets.data(),
               .mask = reinterpret_cast<const std::uint8_t*>(call.input(kMask).data())} {
  if (sizes.points <= get_max_mapped_points(sizes)) {
    gradient.voxel_of_point = map.emplace(groups).voxels();
  } else {
    voxel::require_valid(groups);
  }
}

void Inputs::for_each_block(FunctionRef<void(IndexRange, const Gradient&)> body) const {
  if (map) return body({0, sizes.points}, gradient);
  const Partition blocks =
      Partition::over_cores(sizes.points, ceil_div(sizes.points, get_max_mapped_points(sizes)));
  for (std::int64_t index = 0; index < blocks.chunk_count; ++index) {
    const voxel::PointMap part(groups, blocks[index]);
    Gradient block = gradient;
    block.voxel_of_point = part.voxels();
    if (block.mask != nullptr) block.mask += blocks[index].begin * sizes.mask_row_bytes();
    body(blocks[index], block);
  }
}

void gather_rows(const Gradient& gradient, IndexRange points, std::byte* target, bool stream) {
  const voxel::Sizes& sizes = gradient.sizes;
  if (sizes.voxels == 0 || sizes.channels == 0) {
    simd::zero_bytes(target, points.count * sizes.row_bytes(), stream);
  } else if (sizes.dtype == DType::f32) {
    get_kernels().gather_rows(gradient, points, reinterpret_cast<float*>(target), stream);
  } else {
    gather_16_bit_rows(gradient, points, target);
  }
}

}  // namespace npuref::ops::dynamic_scatter_grad
