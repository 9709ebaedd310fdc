#include <npuref/run.hpp>

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "operator/entry.hpp"
#include "operator/footprint.hpp"
#include "operator/operator.hpp"
#include "operator/signature_rules.hpp"
#include "operator/validation.hpp"

namespace npuref {
namespace {

/// The addresses of a tensor's bytes. An absent or empty tensor overlaps nothing.
struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

AddressRange get_address_range(const auto& tensor) {
  if (!tensor.present() || tensor.elements() == 0) return {};
  const auto begin = reinterpret_cast<std::uintptr_t>(tensor.data());
  return {begin, begin + tensor.bytes()};
}

}  // namespace

Outputs& Outputs::set(std::size_t index, const MutableTensorView& tensor) {
  if (index >= tensors_.size()) {
    fail("{} has no output with index {}; use one below {}", op_->name, index, tensors_.size());
  }
  // Assigning a temporary would copy the shape twice.
  Tensor* const target = tensors_.begin() + index;
  if (target->owner()) *target = Tensor();
  static_cast<MutableTensorView&>(*target) = tensor;
  return *this;
}

void Outputs::bind(const Call& call, const OutputSpecs& specs, bool is_for_kernel) {
  if (op_.get() != &call.op()) {
    fail("the outputs were made for {}; make them for this operator", op_->name);
  }
  const SignatureRules& rules = op_->get_rules();
  const std::size_t input_count = rules.inputs.size();
  const std::span<Tensor> outputs(tensors_.begin(), tensors_.size());
  OperandArray<AddressRange> input_storage(input_count);
  OperandArray<AddressRange> output_storage(outputs.size());
  AddressRange* const input_ranges = input_storage.begin();
  AddressRange* const output_ranges = output_storage.begin();
  for (std::size_t index = 0; index < input_count; ++index)
    input_ranges[index] = get_address_range(call.input(index));
  bool is_complete = true;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& output = outputs[index];
    const std::optional<TensorSpec>& spec = specs[index];
    if (!output.present()) {
      is_complete &= !spec;
      continue;
    }
    const TensorInfo& info = op_->outputs[index];
    if (!spec) {
      fail("memory was given for output {}, which this call does not produce ({}); leave it out",
           info.name, info.summary);
    }
    if (output.dtype() != spec->dtype || !have_equal_extents(output.shape(), spec->shape)) {
      require_spec(info.name, output.spec(), *spec, "for these inputs");
    }
    if (!is_addressable_as_any_dtype(output.data())) require_addressable(info.name, output);
    const AddressRange range = output_ranges[index] = get_address_range(output);
    const auto overlaps = [range](AddressRange other) {
      return range.begin < other.end && other.begin < range.end;
    };
    const auto throw_overlap = [&](std::string_view role, const TensorInfo& other) {
      fail("output {} overlaps {} {} in memory, but must share none; give it memory of its own",
           info.name, role, other.name);
    };
    for (std::size_t other = 0; other < input_count; ++other) {
      if (!overlaps(input_ranges[other])) continue;
      if (is_for_kernel && rules.outputs[index].updated_input == other &&
          range.begin == input_ranges[other].begin)
        continue;
      throw_overlap("input", op_->inputs[other]);
    }
    for (std::size_t other = 0; other < index; ++other) {
      if (overlaps(output_ranges[other])) throw_overlap("output", op_->outputs[other]);
    }
  }
  if (is_complete && !rules.has_in_place_output) return;
  if (!allocator_) require_memory(missing_bytes(*this, specs), "holding the outputs");
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const std::optional<TensorSpec>& spec = specs[index];
    if (!spec) continue;
    Tensor& output = outputs[index];
    if (!output.present()) output = allocator_ ? allocator_(index, *spec) : Tensor(*spec);
    if (const auto input = rules.outputs[index].updated_input; input && is_for_kernel) {
      const TensorView& source = call.input(*input);
      require_spec(op_->outputs[index].name, output.spec(), source.spec(), "to update its input");
      if (source.data() != output.data()) std::copy_n(source.data(), source.bytes(), output.data());
    }
  }
}

OutputSpecs infer_outputs(const Call& call) {
  return enter(call, [](BoundCall& bound) { return std::move(bound.outputs); });
}

void run(const BoundCall& bound, Outputs& outputs) {
  bound.op().require_part(Part::cpu_kernel);
  outputs.bind_for_kernel(bound.call(), bound.outputs);
  bound.op().get_parts().cpu_kernel(bound, outputs);
}

void run(const Call& call, Outputs& outputs) {
  enter(call, Part::cpu_kernel, [&](const BoundCall& bound) { run(bound, outputs); });
}

Outputs run(const Call& call) {
  Outputs outputs(call.op());
  run(call, outputs);
  return outputs;
}

}  // namespace npuref
