#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cli/console.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

// What a subcommand declares. Only `cli.cpp` knows the parser, which is slow to compile.
namespace npuref::cli {

/// The exit status.
enum class Status : std::uint8_t { ok = 0, failed = 1, bad_input = 2, inconclusive = 3 };

struct Option {
  enum class Count : std::uint8_t { optional, required, repeated };

  std::string_view name;   ///< "--out"; without dashes it is positional.
  std::string_view value;  ///< What the help calls its value; empty for a flag.
  std::string_view help;
  Count count = Count::optional;
};
using Options = std::vector<Option>;

[[nodiscard]] inline Options joined(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

/// The number in an option's value. @throws Error if there is none.
template <class Number>
[[nodiscard]] Number parse_option_number(std::string_view option, std::string_view text) {
  const auto number = parse_number<Number>(text);
  if (!number) {
    fail("{} is '{}'; give a {}", option, text,
         std::is_floating_point_v<Number> ? "number"
         : std::is_signed_v<Number>       ? "whole number"
                                          : "whole number, 0 or more");
  }
  return *number;
}

/// The options that were given.
struct Arguments {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  std::string program;             ///< As it was started.
  std::vector<std::string> words;  ///< The whole command line, after the program's name.
  std::map<std::string, std::vector<std::string>, std::less<>> values;

  [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  /// For a required option.
  [[nodiscard]] std::string get(std::string_view name) const { return text(name).value_or(""); }
  /// The values of a `NAME=VALUE` option. `resolve_name` replaces each NAME by its canonical form.
  /// @throws Error for one without a name or a value, or a name twice.
  [[nodiscard]] Pairs pairs(
      std::string_view name,
      const std::function<std::string(const std::string&)>& resolve_name = {}) const;

  template <class Number>
  [[nodiscard]] std::optional<Number> number(std::string_view name) const {
    const auto given = text(name);
    return given ? std::optional(parse_option_number<Number>(name, *given)) : std::nullopt;
  }
};

/// Every command also takes `--json` and `--threads`. An `Error` that `run` throws is status 2.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;  ///< One or more lines.
  Options options;
  Status (*run)(const Arguments& arguments, Console& console);
};

/// One for each file in `commands/`.
[[nodiscard]] Command list_command();
[[nodiscard]] Command run_command();
[[nodiscard]] Command plan_command();
[[nodiscard]] Command sim_command();
[[nodiscard]] Command golden_command();
[[nodiscard]] Command check_command();
[[nodiscard]] Command compare_command();
[[nodiscard]] Command cases_command();
[[nodiscard]] Command test_command();

[[nodiscard]] inline std::vector<Command> commands() {
  return {
      list_command(),  run_command(),     plan_command(),  sim_command(),  golden_command(),
      check_command(), compare_command(), cases_command(), test_command(),
  };
}

}  // namespace npuref::cli
