#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <npuref/operator_info.hpp>

namespace npuref {

/// A `TensorInfo` with its names resolved to indices.
struct TensorRule {
  std::optional<std::size_t> dtype_input;
  std::optional<std::size_t> dtype_attribute;
  std::optional<std::size_t> condition_attribute;
  std::optional<std::size_t> updated_input;
  /// If the condition is a choice: the inputs whose shape this one may have.
  std::vector<std::size_t> shape_inputs;
  bool has_derived_dimension = false;

  // Shortcuts for small calls.
  std::uint32_t dtype_mask = ~0U;      ///< Of an input: a bit for each dtype that it may have.
  std::size_t same_dtype_input = 0;    ///< Of an input: the one whose dtype it has, or else itself.
  std::optional<DType> default_dtype;  ///< That of `dtype_attribute`, if it is allowed.
  /// A required input that has the same pattern and is bound earlier.
  std::optional<std::size_t> same_shape_input;
};

/// The second variadic dimension of the primary tensor.
struct VariadicSplit {
  std::size_t dimension_index = 0;
  std::size_t following_axis_count = 0;
  /// The input whose shape is exactly this dimension, and so gives its rank.
  std::optional<std::size_t> input_index;
};

struct SignatureRules {
  std::vector<TensorRule> inputs;
  std::vector<TensorRule> outputs;
  bool is_primary_output = false;
  std::size_t primary_index = 0;
  std::optional<VariadicSplit> split;
  /// The first input that has the primary dtype; the input count if none has.
  std::size_t primary_dtype_input = 0;
  /// The inputs: the primary one first, and last those whose shapes depend on all others.
  std::vector<std::size_t> binding_order;

  // Calls skip the steps that the signature does not use.
  bool has_dimension_attribute = false;
  bool has_derived_or_constrained_dimension = false;
  bool has_value_domain = false;
  bool has_in_place_output = false;
};

/// Fills in the defaults of `signature`, and adds its undeclared dimensions and their attributes.
/// @throws Error if it is inconsistent.
[[nodiscard]] SignatureRules resolve_signature(Signature& signature);

}  // namespace npuref
