#include "cli/problem_options.hpp"

#include <algorithm>

#include <npuref/tiling/plan.hpp>
#include <npuref/tiling/read.hpp>

#include "cli/dtype_options.hpp"

namespace npuref::cli {
namespace {

using enum Option::Count;

std::vector<double> parse_number_list(std::string_view option, std::string_view text) {
  std::vector<double> numbers;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    numbers.push_back(parse_option_number<double>(option, text.substr(start, end - start)));
    start = end + 1;
  }
  return numbers;
}

std::pair<double, double> parse_number_pair(std::string_view option, std::string_view text) {
  const std::vector<double> numbers = parse_number_list(option, text);
  if (numbers.size() != 2) fail("{} has '{}'; give two numbers, such as -1,1", option, text);
  return {numbers[0], numbers[1]};
}

}  // namespace

Options platform_options() {
  return {{"--soc", "NAME|FILE", "A built-in SoC (see npuref list), or a platform .ini file"},
          {"--cores", "N", "Vector cores, in place of the SoC's"},
          {"--ub-bytes", "N", "Unified Buffer of one core, in place of the SoC's"}};
}

io::PlatformChoice platform_choice(const Arguments& arguments) {
  return {.soc = arguments.text("--soc"),
          .cores = arguments.number<std::int64_t>("--cores"),
          .ub_bytes = arguments.number<std::int64_t>("--ub-bytes")};
}

Options problem_options() {
  return joined({{{"--dtype", "T|NAME=T",
                   "The primary tensor's type (f32 by default), or another's", repeated},
                  {"--shape", "4,128,1024", "The primary tensor's shape; [] for rank 0"},
                  kAttributeOption},
                 platform_options()});
}

Attributes attributes_of(const Arguments& arguments) {
  Attributes attributes;
  for (const auto& [name, value] : arguments.pairs("--attr")) attributes[name] = value;
  return attributes;
}

Attributes parse_attributes(const Arguments& arguments, const OperatorInfo& op) {
  const auto resolve_name = [&](const std::string& name) {
    return std::string(op.attributes[op.attribute_index(name)].name);
  };
  Attributes attributes;
  for (const auto& [name, value] : arguments.pairs("--attr", resolve_name))
    attributes[name] = value;
  return attributes;
}

Problem parse_problem(const Arguments& arguments, const OperatorInfo& op) {
  const auto shape = arguments.text("--shape");
  if (!shape) {
    fail("--shape is missing; give it with --dtype, as in --dtype f16 --shape 4,128,1024");
  }
  const DeclaredDTypes dtypes = parse_dtypes(arguments, op);
  Problem problem{dtypes.primary.value_or(DType::f32), parse_shape(*shape),
                  parse_attributes(arguments, op),
                  platform_choice(arguments).applied_to(default_platform(op.families.front()))};
  for (const TensorInfo& input : op.inputs) {
    if (const auto dtype = dtypes.find(input.name))
      problem.input_dtypes.emplace(input.name, *dtype);
  }
  return problem;
}

Options generation_options() {
  return {
      {"--seed", "N", "For generated inputs; 0 by default"},
      {"--range", "NAME=LO,HI", "Draw an input uniformly from this range", repeated},
      {"--normal", "NAME=MEAN,SD", "Draw an input from a normal distribution", repeated},
      {"--outliers", "NAME", "Multiply one in a thousand of an input's elements by 1000", repeated},
      {"--special", "NAME=V,...", "Values that an input must hold, such as nan,inf,-inf",
       repeated}};
}

GenerateOptions parse_generate_options(const Arguments& arguments, const OperatorInfo& op) {
  GenerateOptions options{.seed = arguments.number<std::uint64_t>("--seed").value_or(0)};
  const auto resolve_name = [&](const std::string& name) {
    return std::string(op.inputs[op.input_index(name)].name);
  };
  for (const auto& [name, text] : arguments.pairs("--range", resolve_name)) {
    Distribution& uniform = options.distributions[name];
    std::tie(uniform.low, uniform.high) = parse_number_pair("--range", text);
  }
  for (const auto& [name, text] : arguments.pairs("--normal", resolve_name)) {
    const auto [mean, deviation] = parse_number_pair("--normal", text);
    const Distribution normal{
        .kind = Distribution::Kind::normal, .mean = mean, .deviation = deviation};
    if (!options.distributions.emplace(name, normal).second) {
      fail("{} has both --range and --normal; give one of them", name);
    }
  }
  for (const std::string& name : arguments.all("--outliers")) {
    options.distributions[resolve_name(name)].outliers = true;
  }
  for (const auto& [name, text] : arguments.pairs("--special", resolve_name)) {
    options.distributions[name].specials = parse_number_list("--special", text);
  }
  return options;
}

Options tiling_options() {
  return {{"--tiling", "FILE",
           "Your own tiling data: plan --json's output, its raw bytes, or its words"},
          {"--tiling-key", "N", "The key that goes with the tiling data"},
          {"--block-dim", "N", "The block dim that goes with the tiling data"}};
}

std::optional<Tiling> load_tiling(const Arguments& arguments, const Call& call) {
  const auto key = arguments.number<std::uint32_t>("--tiling-key");
  const auto block_dim = arguments.number<std::uint32_t>("--block-dim");
  TilingOverrides overrides;
  if (key) overrides.tiling_key = *key;
  if (block_dim) overrides.block_dim = *block_dim;
  if (const auto path = arguments.text("--tiling")) return read_tiling(call, *path, overrides);
  if (!key && !block_dim) return std::nullopt;
  Tiling planned = plan(call).tiling;
  if (key) planned.tiling_key = *key;
  if (block_dim) planned.block_dim = *block_dim;
  return planned;
}

}  // namespace npuref::cli
