#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/attributes.hpp>
#include <npuref/limits.hpp>
#include <npuref/operand_array.hpp>
#include <npuref/operator_info.hpp>
#include <npuref/platform.hpp>
#include <npuref/tensor.hpp>

namespace npuref {

/// An operator with its inputs, attributes and platform: what `run`, `plan`, `simulate`, `golden`
/// and `check` take. Each operator's typed argument struct converts to one.
///
/// Tensors and attributes are addressed by name, or by their index in the `Signature`. A call keeps
/// its operator alive.
class Call {
 public:
  explicit Call(const Operator& op)
      : op_(op.share()), inputs_(op.inputs.size()), attributes_(op.attributes.size()) {}
  explicit Call(std::string_view op) : Call(find_operator(op)) {}

  /// The caller keeps the memory of a view alive; the call shares that of a `Tensor`.
  Call& set_input(std::size_t index, const TensorView& tensor);
  Call& set_input(std::size_t index, const Tensor& tensor);
  template <class T = TensorView>
  Call& set_input(std::string_view name, const T& tensor) {
    return set_input(op_->input_index(name), tensor);
  }

  /// The value may be text, as on the command line. @throws Error if it does not fit.
  Call& set_attribute(std::size_t index, const AttributeValue& value);
  Call& set_attribute(std::string_view name, const AttributeValue& value) {
    return set_attribute(op_->attribute_index(name), value);
  }
  Call& set_attributes(const Attributes& attributes);

  /// Without a platform, the operator's default is used. @throws Error if it is not valid.
  Call& set_platform(const std::optional<Platform>& platform);

  [[nodiscard]] const Operator& op() const { return *op_; }
  [[nodiscard]] const TensorView& input(std::size_t index) const { return inputs_[index]; }
  [[nodiscard]] const TensorView& input(std::string_view name) const {
    return input(op_->input_index(name));
  }
  [[nodiscard]] const Platform& platform() const;

  [[nodiscard]] bool has_attribute(std::size_t index) const {
    return attributes_[index].index() != 0;
  }
  /// The value that was set, or else the default.
  [[nodiscard]] const AttributeValue& attribute(std::size_t index) const {
    return has_attribute(index) ? attributes_[index] : op_->attributes.at(index).default_value;
  }
  [[nodiscard]] const AttributeValue& attribute(std::string_view name) const {
    return attribute(op_->attribute_index(name));
  }

  /// As `attribute`, by index or name. @throws TypeError unless it has a value of that kind.
  [[nodiscard]] bool flag(const auto& key) const { return get_value<bool>(to_index(key)); }
  [[nodiscard]] std::int64_t integer(const auto& key) const {
    return get_value<std::int64_t>(to_index(key));
  }
  [[nodiscard]] float real(const auto& key) const { return get_real(to_index(key)); }
  [[nodiscard]] const std::string& text(const auto& key) const {
    return get_value<std::string>(to_index(key));
  }
  [[nodiscard]] const std::vector<std::int64_t>& integers(const auto& key) const {
    return get_value<std::vector<std::int64_t>>(to_index(key));
  }

 private:
  [[nodiscard]] static std::size_t to_index(std::size_t index) { return index; }
  [[nodiscard]] std::size_t to_index(std::string_view name) const {
    return op_->attribute_index(name);
  }
  template <class T>
  [[nodiscard]] const T& get_value(std::size_t index) const {
    const T* value = std::get_if<T>(&attribute(index));
    if (value == nullptr) throw_attribute_type_error(index);
    return *value;
  }
  [[nodiscard]] float get_real(std::size_t index) const;
  [[noreturn]] void throw_attribute_type_error(std::size_t index) const;

  std::shared_ptr<const Operator> op_;
  OperandArray<TensorView> inputs_;
  OperandArray<AttributeValue> attributes_;
  std::optional<Platform> platform_;
  std::vector<std::shared_ptr<void>> owners_;
};

/// A call described without tensors, by the type and shape of its primary tensor. Describing
/// attributes give the dimensions that this shape lacks.
struct Problem {
  DType dtype = DType::f32;
  Shape shape;
  Attributes attributes = {};
  std::optional<Platform> platform = {};
  /// Inputs whose type differs from what `dtype` implies.
  std::map<std::string, DType, std::less<>> input_dtypes = {};
};

/// A call whose inputs have types and shapes but no data: enough for `plan` and `generate`.
/// It allocates no tensor. @throws Error if the attributes do not describe a problem.
[[nodiscard]] Call describe(const Operator& op, const Problem& problem);
[[nodiscard]] inline Call describe(std::string_view op, const Problem& problem) {
  return describe(find_operator(op), problem);
}

/// The inverse of `describe`: every attribute that has a value, the describing ones read off the
/// inputs. @throws Error if the inputs do not fit each other.
[[nodiscard]] Problem problem_of(const Call& call);

}  // namespace npuref
