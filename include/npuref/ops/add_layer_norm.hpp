#pragma once

#include <optional>

#include <npuref/call.hpp>
#include <npuref/tiling/row_record.hpp>

namespace npuref {

/// Layer normalisation of x = (x1 + x2) + bias over the axes that `gamma` has. Its tiling is a
/// `RowRecord`.
struct AddLayerNormArgs {
  TensorView x1;  ///< f32, f16 or bf16. One of `x1` and `x2` may be f32 beside a 16-bit other.
  TensorView x2;
  TensorView gamma;  ///< Of the type that `x1` and `x2` share, or f32; `beta` likewise.
  TensorView beta;
  TensorView bias = {};  ///< Optional: the type of `y`, and the shape of `x1` or of `gamma`.
  float epsilon = 1e-5F;
  bool additional_output = false;  ///< Whether to produce `x`.
  std::optional<Platform> platform = {};

  operator Call() const;
};

template <class T>
struct AddLayerNormTensors {
  T y = {};     ///< Of the type that `x1` and `x2` share, otherwise f32; `x` likewise.
  T mean = {};  ///< f32, shaped as `x1` with the normalised axes set to 1.
  T rstd = {};
  T x = {};
};
using AddLayerNormResult = AddLayerNormTensors<Tensor>;
using AddLayerNormOutputs = AddLayerNormTensors<MutableTensorView>;

[[nodiscard]] AddLayerNormResult add_layer_norm(const AddLayerNormArgs& args);
/// Writes into the caller's memory. An output that is left out is computed and dropped.
void add_layer_norm(const AddLayerNormArgs& args, const AddLayerNormOutputs& outputs);

}  // namespace npuref
