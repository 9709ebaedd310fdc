#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <npuref/operator.hpp>

#include "operator/signature_rules.hpp"

namespace npuref {

/// The size of each input that is known only as raw bytes, by input index.
using InputByteCounts = OperandArray<std::optional<std::int64_t>>;

/// Matches a call against its signature, and records the dimensions' sizes in a `BoundCall`.
class Binder {
 public:
  explicit Binder(BoundCall& bound) : bound_(bound), op_(bound.op()), rules_(op_.get_rules()) {}

  /// Validates the call and infers its outputs.
  void bind_call();

  /// Gives `call`, which has its attributes, the data-less inputs that `problem` implies.
  static void describe_inputs(Call& call, const Problem& problem,
                              const InputByteCounts& byte_counts);

  /// Adds the describing attributes that the inputs imply.
  void add_describing_attributes(Attributes& attributes);

 private:
  using Value = BoundCall::DimensionValue;
  using Extents = std::span<const std::int64_t>;

  [[nodiscard]] const Call& get_call() const { return bound_.call(); }
  [[nodiscard]] Value& get_value(std::size_t dimension) const {
    return bound_.dimensions_.begin()[dimension];
  }
  [[nodiscard]] bool is_bound(std::size_t dimension) const {
    return get_value(dimension).source != Value::kUnbound;
  }
  [[nodiscard]] bool is_known(const ShapeTerm& term) const {
    return term.kind == ShapeTerm::Kind::constant || is_bound(term.dimension_index);
  }

  // shape_matching.cpp
  [[nodiscard]] Extents get_extents(const ShapeTerm& known) const;
  [[nodiscard]] bool match_shape(const ShapePattern& pattern, Extents extents, std::int32_t source);
  [[nodiscard]] std::optional<Shape> adjust_unit_axes(const TensorInfo& tensor,
                                                      Extents extents) const;
  [[noreturn]] void throw_shape_mismatch(const TensorInfo& tensor, const Shape& shape) const;
  [[nodiscard]] Shape make_shape(const ShapePattern& pattern) const;
  void bind_split(const Shape& primary_shape);
  void bind_input_shape(std::size_t input);
  std::size_t bind_alternative_shape(std::size_t input);
  void reshape_input(std::size_t input, const Shape& shape);

  // binder.cpp
  void require_attribute_value(std::size_t attribute, const AttributeValue& implied) const;
  void bind_attributes(bool uses_describing_defaults);
  void validate_dimension(const Dimension& dimension, const Value& value) const;
  void derive_and_validate_dimensions();
  [[nodiscard]] DType bind_dtypes() const;
  [[nodiscard]] DType get_dtype(const TensorInfo& tensor, const TensorRule& rule,
                                DType primary) const;
  [[nodiscard]] AttributeValue get_implied_condition(std::size_t input);

  // describe.cpp
  void deduce_split(Call& call, const TensorSpec& primary, std::int64_t byte_count) const;
  [[nodiscard]] bool deduce_dimension(Call& call, std::size_t input, std::int64_t element_count);
  void deduce_condition(Call& call, std::size_t input, std::int64_t element_count) const;

  BoundCall& bound_;
  const Operator& op_;
  const SignatureRules& rules_;
};

/// The closed range of an input's values, if the signature restricts them.
[[nodiscard]] std::optional<ValueDomain> get_value_domain(const BoundCall& call, std::size_t input);

/// As the public `describe`, but describing attributes that `problem` lacks are deduced from
/// `byte_counts` where possible.
[[nodiscard]] Call describe(const Operator& op, const Problem& problem,
                            const InputByteCounts& byte_counts);

}  // namespace npuref
