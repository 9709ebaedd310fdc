#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/ops/reduce.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// For N points of C channels in V voxels. All but the gradient come from `dynamic_scatter`.
struct DynamicScatterGradArgs {
  TensorView grad_voxel_feats;            ///< f32, f16 or bf16 [V, C]
  TensorView prefix_sum_point_per_voxel;  ///< i32 [V]: where each voxel starts in `argsort_coor`.
  TensorView argsort_coor;                ///< i32 [N]: the dropped points, then each voxel's.
  TensorView compare_mask = {};           ///< u8 [N, ceil(C / 8)]: needed for `max` only.
  Reduce reduce = Reduce::max;
  std::optional<Platform> platform = {};

  operator Call() const;
};

struct DynamicScatterGradOutputs {
  MutableTensorView grad_feats;  ///< [N, C], of the same dtype; it need not be zeroed.
};

/// Propagates each voxel's gradient to its points. Dropped points get zeros.
/// @throws Error, before anything is written, if the offsets decrease or leave [0, N], or if
/// `argsort_coor` does not list every point once.
[[nodiscard]] Tensor dynamic_scatter_grad(const DynamicScatterGradArgs& args);
void dynamic_scatter_grad(const DynamicScatterGradArgs& args,
                          const DynamicScatterGradOutputs& outputs);

/// The vendor's record. `layout()` gives the meaning of each field.
struct DynamicScatterGradRecord {
  static constexpr std::string_view kOperator = "dynamic_scatter_grad";
  static RecordLayout layout();

  std::uint32_t totalPointNum;
  std::uint32_t totalVoxelNum;
  std::uint32_t pointGradNum;
  std::uint32_t voxelNumPerCore;
  std::uint32_t eleNumPerCore;
  std::uint32_t voxelNumLastCore;
  std::uint32_t eleNumLastCore;
  std::uint32_t alignedNum;
  std::uint32_t featDim;
  std::uint32_t featDimAligned;
  std::uint64_t maskNum;
  std::uint32_t maskDim;
  std::uint32_t maskDimAligned;
  std::uint32_t maxPointNum;
  std::uint32_t blockLen;
  std::uint32_t blockLenPad;
  std::uint32_t blockLenMask;
  std::uint32_t usedCoreNum;
  bool isFeatsAligned;
};

}  // namespace npuref
