#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// The gradients of y = LayerNorm(x1 + x2), from the statistics that the forward pass saved.
struct AddLayerNormGradArgs {
  TensorView dy;  ///< f32, f16 or bf16, like `x1`, `x2`, `gamma` and `dsum`.
  TensorView x1;
  TensorView x2;
  TensorView rstd;  ///< f32, like `mean`. Both are taken as given.
  TensorView mean;
  TensorView gamma;
  TensorView dsum = {};  ///< Optional: a gradient that arrives at x1 + x2 directly.
  /// Chooses the device's plan. npuref's results are repeatable either way.
  bool deterministic = false;
  std::optional<Platform> platform = {};
  /// The revision of the tiling data that `plan` writes, by its size in bytes: 128, 132 or 136.
  std::int64_t tiling_layout = 128;

  operator Call() const;
};

template <class T>
struct AddLayerNormGradTensors {
  T dx = {};      ///< The gradient of both `x1` and `x2`.
  T dgamma = {};  ///< f32, like `dbeta`.
  T dbeta = {};
};
using AddLayerNormGradResult = AddLayerNormGradTensors<Tensor>;
using AddLayerNormGradOutputs = AddLayerNormGradTensors<MutableTensorView>;

[[nodiscard]] AddLayerNormGradResult add_layer_norm_grad(const AddLayerNormGradArgs& args);
/// Writes into the caller's memory. An output that is left out is computed and dropped.
void add_layer_norm_grad(const AddLayerNormGradArgs& args, const AddLayerNormGradOutputs& outputs);

/// The vendor's tiling record. "Norm" is an ordinary core and "Tail" the last one with rows.
struct AddLayerNormGradRecord {
  std::uint32_t numCore;
  std::uint32_t numLastDim;
  std::uint32_t numFirstDim;
  std::uint32_t nInOneCoreLength;
  std::uint32_t nInOneCoreLengthTail;
  std::uint32_t ndInOneCoreLength;
  std::uint32_t nAvailInUb;
  std::uint32_t dInnerLength;
  std::uint32_t dInnerLengthTail;
  std::uint32_t dOuterLength;
  std::uint32_t nInOneCoreNorm;
  std::uint32_t gmOneCoreElemXYNorm;
  std::uint32_t nAvailInUbNorm;
  std::uint32_t nMiddleCountNorm;
  std::uint32_t ndRoundUpDtypeNorm;
  std::uint32_t n1RoundUpFloatNorm;
  std::uint32_t nInUbTotalNormTail;
  std::uint32_t nInOneCoreTail;
  std::uint32_t gmOneCoreElemXYTail;
  std::uint32_t nAvailInUbTail;
  std::uint32_t nMiddleCountTail;
  std::uint32_t ndRoundUpDtypeTail;
  std::uint32_t n1RoundUpFloatTail;
  std::uint32_t nInUbTotalTailTail;
  std::uint32_t dyPadRight;
  std::uint32_t rstdPadRight;
  std::uint32_t roundUpNumLastDim;
  std::uint32_t roundUpNumLastDimDtype;
  std::uint32_t roundUp1Dtype;
  std::uint32_t roundUpNumLastDimFloat;
  std::uint32_t isDeterministicKey;

  static constexpr std::string_view kOperator = "add_layer_norm_grad";
  static RecordLayout layout();
};

}  // namespace npuref
