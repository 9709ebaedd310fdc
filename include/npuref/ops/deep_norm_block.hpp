#pragma once

#include <cstdint>
#include <string_view>

#include <npuref/tensor.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// The record of the vendor's library routine, which normalises data that is already in one core's
/// Unified Buffer. Get one from `plan<DeepNormTiling>`. Sizes and positions count elements.
struct DeepNormTiling {
  std::uint32_t bLength;
  std::uint32_t sLength;
  std::uint32_t hLength;
  std::uint32_t originalHLength;
  std::uint32_t inputXSize;
  std::uint32_t meanVarSize;
  std::uint32_t numberOfTmpBuf;
  std::uint32_t meanTmpTensorPos;
  std::uint32_t meanTmpTensorSize;
  std::uint32_t varianceTmpTensorPos;
  std::uint32_t varianceTmpTensorSize;
  std::uint32_t tmpBufSize;
  std::uint32_t oneTmpSize;
  std::uint32_t firstTmpStartPos;
  std::uint32_t secondTmpStartPos;
  std::uint32_t thirdTmpStartPos;
  std::uint32_t loopRound;
  std::uint32_t inputRoundSize;
  std::uint32_t inputTailSize;
  std::uint32_t inputTailPos;
  std::uint32_t meanVarRoundSize;
  std::uint32_t meanVarTailSize;
  std::uint32_t meanVarTailPos;
  std::uint32_t bshCurLength;
  std::uint32_t bsCurLength;
  float lastDimValueBack;

  static constexpr std::string_view kOperator = "deep_norm_block";
  static RecordLayout layout();
};

struct DeepNormBlockArgs {
  TensorView x;  ///< [B, S, H] of f32 or f16. It is left as it is, even with `reuse_source`.
  TensorView gx;
  TensorView beta;  ///< [H], like `gamma`.
  TensorView gamma;
  float alpha;  ///< Rounded to the tensors' type, like `epsilon`. In f16, 1e-8 becomes 0.
  float epsilon;
  DeepNormTiling tiling;
};

template <class T>
struct DeepNormBlockTensors {
  T y = {};     ///< Columns from `originalHLength` on, undefined on the device, are zero.
  T mean = {};  ///< [B, S] of the inputs' type, like `variance`.
  T variance = {};
};
using DeepNormBlockResult = DeepNormBlockTensors<Tensor>;
using DeepNormBlockOutputs = DeepNormBlockTensors<MutableTensorView>;

/// Computes round by round, as the record says. @throws Error if it does not fit the tensors.
[[nodiscard]] DeepNormBlockResult deep_norm_block(const DeepNormBlockArgs& args);
/// Writes into the caller's memory. An output that is left out is computed and dropped.
void deep_norm_block(const DeepNormBlockArgs& args, const DeepNormBlockOutputs& outputs);

}  // namespace npuref
