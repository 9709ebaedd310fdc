#include "cli/inputs.hpp"

#include <algorithm>
#include <memory>

#include <npuref/generate.hpp>
#include <npuref/run.hpp>

#include "cli/dtype_options.hpp"
#include "cli/problem_options.hpp"
#include "cli/tensor_files.hpp"
#include "core/memory.hpp"
#include "io/files/mapped_file.hpp"
#include "io/golden_directory/read.hpp"
#include "operator/footprint.hpp"

namespace npuref::cli {
namespace {

void reject_generation_options(const Arguments& arguments) {
  for (const Option& option : generation_options()) {
    if (arguments.has(option.name)) {
      fail("{} is for generated inputs, but these come from files; omit it", option.name);
    }
  }
}

Call generate_checked(const Call& described, const GenerateOptions& options) {
  for (const auto& [name, distribution] : options.distributions) {
    const TensorView& input = described.input(name);
    if (input.present() && std::ssize(distribution.specials) > input.elements()) {
      fail("--special gives {} values, but {} has only {} elements; give fewer",
           distribution.specials.size(), name, input.elements());
    }
  }
  return generate(described, options);
}

/// An output's dtype follows from the inputs. Only that of a file for `check` is the user's to say.
void require_stated_outputs(const Arguments& arguments, const DeclaredDTypes& dtypes,
                            const Call& call) {
  const OperatorInfo& op = call.op();
  for (std::size_t index = 0; index < op.outputs.size(); ++index) {
    const auto stated = dtypes.find(op.outputs[index].name);
    const auto is_this_output = [&](const auto& pair) {
      return op.output_index(pair.first) == index;
    };
    if (!stated || std::ranges::any_of(arguments.pairs("--got"), is_this_output)) continue;
    if (const auto spec = infer_outputs(call).at(index); !spec || spec->dtype != *stated) {
      fail("--dtype says that {} is {}, but {}; omit the option", op.outputs[index].name,
           to_string(*stated),
           spec ? fmt::format("these inputs make it {}", to_string(spec->dtype))
                : "this call does not produce it");
    }
  }
}

Inputs load_from_files(const Arguments& arguments, const OperatorInfo& op) {
  reject_generation_options(arguments);
  Call call(op);
  call.set_attributes(parse_attributes(arguments, op))
      .set_platform(platform_choice(arguments).applied_to(call.platform()));
  set_input_files(arguments, call);
  return {call, std::nullopt};
}

/// The stored problem, with the attributes that `op` shares and then the user's own.
Problem inherit_problem(const Arguments& arguments, const OperatorInfo& op, const Call& stored) {
  const Problem stored_problem = problem_of(stored);
  Problem problem{stored_problem.dtype,
                  stored_problem.shape,
                  {},
                  platform_choice(arguments).applied_to(stored.platform())};
  for (const auto& [name, value] : stored_problem.attributes) {
    if (std::ranges::count(op.attributes, name, &AttributeInfo::name) != 0) {
      problem.attributes[name] = value;
    }
  }
  for (const auto& [name, value] : parse_attributes(arguments, op)) {
    problem.attributes[name] = value;
  }
  return problem;
}

/// A stored input that keeps its directory alive. Inputs are only ever read.
Tensor share_input(const std::shared_ptr<io::GoldenDirectory>& directory, const TensorView& input) {
  if (!input.present()) return {};
  return {{const_cast<std::byte*>(input.data()), input.dtype(), input.shape()}, directory};
}

/// An optional input that only the forward operator has, such as a bias, is part of what it saved.
/// Only a new first input can make up for it.
void require_same_forward_inputs(const OperatorInfo& op, const Call& stored, const Call& given) {
  const auto is_shared = [&](const TensorInfo& info) {
    return std::ranges::count(op.inputs, info.name, &TensorInfo::name) != 0;
  };
  const auto& inputs = stored.op().inputs;
  if (is_shared(inputs.front()) && given.input(inputs.front().name).data() != nullptr) return;
  for (const TensorInfo& info : inputs) {
    if (info.optional && stored.input(info.name).present() && !is_shared(info)) {
      fail(
          "the forward pass had a {0}, which {1} does not take, so its gradients would be wrong; "
          "add the {0} to {2}, and give that sum with --in {2}=FILE",
          info.name, op.name, inputs.front().name);
    }
  }
}

/// Takes what it can from a golden directory: its inputs, and a forward pass's goldens.
Inputs load_from_directory(const Arguments& arguments, const OperatorInfo& op,
                           const std::string& path) {
  const auto directory =
      std::make_shared<io::GoldenDirectory>(io::GoldenDirectory::open(path, &io::map_file));
  const Call& stored = directory->call;
  if (stored.op().name != op.name && stored.op().name != op.forward) {
    fail(
        "'{}' holds a golden of {}, which is neither {} nor its forward pass; give another "
        "directory",
        path, stored.op().name, op.name);
  }
  const Problem problem = inherit_problem(arguments, op, stored);
  const Call described = describe(op, problem);
  Call given = described;
  set_input_files(arguments, given);

  require_same_forward_inputs(op, stored, given);

  Inputs inputs{given, std::nullopt};
  for (std::size_t index = 0; index < op.attributes.size(); ++index) {
    if (op.attributes[index].describes_problem) inputs.call.set_attribute(index, {});
  }
  inputs.call.set_attributes(parse_attributes(arguments, op));
  const GenerateOptions options = parse_generate_options(arguments, op);
  auto unused_overrides = options.distributions;
  std::optional<Call> generated;
  for (std::size_t index = 0; index < op.inputs.size(); ++index) {
    if (given.input(index).data() != nullptr) continue;
    const std::string_view name = op.inputs[index].name;
    const auto& stored_inputs = stored.op().inputs;
    if (std::ranges::count(stored_inputs, name, &TensorInfo::name) != 0) {
      inputs.call.set_input(index, share_input(directory, stored.input(name)));
    } else if (const Tensor saved = io::read_golden(path, directory->entries, name, &io::map_file);
               saved.present()) {
      inputs.call.set_input(index, saved);
    } else if (described.input(index).present()) {
      if (!arguments.has("--seed")) {
        fail("'{}' has no {}; give it with --in {}=FILE, or generate it with --seed N", path, name,
             name);
      }
      unused_overrides.erase(std::string(name));
      if (!generated) generated = generate_checked(described, options);
      inputs.call.set_input(index, Tensor::copy_of(generated->input(index)));
      inputs.seed = options.seed;
    }
  }
  if (!unused_overrides.empty()) {
    fail("{} comes from a file, so its distribution cannot be set; omit that option",
         unused_overrides.begin()->first);
  }
  return inputs;
}

}  // namespace

Options input_options() {
  return joined(
      {{{"--in", "NAME=FILE", "An input, as .npy or raw .bin; without any, all are generated",
         Option::Count::repeated},
        {"--from", "DIR",
         "Take the other inputs from a golden directory, such as the forward pass's"}},
       problem_options(),
       generation_options()});
}

void require_stated_problem(const Arguments& arguments, const Call& call) {
  const DeclaredDTypes dtypes = parse_dtypes(arguments, call.op());
  bool is_primary_used = false;
  for (const TensorInfo& info : call.op().inputs) {
    const TensorView& input = call.input(info.name);
    const auto stated = dtypes.find(info.name);
    if (stated && !input.present()) {
      fail("--dtype names {}, which this problem does not have; omit the option", info.name);
    }
    if (stated && input.dtype() != *stated) {
      fail("--dtype says that {} is {}, but its file holds {}; omit the option, or convert it",
           info.name, to_string(*stated), to_string(input.dtype()));
    }
    is_primary_used = is_primary_used || (input.present() && input.dtype() == dtypes.primary);
  }
  require_stated_outputs(arguments, dtypes, call);
  const auto shape = arguments.text("--shape");
  if (!shape && !dtypes.primary) return;
  const Problem problem = problem_of(call);
  // With a dtype of its own for the first input, `--dtype T` is that of the others.
  const bool is_mixed = is_primary_used && dtypes.find(call.op().inputs.front().name);
  const TensorSpec stated{is_mixed ? problem.dtype : dtypes.primary.value_or(problem.dtype),
                          shape ? parse_shape(*shape) : problem.shape};
  if (const TensorSpec actual{problem.dtype, problem.shape}; stated != actual) {
    fail("--dtype and --shape say {}, but the inputs are {}; omit the options, or correct them",
         to_string(stated), to_string(actual));
  }
}

Call describe_problem(const Arguments& arguments, const OperatorInfo& op) {
  Call described = describe(op, parse_problem(arguments, op));
  if (!parse_dtypes(arguments, op).by_name.empty()) require_stated_problem(arguments, described);
  return described;
}

Inputs load_inputs(const Arguments& arguments, Console& console, bool outputs_in_memory) {
  const OperatorInfo& op = find_operator(arguments.get("OP"));
  const auto directory = arguments.text("--from");
  if (directory || arguments.has("--in")) {
    Inputs inputs =
        directory ? load_from_directory(arguments, op, *directory) : load_from_files(arguments, op);
    require_stated_problem(arguments, inputs.call);
    if (arguments.has("--seed") && !inputs.seed) {
      console.message("--seed has no effect, since every input comes from a file");
    }
    return inputs;
  }
  if (!arguments.has("--shape")) {
    fail("{} has no inputs; give --in NAME=FILE for each, or --dtype T --shape S to generate them",
         op.name);
  }
  const GenerateOptions options = parse_generate_options(arguments, op);
  const Call described = describe_problem(arguments, op);
  if (outputs_in_memory) require_memory(tensor_bytes(described), "holding the inputs and outputs");
  return {generate_checked(described, options), options.seed};
}

}  // namespace npuref::cli
