#include <algorithm>
#include <filesystem>

#include <npuref/oracle/check.hpp>

#include "cli/dtype_options.hpp"
#include "cli/inputs.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"
#include "cli/tensor_files.hpp"
#include "cli/verdicts.hpp"
#include "core/attribute_equality.hpp"
#include "io/files/npy.hpp"
#include "io/golden_directory/read.hpp"
#include "oracle/rules/selection.hpp"

namespace npuref::cli {
namespace {

bool is_operator(const std::string& name) {
  try {
    static_cast<void>(find_operator(name));
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Options may repeat what the directory says, so that a script can pass one set to every command.
Call load_stored_call(const Arguments& arguments, const std::string& path) {
  const auto reject = [&](std::string_view option) {
    fail("{} cannot change the golden directory '{}'; omit it", option, path);
  };
  for (const Option& option :
       joined({generation_options(), {{"--in", "", ""}, {"--from", "", ""}}})) {
    if (arguments.has(option.name)) reject(option.name);
  }
  Call call = io::GoldenDirectory::open(path, &io::map_file).call;
  require_stated_problem(arguments, call);
  for (const auto& [name, value] : parse_attributes(arguments, call.op())) {
    const std::size_t index = call.op().attribute_index(name);
    Call described = describe(call.op(), problem_of(call));
    const AttributeValue stored = described.attribute(index);
    if (!are_equal(described.set_attribute(index, value).attribute(index), stored)) {
      reject(fmt::format("--attr {}={}", name, to_string(value)));
    }
  }
  return call.set_platform(platform_choice(arguments).applied_to(call.platform()));
}

/// The first argument is an operator if inputs follow, and otherwise a golden directory.
Call load_call(const Arguments& arguments, Console& console) {
  const std::string first = arguments.get("OP");
  std::error_code ignored;
  const bool is_directory =
      std::filesystem::is_directory(first, ignored) || first.find('/') != std::string::npos;
  const bool has_inputs =
      arguments.has("--in") || arguments.has("--from") || arguments.has("--shape");
  if (is_directory && !(has_inputs && is_operator(first))) {
    return load_stored_call(arguments, first);
  }
  if (!has_inputs && !is_operator(first)) {
    fail("'{}' is neither a directory nor an operator; give a directory that golden wrote", first);
  }
  return load_inputs(arguments, console).call;
}

/// Whether the kernel computes the first extent, so that another size is a mismatch and no error.
bool has_computed_extent(const OperatorInfo& op, const TensorInfo& output) {
  const std::vector<ShapeTerm>& terms = output.shape.terms;
  return !terms.empty() && terms.front().kind == ShapeTerm::Kind::dimension &&
         op.dimensions[terms.front().dimension_index].derive;
}

/// The tensors that a `NAME=FILE` option names, kept alive by `owners`.
NamedTensors read_outputs(const Arguments& arguments, std::string_view option, const Call& call,
                          std::vector<Tensor>& owners) {
  const OperatorInfo& op = call.op();
  const DeclaredDTypes dtypes = parse_dtypes(arguments, op);
  const auto resolve_name = [&](const std::string& name) {
    return std::string(op.outputs[op.output_index(name)].name);
  };
  NamedTensors tensors;
  for (const auto& [name, path] : arguments.pairs(option, resolve_name)) {
    const auto infer_spec = [&] {
      const auto spec = infer_outputs(call).at(op.output_index(name));
      if (!spec) fail("this call does not produce {}; omit it", name);
      return *spec;
    };
    const TensorFile file(path);
    const auto declared = dtypes.find(name);
    std::optional<TensorSpec> spec;
    if (file.is_raw()) {
      spec = infer_spec();
      spec->dtype = declared.value_or(spec->dtype);
      if (has_computed_extent(op, op.outputs[op.output_index(name)]) &&
          file.bytes() != spec->bytes()) {
        spec = file.get_flat_tensor(spec->dtype).spec();
      }
    }
    Tensor tensor = file.get_tensor(spec, dtypes.find_or_primary(name));
    file.require_dtype(tensor, name, declared);
    // Untyped bytes are of the expected type.
    if (!declared && tensor.dtype() == DType::f8e4m3) {
      tensor = io::as_declared(tensor, infer_spec().dtype);
    }
    tensors[name] = owners.emplace_back(std::move(tensor));
  }
  return tensors;
}

void require_options_used(const CheckOptions& options, const NamedTensors& outputs) {
  for (const auto& [name, tensor] : options.baseline) {
    if (!outputs.contains(name)) {
      fail("--baseline gives {0}, which is not checked; add --got {0}=FILE, or omit it", name);
    }
  }
  if (options.intermediates != DType::f32 &&
      !std::ranges::contains(
          rules::applied(rules::resolved(options.rules, !options.baseline.empty())), Rule::bound)) {
    fail("--intermediates only widens the rule bound; add --rule bound, or omit it");
  }
}

Status run_check(const Arguments& arguments, Console& console) {
  if (!arguments.has("--got")) fail("no output was given; name each with --got NAME=FILE");
  const auto report_path = get_report_path(arguments);
  const Call call = load_call(arguments, console);
  std::vector<Tensor> owners;
  const NamedTensors outputs = read_outputs(arguments, "--got", call, owners);
  const CheckOptions options{.rules = rules_of(arguments),
                             .baseline = read_outputs(arguments, "--baseline", call, owners),
                             .intermediates = intermediates_of(arguments),
                             .tiling = load_tiling(arguments, call),
                             .progress = console.progress("check")};
  require_options_used(options, outputs);
  return print_verdict(check(call, outputs, options), report_path, console);
}

}  // namespace

Command check_command() {
  using enum Option::Count;
  return {
      "check", "Check a kernel's outputs, and say where and why they are wrong",
      "npuref check case --got y=y.bin\n"
      "  npuref check matrix_diag --in x=x.npy --got y=y.npy --rule all",
      joined({{{"OP", "OP", "A golden directory, or an operator followed by its inputs", required},
               {"--got", "NAME=FILE", "An output of the kernel, as .npy or raw .bin", repeated}},
              rule_options(),
              {{"--baseline", "NAME=FILE", "For l0 to l2, in place of what run gives", repeated},
               kIntermediatesOption,
               kReportOption},
              tiling_options(),
              input_options()}),
      &run_check};
}

}  // namespace npuref::cli
