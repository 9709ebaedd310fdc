// An input's first byte chooses one of the small parsers, and the rest is its text.
#include <npuref/generate.hpp>
#include <npuref/oracle/rules.hpp>
#include <npuref/tiling/plan.hpp>

#include "c/arguments.hpp"
#include "cli/problem_options.hpp"
#include "fuzz/target.hpp"
#include "io/platform_ini.hpp"
#include "testing/case_lists/formats.hpp"

namespace npuref::fuzz {
namespace {

template <auto parse>
void round_trip(std::string_view text) {
  const auto value = parse(text);
  require(must_succeed([&] { return parse(to_string(value)); }) == value,
          "a value is read as it is printed");
}

void platform_file(std::string_view text) {
  const Platform platform = io::parse_platform_ini(text);
  must_succeed([&] { validate(platform); });
}

/// An operator, an attribute and its value, one on each line.
void attribute(std::string_view text) {
  const OperatorInfo& op = find_operator(io::take_line(text));
  const AttributeInfo& info = op.attributes[op.attribute_index(io::take_line(text))];
  const std::string printed = to_string(coerce(info, std::string(text)));
  const std::string again = to_string(must_succeed([&] { return coerce(info, printed); }));
  require(again == printed, "an attribute is read as it is printed: " + printed);
}

/// An operator, then the C header's string of options.
void c_options(std::string_view text) {
  Call call(io::take_line(text));
  static_cast<void>(c::parse_options(std::string(text).c_str(), &call));
  must_succeed([&] { validate(call.platform()); });
}

/// An operator, then one of the command's options and its value on each line. Planning allocates
/// nothing, so any size will do.
void command_options(std::string_view text) {
  const OperatorInfo& op = find_operator(io::take_line(text));
  cli::Arguments arguments;
  while (!text.empty()) {
    const std::string_view line = io::take_line(text);
    const std::string name(line.substr(0, line.find(' ')));
    arguments.values[name].emplace_back(trimmed(line.substr(name.size())));
  }
  // With a dot or a slash, the value would name a file of this machine.
  for (std::string& soc : arguments.values["--soc"]) soc = find_platform(soc).name;
  static_cast<void>(cli::parse_generate_options(arguments, op));
  static_cast<void>(plan(describe(op.name, cli::parse_problem(arguments, op))));
}

struct Parser {
  void (*feed)(std::string_view text);
  std::vector<std::string> seeds;
};

std::vector<std::string> attribute_seeds() {
  std::vector<std::string> texts;
  for (const OperatorInfo* op : operators()) {
    for (const auto& [name, value] : usual_attributes(*op)) {
      texts.push_back(fmt::format("{}\n{}\n{}", op->name, name, to_string(value)));
    }
  }
  return texts;
}

std::vector<std::string> command_seeds() {
  std::vector<std::string> texts;
  for (const OperatorInfo* op : operators()) {
    for (const SocFamily family : op->families) {
      std::string text = fmt::format(
          "{0}\n--soc {1}\n--cores 8\n--ub-bytes 196352\n--dtype {2}\n--shape 4096,1024\n--seed 1\n"
          "--range {3}=-1,1\n--special {3}=nan,inf\n--outliers {3}\n",
          op->name, to_string(family), to_string(op->dtypes.front()), op->inputs.front().name);
      for (const auto& [name, value] : usual_attributes(*op)) {
        text += fmt::format("--attr {}={}\n", name, to_string(value));
      }
      texts.push_back(text);
    }
  }
  texts.emplace_back("deep_norm\n--shape 2x3\n--normal gx=0,2\n--dtype gamma=f32");
  return texts;
}

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all = {
      {&round_trip<parse_shape>, {"4x63", "(4, 63,)", "{}", "scalar"}},
      {&round_trip<parse_dtype>, {"torch.float16", "ge::DT_BF16", "int32_t"}},
      {&round_trip<parse_rule>, {"bound", "MERE_MARE", "l1"}},
      {&platform_file,
       {"# A comment\n[version]\nSoC_version=Ascend910B9\nShort_SoC_version=Ascend910B\n"
        "[SoCInfo]\nvector_core_cnt=12\ncore_type_list=CubeCore,VectorCore\n"
        "[AICoreSpec]\nub_size=65792\nubblock_size=32\n",
        "[version]\r\nShort_SoC_version=a\r\nNpuArch=3510\r\n[SoCInfo]\r\nai_core_cnt=6\r\n"
        "[AICoreSpec]\r\nub_size=4096"}},
      {&attribute, attribute_seeds()},
      {&c_options,
       {"histc\nbins=3, min=-1 max=1e3 seed=4 soc=950 cores=2 ub_bytes=4096",
        "deep_norm\nrule=close rtol=1e-3 atol=0 ratio=0.1 intermediates=f16"}},
      {&command_options, command_seeds()},
  };
  return all;
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (std::size_t number = 0; number < parsers().size(); ++number) {
    for (const std::string& text : parsers()[number].seeds) {
      inputs.push_back(static_cast<char>(number) + text);
    }
  }
  return inputs;
}

void feed(std::string_view input) {
  if (input.empty()) return;
  parsers()[static_cast<unsigned char>(input.front()) % parsers().size()].feed(input.substr(1));
}

}  // namespace

Target spelling_target() { return {"spelling", &seeds, &feed}; }

}  // namespace npuref::fuzz
