#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// Layer normalisation of z = alpha * x + gx over the axes that `gamma` has.
struct DeepNormArgs {
  TensorView x;  ///< f32, f16 or bf16, like the other inputs.
  TensorView gx;
  TensorView beta;
  TensorView gamma;
  float alpha = 0.3F;
  float epsilon = 1e-6F;
  std::optional<Platform> platform = {};

  operator Call() const;
};

template <class T>
struct DeepNormTensors {
  T mean = {};  ///< f32, shaped as `x` with the normalised axes set to 1.
  T rstd = {};
  T y = {};
};
using DeepNormResult = DeepNormTensors<Tensor>;
using DeepNormOutputs = DeepNormTensors<MutableTensorView>;

[[nodiscard]] DeepNormResult deep_norm(const DeepNormArgs& args);
/// Writes into the caller's memory. An output that is left out is computed and dropped.
void deep_norm(const DeepNormArgs& args, const DeepNormOutputs& outputs);

/// The vendor's tiling record for Ascend 910B and 310P.
struct DeepNormRecord {
  std::uint32_t num_core;
  std::uint32_t num_last_dim;
  std::uint32_t num_first_dim;
  std::uint32_t nl_firstdim_per_core;
  std::uint32_t l_firstdim_per_core;
  std::uint32_t first_dim_per_times;
  std::uint32_t updated_last_dim;
  std::uint32_t updated_last_times;
  std::uint32_t eps_str;
  std::uint32_t ave_str;
  std::uint32_t alpha_str;

  static constexpr std::string_view kOperator = "deep_norm";
  static RecordLayout layout();
};

}  // namespace npuref
