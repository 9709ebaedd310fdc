#include <algorithm>

#include <npuref/io/reports.hpp>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"

namespace npuref {
namespace {

std::string format_launch(const Tiling& tiling) {
  if (tiling.tiling_key == Tiling::kNotGiven) return "";
  return fmt::format("tiling key {}, block dim {}, workspace {} bytes\n", tiling.tiling_key,
                     tiling.block_dim, tiling.workspace_bytes);
}

std::string format_tiling_data(const Tiling& tiling) {
  std::size_t name_width = 0;
  std::size_t value_width = 0;
  for (const FieldInfo& field : tiling.layout()) {
    name_width = std::max(name_width, field.name.size());
    value_width = std::max(value_width, tiling.text(field.name).size());
  }
  std::string text = fmt::format("\nrecord ({} bytes):\n", tiling.bytes().size());
  for (const FieldInfo& field : tiling.layout()) {
    text += fmt::format("  {:<{}}  {:>{}}  {}\n", field.name, name_width, tiling.text(field.name),
                        value_width, field.meaning);
  }
  return text;
}

std::string format_cores(std::int64_t first, std::int64_t count) {
  return count == 1 ? fmt::format("core {}", first)
                    : fmt::format("cores {}-{}", first, first + count - 1);
}

std::string format_core_partition(const Plan& plan) {
  if (plan.split.empty()) return "";
  std::string text = "\nsplit:\n";
  std::int64_t core = 0;
  for (const CoreGroup& group : plan.split) {
    text += fmt::format("  {}: {} {} in {} tile{}{}\n", format_cores(core, group.cores),
                        group.units, plan.unit, group.tiles, group.tiles == 1 ? "" : "s",
                        group.cores == 1 ? "" : ", each");
    core += group.cores;
  }
  if (core < plan.tiling.block_dim) {
    text += fmt::format("  {}: launched, with no {}\n",
                        format_cores(core, plan.tiling.block_dim - core), plan.unit);
  }
  return text;
}

std::string format_buffers(const Plan& plan, const Platform& platform) {
  std::string text = fmt::format(
      "\nUnified Buffer: {} of {} bytes at its peak ({:.0f} %)\n", plan.ub_peak_bytes,
      platform.ub_bytes,
      100.0 * static_cast<double>(plan.ub_peak_bytes) / static_cast<double>(platform.ub_bytes));
  for (const UbBuffer& buffer : plan.buffers) {
    text += fmt::format("  {:<16} {} x {} bytes\n", buffer.name, buffer.count,
                        align_to_block(buffer.bytes));
  }
  return text;
}

std::string format_tensors(std::string_view title, const std::vector<TensorInfo>& tensors) {
  std::string text = fmt::format("  {}:\n", title);
  for (const TensorInfo& tensor : tensors) {
    text += fmt::format("    {:<18} {}{}\n", tensor.name, tensor.optional ? "optional; " : "",
                        tensor.summary);
  }
  return text;
}

std::string format_attribute(const AttributeInfo& attribute) {
  std::string setting(attribute.name);
  if (!std::holds_alternative<std::monostate>(attribute.default_value)) {
    setting += "=" + to_string(attribute.default_value);
  }
  std::string text = fmt::format("    {:<18} {}", setting, attribute.summary);
  if (!attribute.choices.empty()) text += " (" + listed(attribute.choices, std::identity{}) + ")";
  return text + (attribute.describes_problem ? "; read off the inputs if there are any\n" : "\n");
}

}  // namespace

std::string to_text(const Call& call, const Plan& plan) {
  const Platform& platform = call.platform();
  const Problem problem = problem_of(call);
  std::string text = fmt::format("{} {} on {} ({} cores)\nstrategy: {}\n", call.op().name,
                                 to_string(TensorSpec{problem.dtype, problem.shape}), platform.name,
                                 platform.cores, plan.strategy);
  if (!plan.is_vendor_tiling)
    text += "this tiling is npuref's own; no vendor record is specified\n";
  text += format_launch(plan.tiling);
  for (const auto& [name, value] : plan.figures) text += fmt::format("{}: {}\n", name, value);
  text += format_tiling_data(plan.tiling) + format_core_partition(plan) +
          format_buffers(plan, platform);
  if (plan.hazard) text += fmt::format("\nHAZARD: {}\n", *plan.hazard);
  return text;
}

std::string to_text(const OperatorInfo& op) {
  std::string text = fmt::format("{}: {}{}\n  dtypes: {}\n", op.name, op.summary,
                                 op.planner_only ? " (plan only)" : "",
                                 listed(op.dtypes, [](DType dtype) { return to_string(dtype); }));
  if (op.has_part(Part::planner)) {
    text += fmt::format("  plans for: {}\n",
                        listed(op.families, [](SocFamily family) { return to_string(family); }));
  }
  text += format_tensors("inputs", op.inputs) + format_tensors("outputs", op.outputs);
  if (!op.attributes.empty()) text += "  attributes:\n";
  for (const AttributeInfo& attribute : op.attributes) text += format_attribute(attribute);
  return text;
}

}  // namespace npuref
