#include "cli/dtype_options.hpp"

#include <algorithm>

namespace npuref::cli {
namespace {

std::string resolve_tensor_name(const OperatorInfo& op, const std::string& name) {
  if (std::ranges::contains(op.outputs, name, &TensorInfo::name)) return name;
  try {
    return std::string(op.inputs[op.input_index(name)].name);
  } catch (const TypeError&) {
    try {
      return std::string(op.outputs[op.output_index(name)].name);
    } catch (const TypeError&) {
      const auto get_name = std::mem_fn(&TensorInfo::name);
      fail("--dtype names '{}', which is no tensor of {}; use one of {}, {}", name, op.name,
           listed(op.inputs, get_name), listed(op.outputs, get_name));
    }
  }
}

}  // namespace

DeclaredDTypes parse_dtypes(const Arguments& arguments,
                            const std::function<std::string(const std::string&)>& resolve_name) {
  DeclaredDTypes dtypes;
  Arguments named;
  for (const std::string& word : arguments.all("--dtype")) {
    if (word.contains('=')) {
      named.values["--dtype"].push_back(word);
    } else if (dtypes.primary) {
      fail("--dtype is given twice; give other tensors theirs as --dtype NAME=T");
    } else {
      dtypes.primary = parse_dtype(word);
    }
  }
  for (const auto& [name, dtype] : named.pairs("--dtype", resolve_name)) {
    dtypes.by_name.emplace(name, parse_dtype(dtype));
  }
  return dtypes;
}

DeclaredDTypes parse_dtypes(const Arguments& arguments, const OperatorInfo& op) {
  return parse_dtypes(arguments,
                      [&](const std::string& name) { return resolve_tensor_name(op, name); });
}

}  // namespace npuref::cli
