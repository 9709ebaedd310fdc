#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/attributes.hpp>
#include <npuref/dtype.hpp>
#include <npuref/platform.hpp>

// What an operator accepts and produces. npuref validates inputs, infers outputs, describes
// problems and derives cases from it. docs/adding-an-operator.md has examples.
namespace npuref {

class BoundCall;

/// One comma-separated term of a `ShapePattern`.
struct ShapeTerm {
  enum class Kind : std::uint8_t {
    constant,   ///< `3`: one axis of that extent.
    dimension,  ///< `K`: one axis, of the same extent wherever the name appears.
    variadic,   ///< `batch...`: any number of axes. A bare `...` is short for `batch...`.
    ones,       ///< `ones(row)`: an axis of extent 1 for each axis of the variadic `row`.
  };

  Kind kind = Kind::constant;
  std::int64_t extent = 0;          ///< Of a constant.
  std::string name = {};            ///< Of the dimension, for the other kinds.
  std::size_t dimension_index = 0;  ///< In `Signature::dimensions`; set by `make_operator`.
};

/// A tensor's shape in named dimensions, such as "[..., M, K]". "[]" is rank 0.
struct ShapePattern {
  enum class Kind : std::uint8_t {
    primary,  ///< The default: that of the primary tensor, whose own default is "[...]".
    terms,
    hook,  ///< "?", for an output: `OperatorParts::bind` sets the shape.
  };

  ShapePattern() = default;
  /// @throws Error for invalid syntax.
  ShapePattern(const std::string& text);
  ShapePattern(const char* text) : ShapePattern(std::string(text)) {}

  Kind kind = Kind::primary;
  std::vector<ShapeTerm> terms;
};

/// The values that an input's elements may have. Others, and NaN, are rejected and never generated.
struct ValueDomain {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  /// The name of a dimension: the values are indices into it, from 0 to its size minus 1.
  std::string index_into = {};
};

struct TensorInfo {
  std::string name;
  std::string summary = {};  ///< Shape, type and meaning, for people.
  bool optional = false;
  /// Other names: the vendor's, and that of the same tensor in the operator's forward pass.
  std::vector<std::string> aliases = {};
  ShapePattern shape = {};
  /// The dtypes that it may have. In a described problem, and as an output, it has the primary
  /// dtype if that is listed, and otherwise the first. If empty, it has the primary dtype.
  std::vector<DType> dtypes = {};
  /// An earlier input whose dtype it has; for an output, any input or a dtype attribute.
  std::string dtype_like = {};
  /// The attribute that says whether this optional tensor is present: a flag or, for an input, a
  /// choice among "none" and the earlier inputs whose shape it may have.
  std::string condition = {};
  /// For an in-place output: the input that it updates, and whose dtype and shape it has.
  std::string updates = {};
  std::optional<ValueDomain> domain = {};
};

/// A named size. Only one with a constraint or a `derive` function has to be declared.
///
/// A dimension equals the integer (if variadic, the integer-list) attribute of the same name.
/// `make_operator` adds that attribute for each one that neither the primary tensor nor `derive`
/// determines. If the primary tensor has two variadic dimensions, the attribute `<name>_rank` is
/// the number of axes of the second.
struct Dimension {
  std::string name;
  /// These constrain the size: for a variadic dimension, the product of its extents.
  std::int64_t min = 0;
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  std::int64_t multiple_of = 1;
  /// Computes the size from the attributes and the dimensions that are not derived or are declared
  /// earlier, or from the inputs' data, which a described call lacks.
  std::function<std::int64_t(const BoundCall&)> derive = {};
  /// The name of a dimension whose elements form this many non-empty groups, as points form voxels.
  /// Derived cases then have several elements for each group.
  std::string partitions = {};

  // Set by `make_operator`.
  bool is_variadic = false;
  std::optional<std::size_t> attribute_index = {};       ///< Of the attribute that it equals.
  std::optional<std::size_t> rank_attribute_index = {};  ///< Of `<name>_rank`.
};

struct Signature {
  std::string name;
  std::string summary = {};
  std::vector<std::string> aliases = {};
  std::vector<TensorInfo> inputs = {};   ///< In the vendor's order.
  std::vector<TensorInfo> outputs = {};  ///< In the vendor's order.
  std::vector<AttributeInfo> attributes = {};
  /// Those that the primary tensor may have.
  std::vector<DType> dtypes = {DType::f32, DType::f16, DType::bf16};
  /// Those that the planner supports; the first is the default platform's.
  std::vector<SocFamily> families = {SocFamily::ascend910b, SocFamily::ascend310p,
                                     SocFamily::ascend950};
  /// For a backward operator, the operator whose outputs it consumes.
  std::string forward = {};
  std::vector<Dimension> dimensions = {};
  /// The input or output whose dtype and shape a `Problem` gives. By default the first input.
  std::string primary = {};
  /// Two number attributes that give the start and the end of the range in which the primary
  /// input's values affect the result, as a histogram's bounds do; or none.
  std::vector<std::string> range_attributes = {};

  /// Indices by name or alias. @throws TypeError for an unknown name.
  [[nodiscard]] std::size_t input_index(std::string_view input) const;
  [[nodiscard]] std::size_t output_index(std::string_view output) const;
  [[nodiscard]] std::size_t attribute_index(std::string_view attribute) const;
  [[nodiscard]] std::size_t dimension_index(std::string_view dimension) const;
};

}  // namespace npuref
