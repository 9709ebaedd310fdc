#include <array>

#include <npuref/ops/dynamic_scatter_grad.hpp>

#include "ops/dynamic_scatter_grad/plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref {

RecordLayout DynamicScatterGradRecord::layout() {
  using Record = DynamicScatterGradRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(totalPointNum, "points, dropped ones included"),
      NPUREF_FIELD(totalVoxelNum, "voxels"),
      NPUREF_FIELD(pointGradNum, "elements of grad_feats"),
      NPUREF_FIELD(voxelNumPerCore, "voxels on each core but the last"),
      NPUREF_FIELD(eleNumPerCore, "elements of grad_voxel_feats on each core but the last"),
      NPUREF_FIELD(voxelNumLastCore, "voxels on the last core"),
      NPUREF_FIELD(eleNumLastCore, "elements of grad_voxel_feats on the last core"),
      NPUREF_FIELD(alignedNum, "floats per block"),
      NPUREF_FIELD(featDim, "channels"),
      NPUREF_FIELD(featDimAligned, "floats per row, padded to blocks"),
      NPUREF_FIELD(maskNum, "bytes of the mask; max only"),
      NPUREF_FIELD(maskDim, "bytes per mask row; max only"),
      NPUREF_FIELD(maskDimAligned, "bytes per mask row, padded to blocks; max only"),
      NPUREF_FIELD(maxPointNum, "rows that would fit the UB; unused"),
      NPUREF_FIELD(blockLen, "blocks per row"),
      NPUREF_FIELD(blockLenPad, "bytes per row if it needs padding, else 0"),
      NPUREF_FIELD(blockLenMask, "blocks per mask row; max only"),
      NPUREF_FIELD(usedCoreNum, "cores launched"),
      NPUREF_FIELD(isFeatsAligned, "whether a row is aligned to blocks"),
  };
  return kFields;
}

namespace ops::dynamic_scatter_grad {

Tiling encode_tiling(const VoxelPlan& plan, const Platform& platform) {
  constexpr std::int64_t kReservedUbBytes = 2048;
  const voxel::Sizes& sizes = plan.sizes;
  const std::int64_t padded_bytes = align_to_block(sizes.row_bytes());
  const bool is_aligned = padded_bytes == sizes.row_bytes();
  const std::int64_t mask_bytes = plan.reduce == Reduce::max ? sizes.mask_row_bytes() : 0;
  const std::int64_t free_bytes = encode_u32(platform.ub_bytes - kReservedUbBytes - padded_bytes);
  return Tiling::of(DynamicScatterGradRecord{
      .totalPointNum = encode_u32(sizes.points),
      .totalVoxelNum = encode_u32(sizes.voxels),
      .pointGradNum = encode_u32(sizes.points * sizes.channels),
      .voxelNumPerCore = encode_u32(plan.cores.size),
      .eleNumPerCore = encode_u32(capped_product(plan.cores.size, sizes.channels)),
      .voxelNumLastCore = encode_u32(plan.cores.last),
      .eleNumLastCore = encode_u32(capped_product(plan.cores.last, sizes.channels)),
      .alignedNum = kBlockBytes / voxel::kFloatBytes,
      .featDim = encode_u32(sizes.channels),
      .featDimAligned = encode_u32(padded_bytes / voxel::kFloatBytes),
      .maskNum = static_cast<std::uint64_t>(sizes.points * mask_bytes),
      .maskDim = encode_u32(mask_bytes),
      .maskDimAligned = encode_u32(align_to_block(mask_bytes)),
      .maxPointNum = encode_u32(padded_bytes == 0 ? 0 : free_bytes / (2 * padded_bytes)),
      .blockLen = encode_u32(padded_bytes / kBlockBytes),
      .blockLenPad = encode_u32(is_aligned ? 0 : sizes.row_bytes()),
      .blockLenMask = encode_u32(ceil_div(mask_bytes, kBlockBytes)),
      .usedCoreNum = encode_u32(plan.cores.chunk_count),
      .isFeatsAligned = is_aligned});
}

VoxelPlan decode_tiling(const VoxelPlan& planned, const Platform& platform,
                        TilingDataValidator& validator) {
  const VoxelPlan plan = voxel::decode_core_partition(
      planned, {"usedCoreNum", "voxelNumPerCore", "voxelNumLastCore"}, validator);
  const Tiling implied = encode_tiling(plan, platform);
  const auto expect = [&](std::initializer_list<std::string_view> fields, std::string_view source) {
    for (const std::string_view field : fields)
      validator.expect_equal(field, implied.get(field), source);
  };
  expect({"totalPointNum", "totalVoxelNum", "pointGradNum", "alignedNum", "featDim",
          "featDimAligned", "blockLen", "isFeatsAligned"},
         "the inputs");
  // Fields that a kernel does not use may hold anything, and in the vendor's tiling data some do.
  if (implied.get("isFeatsAligned") == 0) expect({"blockLenPad"}, "the inputs");
  if (plan.reduce == Reduce::max) {
    expect({"maskNum", "maskDim", "maskDimAligned", "blockLenMask"}, "the inputs");
  }
  if (validator.is_executable()) {
    expect({"eleNumPerCore"}, "voxelNumPerCore and the channels");
    expect({"eleNumLastCore"}, "voxelNumLastCore and the channels");
  }
  return plan;
}

}  // namespace ops::dynamic_scatter_grad
}  // namespace npuref
