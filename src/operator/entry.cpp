#include "operator/entry.hpp"

#include "operator/validation.hpp"

namespace npuref {

void require_input_data(const Call& call) {
  for (std::size_t index = 0, count = call.op().inputs.size(); index < count; ++index) {
    const TensorView& input = call.input(index);
    if (input.data() == nullptr && input.present())
      require_addressable(call.op().inputs[index].name, input);
  }
}

void rethrow_named(const Signature& op) {
  const auto named = [&](const Error& error) {
    const std::string prefix = op.name + ": ";
    const std::string message = error.what();
    return message.starts_with(prefix) ? message : prefix + message;
  };
  try {
    throw;
  } catch (const TypeError& error) {
    throw TypeError(named(error));
  } catch (const NoPlanError& error) {
    throw NoPlanError(named(error));
  } catch (const Error& error) {
    throw Error(named(error));
  }
}

}  // namespace npuref
