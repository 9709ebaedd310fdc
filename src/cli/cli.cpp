#include "cli/cli.hpp"

#include <algorithm>
#include <new>
#include <ostream>
#include <span>

#include <CLI/CLI.hpp>

#include <npuref/runtime.hpp>

#include "cli/bus_error_handler.hpp"
#include "cli/command.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"

namespace npuref::cli {
namespace {

Options get_all_options(const Command& command) {
  Options options =
      joined({command.options,
              {{"--threads", "N", "Use exactly this many threads; results do not depend on it"},
               {"--json", "", "Print one JSON object"}}});
  // A harness may pass one set of these to every command.
  for (Option common : joined({platform_options(), {kAttributeOption, kFormatOption}})) {
    common.help = "Accepted by every command; it changes nothing here";
    if (std::ranges::count(options, common.name, &Option::name) == 0) options.push_back(common);
  }
  return options;
}

/// Newer versions of CLI11 would wrap an example's command as if it were prose.
template <class Formatter>
void keep_footers_as_written(Formatter& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) {
    formatter.enable_footer_formatting(false);
  }
}

void declare(CLI::App& parser, const Option& option) {
  const std::string name(option.name);
  if (option.value.empty()) {
    parser.add_flag(name)->description(std::string(option.help))->disable_flag_override();
    return;
  }
  // One word for each use, or the parser would split "[4,63]" and swallow positional arguments.
  parser.add_option(name)
      ->description(std::string(option.help))
      ->type_name(name.starts_with('-') ? std::string(option.value) : "")
      ->expected(1)
      ->allow_extra_args(false)
      ->required(option.count == Option::Count::required)
      ->multi_option_policy(option.count == Option::Count::repeated
                                ? CLI::MultiOptionPolicy::TakeAll
                                : CLI::MultiOptionPolicy::Throw);
}

/// Rejects what an unset shell variable leaves of an argument. CLI11 would take the next word as
/// the value of `--junit=` or `--junit`, even if that word is an option.
void validate_values(const Command& command, std::span<const std::string> words) {
  const Options options = joined({get_all_options(command), {{"--help", "", ""}, {"-h", "", ""}}});
  const auto find_option = [&](std::string_view word) {
    return word.starts_with('-')
               ? std::ranges::find(options, word.substr(0, word.find('=')), &Option::name)
               : options.end();
  };
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (trimmed(word).empty()) fail("argument {} is empty; give a value, or omit it", index + 1);
    const auto option = find_option(word);
    if (option == options.end()) continue;
    const bool has_inline_value = word.size() > option->name.size();
    if (option->value.empty()) {
      if (has_inline_value) fail("{0} takes no value; write {0} alone, or omit it", option->name);
      continue;
    }
    std::string_view value;
    if (has_inline_value) {
      value = word.substr(option->name.size() + 1);
    } else if (++index < words.size()) {
      value = words[index];
    }
    if (trimmed(value).empty()) {
      fail("{0} has an empty value; write {0} {1}, or omit it", option->name, option->value);
    }
    // A misspelt option must not become a value either.
    if (find_option(value) != options.end() || value.starts_with("--")) {
      fail("{0} has no value, since '{2}' is an option; write {0} {1}, or omit it", option->name,
           option->value, value);
    }
  }
}

Status run_parsed(const Command& command, const CLI::App& parser, Arguments arguments,
                  Console& console) {
  for (const Option& option : get_all_options(command)) {
    const std::string name(option.name);
    if (parser.count(name) != 0) arguments.values[name] = parser.get_option(name)->results();
  }
  // Invalid values are rejected before any work, even where they would have no effect.
  static_cast<void>(active_isa());
  static_cast<void>(format_of(arguments));
  static_cast<void>(attributes_of(arguments));
  if (!std::ranges::contains(command.options, "--soc", &Option::name)) {
    static_cast<void>(platform_choice(arguments).applied_to(known_platforms().front()));
  }
  const BusErrorHandler bus_error_handler(console);
  const auto threads = arguments.number<std::int64_t>("--threads");
  if (!threads) return command.run(arguments, console);
  Status status = Status::ok;
  with_threads(*threads, [&] { status = command.run(arguments, console); });
  return status;
}

Status parse_and_run(const std::string& program, const std::vector<std::string>& words,
                     Console& console) {
  const std::vector<Command> known = commands();
  const auto command = std::ranges::find(known, words.empty() ? "" : words.front(), &Command::name);
  if (command == known.end() && (words.empty() || !words.front().starts_with('-'))) {
    fail("{}; use one of {}, or --help",
         words.empty() ? "no command was given"
                       : fmt::format("'{}' is not a command", words.front()),
         listed(known, std::mem_fn(&Command::name)));
  }
  if (command != known.end()) validate_values(*command, words);
  CLI::App parser("A CPU reference and simulator for Ascend NPU operators.", "npuref");
  parser.set_version_flag("--version", "npuref " + std::string(version()));
  parser.require_subcommand(1);
  keep_footers_as_written(*parser.get_formatter());
  parser.footer(
      "Example:\n  npuref plan deep_norm --dtype f16 --shape 4,128,1024\n\nExit status: 0 all is "
      "well; 1 a mismatch, a fault or a hazard; 2 bad usage or input;\n3 an inconclusive verdict.");
  for (const Command& each : known) {
    CLI::App& sub = *parser.add_subcommand(std::string(each.name), std::string(each.summary));
    sub.footer("Example:\n  " + std::string(each.example));
    for (const Option& option : get_all_options(each)) declare(sub, option);
  }
  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForVersion& asked) {
    console.print(asked.what());
    return Status::ok;
  } catch (const CLI::Success&) {
    console.print(parser.help());
    return Status::ok;
  } catch (const CLI::ParseError& error) {
    // The parser lists unknown words last to first.
    const std::vector<std::string> unknown = parser.remaining(true);
    fail("{}; see npuref {}--help",
         unknown.empty() ? error.what() : fmt::format("'{}' was not expected", unknown.front()),
         command == known.end() ? "" : words.front() + " ");
  }
  if (command == known.end()) fail("the command must come first; see npuref --help");
  return run_parsed(*command, *parser.get_subcommand(words.front()), {program, words, {}}, console);
}

}  // namespace

int main(const std::vector<std::string>& words, std::ostream& out, std::ostream& err,
         const std::string& program) {
  Console console(out, err, std::ranges::count(words, "--json") != 0);
  try {
    const Status status = parse_and_run(program, words, console);
    if (!out.flush()) fail("standard output could not be written; check its redirection");
    return static_cast<int>(status);
  } catch (const std::bad_alloc&) {
    print_error("memory has run out; use a smaller problem", console);
  } catch (const std::exception& error) {
    print_error(error.what(), console);
  }
  return static_cast<int>(Status::bad_input);
}

}  // namespace npuref::cli
