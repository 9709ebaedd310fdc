#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/ops/reduce.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// What becomes of a point past the vendor's grid of 2048 x 2048 x 256 cells.
enum class OutOfGrid : std::uint8_t {
  error,
  drop,  ///< As the vendor does.
  keep,  ///< As mmcv does.
};

/// For N points of C channels.
struct DynamicScatterArgs {
  TensorView feats;  ///< f32, f16 or bf16 [N, C]
  /// i32 [N, 3] as (x, y, z), or [N, 4] with a batch index first. A negative value drops its point.
  TensorView coors;
  Reduce reduce = Reduce::max;
  OutOfGrid out_of_grid = OutOfGrid::error;
  std::optional<Platform> platform = {};

  operator Call() const;
};

/// For V voxels, in the order of their coordinates. The last three are the gradient's inputs.
struct DynamicScatterResult {
  Tensor voxel_feats;                 ///< [V, C], of the dtype of `feats`.
  Tensor voxel_coors;                 ///< i32 [V, 3] or [V, 4], as `coors`.
  Tensor prefix_sum_point_per_voxel;  ///< i32 [V]: where each voxel starts in `argsort_coor`.
  Tensor argsort_coor;                ///< i32 [N]: the dropped points, then each voxel's.
  Tensor compare_mask;                ///< u8 [N, ceil(C / 8)]: a bit for each winner of `max`.
};

/// V depends on the data: `infer_outputs(args)` gives the shapes.
struct DynamicScatterOutputs {
  MutableTensorView voxel_feats = {};
  MutableTensorView voxel_coors = {};
  MutableTensorView prefix_sum_point_per_voxel = {};
  MutableTensorView argsort_coor = {};
  MutableTensorView compare_mask = {};
};

/// Groups points by their cell, keeping their order, and reduces each group's features.
/// @throws Error, before anything is written, for a point past the grid unless told otherwise.
[[nodiscard]] DynamicScatterResult dynamic_scatter(const DynamicScatterArgs& args);
void dynamic_scatter(const DynamicScatterArgs& args, const DynamicScatterOutputs& outputs);

/// npuref's own record for the reduction. `layout()` gives the meaning of each field.
struct DynamicScatterRecord {
  static constexpr std::string_view kOperator = "dynamic_scatter";
  static RecordLayout layout();

  std::int64_t points;
  std::int64_t channels;
  std::int64_t voxels;
  std::int64_t used_cores;
  std::int64_t voxels_per_core;
  std::int64_t voxels_last_core;
};

}  // namespace npuref
