#include <npuref/call.hpp>

#include "core/fail.hpp"
#include "operator/entry.hpp"

namespace npuref {

Call& Call::set_input(std::size_t index, const TensorView& tensor) {
  if (index >= inputs_.size())
    fail("{} has no input with index {}; use one below {}", op_->name, index, inputs_.size());
  inputs_[index] = tensor;
  return *this;
}

Call& Call::set_input(std::size_t index, const Tensor& tensor) {
  set_input(index, TensorView(tensor));
  owners_.resize(inputs_.size());
  owners_[index] = tensor.owner();
  return *this;
}

Call& Call::set_attribute(std::size_t index, const AttributeValue& value) {
  const AttributeInfo& attribute = op_->attributes.at(index);
  // The typed functions pass scalars of the attribute's own kind, which need no conversion.
  const auto assign_if = [&]<class T>(const T* scalar, AttributeKind kind) {
    if (scalar == nullptr || attribute.kind != kind) return false;
    attributes_[index] = *scalar;
    return true;
  };
  if (assign_if(std::get_if<double>(&value), AttributeKind::real) ||
      assign_if(std::get_if<std::int64_t>(&value), AttributeKind::integer) ||
      assign_if(std::get_if<bool>(&value), AttributeKind::flag) ||
      (value.index() == 0 && !has_attribute(index))) {
    return *this;
  }
  try {
    attributes_[index] = coerce(attribute, value);
  } catch (const Error&) {
    rethrow_named(*op_);
  }
  return *this;
}

Call& Call::set_attributes(const Attributes& attributes) {
  for (const auto& [name, value] : attributes) set_attribute(name, value);
  return *this;
}

Call& Call::set_platform(const std::optional<Platform>& platform) {
  if (platform) validate(*platform);
  platform_ = platform;
  return *this;
}

const Platform& Call::platform() const {
  return platform_ ? *platform_ : default_platform(op_->families.front());
}

float Call::get_real(std::size_t index) const {
  const DefaultFloatEnvironment environment;
  // Volatile keeps the rounding inside the environment's scope.
  const volatile double wide = get_value<double>(index);
  const volatile auto narrow = static_cast<float>(wide);
  return narrow;
}

void Call::throw_attribute_type_error(std::size_t index) const {
  const std::string& name = op_->attributes[index].name;
  if (attribute(index).index() == 0)
    fail<TypeError>("attribute {} is required; give it a value", name);
  fail<TypeError>("attribute {} is {}, but was read as another kind; use the accessor for its kind",
                  name, to_string(attribute(index)));
}

}  // namespace npuref
