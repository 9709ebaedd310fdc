#include <algorithm>
#include <array>

#include <npuref/cases/coverage.hpp>
#include <npuref/cases/derive.hpp>
#include <npuref/cases/list.hpp>

#include "cli/problem_options.hpp"

namespace npuref::cli {
namespace {

InputMix parse_mix(const std::string& name) {
  // In the order of `InputMix`.
  constexpr std::array<std::string_view, 3> kNames = {"single_benchmark", "l0", "l1_l2"};
  const auto* found = std::ranges::find(kNames, lowercase(name));
  if (found == kNames.end()) {
    fail("--mix is '{}'; use one of {}", name, listed(kNames, std::identity{}));
  }
  return static_cast<InputMix>(found - kNames.begin());
}

DeriveOptions parse_derive_options(const Arguments& arguments, const OperatorInfo& op) {
  DeriveOptions options{.attributes = attributes_of(arguments),
                        .max_elements = arguments.number<std::int64_t>("--max-elements"),
                        .random_cases = arguments.number<std::int64_t>("--random").value_or(0),
                        .seed = arguments.number<std::uint64_t>("--seed").value_or(0)};
  if (const io::PlatformChoice choice = platform_choice(arguments); !choice.empty()) {
    options.platform = choice.applied_to(default_platform(op.families.front()));
  }
  for (const std::string& dtype : arguments.all("--dtype")) {
    options.dtypes.push_back(parse_dtype(dtype));
  }
  if (const auto mix = arguments.text("--mix")) options.mix = parse_mix(*mix);
  if (arguments.has("--mix") && !arguments.has("--random")) {
    fail("--mix chooses the values of random cases; add --random N, or omit it");
  }
  return options;
}

void report_missed_keys(const std::vector<Case>& cases, Console& console) {
  for (const Coverage& covered : coverage(cases)) {
    if (covered.missed_keys.empty()) continue;
    console.message(fmt::format(
        "these options leave out the tiling keys {}",
        listed(covered.missed_keys, [](std::int64_t key) { return std::to_string(key); })));
  }
}

Status run_cases_command(const Arguments& arguments, Console& console) {
  const OperatorInfo& op = find_operator(arguments.get("OP"));
  const DeriveOptions options = parse_derive_options(arguments, op);
  const bool lists_hazards = arguments.has("--hazards");
  if (lists_hazards && options.random_cases != 0) {
    fail("--hazards lists shapes that cannot work, and --random adds ones that do; give one");
  }
  const std::vector<Case> cases =
      lists_hazards ? derive_hazards(op, options) : derive_cases(op, options);
  if (console.json()) {
    console.print(fmt::format(R"({{"cases":[{}]}})", listed(cases, to_json_line)));
  } else {
    for (const Case& entry : cases) console.print(to_json_line(entry) + '\n');
  }
  if (lists_hazards && cases.empty()) console.message("no hazard was found");
  if (!lists_hazards && options.max_elements) report_missed_keys(cases, console);
  return Status::ok;
}

}  // namespace

Command cases_command() {
  using enum Option::Count;
  return {"cases", "Derive the cases that reach every tiling key and boundary, as JSON Lines",
          "npuref cases deep_norm --random 500 --max-elements 65536 > cases.jsonl",
          joined({{kOperatorOption},
                  platform_options(),
                  {{"--dtype", "T", "Only this type of the primary input", repeated},
                   {"--attr", "NAME=VALUE", "Hold an attribute at this value", repeated},
                   {"--max-elements", "N", "The maximum elements in any tensor of a case"},
                   {"--random", "N", "Add this many cases with seeded shapes and values"},
                   {"--mix", "NAME", "Their values: single_benchmark (the default), l0 or l1_l2"},
                   {"--seed", "N", "Of the first case; 0 by default"},
                   {"--hazards", "", "List instead where the vendor's plan cannot work"}}}),
          &run_cases_command};
}

}  // namespace npuref::cli
