#pragma once

#include <optional>

#include <npuref/call.hpp>
#include <npuref/tiling/row_record.hpp>

namespace npuref {

/// The gradients of `deep_norm`, from the statistics that it saved. Its tiling is a `RowRecord`.
struct DeepNormGradArgs {
  TensorView dy;  ///< f32, f16 or bf16, like `x`, `gx` and `gamma`.
  TensorView x;
  TensorView gx;
  TensorView gamma;
  TensorView mean;  ///< f32, like `rstd`. Both are taken as given.
  TensorView rstd;
  float alpha = 0.3F;
  std::optional<Platform> platform = {};

  operator Call() const;
};

template <class T>
struct DeepNormGradTensors {
  T dx = {};
  T dgx = {};
  T dbeta = {};  ///< f32, like `dgamma`.
  T dgamma = {};
};
using DeepNormGradResult = DeepNormGradTensors<Tensor>;
using DeepNormGradOutputs = DeepNormGradTensors<MutableTensorView>;

[[nodiscard]] DeepNormGradResult deep_norm_grad(const DeepNormGradArgs& args);
/// Writes into the caller's memory. An output that is left out is computed and dropped.
void deep_norm_grad(const DeepNormGradArgs& args, const DeepNormGradOutputs& outputs);

}  // namespace npuref
