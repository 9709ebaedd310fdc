#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/ops/reduce.hpp>

#include "tiling/planning.hpp"

// What `dynamic_scatter` and its gradient share: the terms of a problem.
namespace npuref::ops::voxel {

inline constexpr std::array kFeatureDTypes = {DType::f32, DType::f16, DType::bf16};
inline constexpr std::int64_t kFloatBytes = 4;
inline constexpr std::int64_t kIndexBytes = 4;
inline constexpr std::int64_t kAxes = 3;
/// The cells along each axis of the vendor's grid.
inline constexpr std::array<std::int32_t, kAxes> kGrid = {2048, 2048, 256};

// The tensors that the forward pass hands to the gradient.
inline constexpr std::string_view kOffsetsName = "prefix_sum_point_per_voxel";
inline constexpr std::string_view kOrderName = "argsort_coor";
inline constexpr std::string_view kMaskName = "compare_mask";
[[nodiscard]] TensorInfo make_offsets_info();
[[nodiscard]] TensorInfo make_order_info();
[[nodiscard]] TensorInfo make_mask_info(bool optional);
[[nodiscard]] Dimension make_mask_dimension();

// The first two attributes of both operators.
inline constexpr std::size_t kReduce = 0;
inline constexpr std::size_t kVoxels = 1;
[[nodiscard]] AttributeInfo make_reduce_info();
[[nodiscard]] AttributeInfo make_voxels_info(const char* summary);

/// The position of a choice attribute's value among its choices.
[[nodiscard]] std::size_t get_choice_index(const Call& call, std::size_t attribute);
[[nodiscard]] inline Reduce get_reduce(const Call& call) {
  return static_cast<Reduce>(get_choice_index(call, kReduce));
}

struct Sizes {
  std::int64_t points = 0;
  std::int64_t channels = 0;
  std::int64_t voxels = 0;
  DType dtype = DType::f32;               ///< Of the features.
  std::int64_t coordinate_count = kAxes;  ///< The columns of `coors`; one more with a batch index.

  [[nodiscard]] std::int64_t row_bytes() const { return channels * size_bytes(dtype); }
  [[nodiscard]] std::int64_t mask_row_bytes() const { return ceil_div(channels, 8); }

  [[nodiscard]] TensorSpec point_rows() const { return {dtype, {points, channels}}; }
  [[nodiscard]] TensorSpec voxel_rows() const { return {dtype, {voxels, channels}}; }
  [[nodiscard]] TensorSpec offsets() const { return {DType::i32, {voxels}}; }
  [[nodiscard]] TensorSpec order() const { return {DType::i32, {points}}; }
  [[nodiscard]] TensorSpec mask() const { return {DType::u8, {points, mask_row_bytes()}}; }
};

/// @throws Error if i32 indices cannot count this many points or voxels.
void require_indexable(std::int64_t count, std::string_view what);

/// @throws NoPlanError for 16-bit features or batched coordinates, which the device lacks.
void require_device_support(const Sizes& sizes);

/// Points sorted into voxels.
struct Groups {
  /// Where each voxel starts in `order`. There is no closing entry.
  std::span<const std::int32_t> offsets;
  /// Every point: first the dropped ones, then those of each voxel.
  std::span<const std::int32_t> order;

  /// The voxel that dropped points belong to.
  static constexpr std::int32_t kDropped = -1;

  /// Also for the voxel after the last.
  [[nodiscard]] std::int64_t get_start(std::int64_t voxel) const {
    if (voxel == kDropped) return 0;
    return voxel < std::ssize(offsets) ? offsets[voxel] : std::ssize(order);
  }
  [[nodiscard]] IndexRange get_positions(std::int64_t voxel) const {
    return {get_start(voxel), get_start(voxel + 1) - get_start(voxel)};
  }
  [[nodiscard]] std::span<const std::int32_t> get_points(std::int64_t voxel) const {
    return order.subspan(get_start(voxel), get_positions(voxel).count);
  }
};

/// Whether a point's row of `compare_mask` marks it as the winner of a channel.
[[nodiscard]] inline bool has_bit(const std::uint8_t* mask_row, std::int64_t channel) {
  return ((mask_row[channel / 8] >> (channel % 8)) & 1) != 0;
}
inline void set_bit(std::uint8_t* mask_row, std::int64_t channel) {
  mask_row[channel / 8] |= static_cast<std::uint8_t>(1 << (channel % 8));
}

}  // namespace npuref::ops::voxel
