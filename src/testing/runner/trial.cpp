#include <algorithm>
#include <utility>

#include <npuref/cases/test.hpp>

#include "core/fail.hpp"
#include "testing/runner/attempt.hpp"

namespace npuref {
namespace {

/// `names` may include other operators' outputs, since a list can mix operators.
OutputSpecs select_outputs(const OperatorInfo& op, OutputSpecs specs,
                           std::span<const std::string> names) {
  for (std::size_t index = 0; index < op.outputs.size() && !names.empty(); ++index) {
    const TensorInfo& output = op.outputs[index];
    const auto is_its_name = [&](const std::string& name) {
      return output.name == name || std::ranges::contains(output.aliases, name);
    };
    if (std::ranges::none_of(names, is_its_name)) specs[index].reset();
  }
  return specs;
}

}  // namespace

bool testing::has_any_output(const Call& call, std::span<const std::string> names) {
  return std::ranges::any_of(select_outputs(call.op(), infer_outputs(call), names),
                             [](const auto& spec) { return spec.has_value(); });
}

Trial::Trial(Case entry, std::span<const std::string> output_names)
    : entry_(std::move(entry)),
      call_(generate(describe(entry_.get_operator(), entry_.problem), entry_.inputs)),
      plan_(testing::find_usable_plan(call_)),
      specs_(infer_outputs(call_)),
      requested_specs_(select_outputs(call_.op(), specs_, output_names)) {
  if (!output_names.empty() && !testing::has_any_output(call_, output_names)) {
    fail("{} has none of the outputs to check", call_.op().name);
  }
}

const Tensor& Trial::output(std::string_view name) {
  const std::size_t index = call_.op().output_index(name);
  const TensorInfo& info = call_.op().outputs[index];
  const std::optional<TensorSpec>& spec = specs_[index];
  if (!spec) fail("this case does not produce {} ({}); leave it out", info.name, info.summary);
  Tensor& tensor = actual_[std::string(info.name)];
  if (!tensor.present()) {
    tensor = Tensor(*spec);
    if (info.updates.empty()) {
      std::fill_n(tensor.data(), tensor.bytes(), std::byte{0xff});
    } else {
      std::copy_n(call_.input(info.updates).data(), tensor.bytes(), tensor.data());
    }
  }
  return tensor;
}

Outputs Trial::outputs() {
  const OperatorInfo& op = call_.op();
  Outputs all(op);
  for (std::size_t index = 0; index < op.outputs.size(); ++index) {
    if (specs_[index]) all.set(index, output(op.outputs[index].name));
  }
  return all;
}

void Trial::set_output(std::string_view name, Tensor tensor) {
  const OperatorInfo& op = call_.op();
  actual_[std::string(op.outputs[op.output_index(name)].name)] = std::move(tensor);
}

}  // namespace npuref
