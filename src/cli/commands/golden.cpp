#include <algorithm>
#include <filesystem>

#include <npuref/io/golden_folder.hpp>
#include <npuref/run.hpp>

#include "cli/inputs.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"

namespace npuref::cli {
namespace {

/// The command as it was given, less the options that change no file.
std::string format_rerun_command(const std::vector<std::string>& words) {
  std::string command = "npuref";
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (words[index] == "--threads") {
      ++index;
    } else if (words[index] != "--json" && !words[index].starts_with("--threads=")) {
      command += ' ' + shell_quoted(words[index]);
    }
  }
  return command;
}

Status write_golden(const Arguments& arguments, Console& console) {
  const FileFormat format = format_of(arguments);
  std::error_code error;
  if (std::filesystem::equivalent(arguments.get("--from"), arguments.get("--out"), error)) {
    fail("'{}' is read for --from, and would be overwritten; choose another path",
         arguments.get("--out"));
  }
  const Inputs inputs = load_inputs(arguments, console);
  if (arguments.has("--with-float64") &&
      std::ranges::none_of(infer_outputs(inputs.call),
                           [](const auto& spec) { return spec && is_float(spec->dtype); })) {
    console.message("--with-float64 has no effect, since no output is rounded");
  }
  std::vector<std::string> sources;
  for (const auto& [name, path] : arguments.pairs("--in")) sources.push_back(path);
  print_files(write_golden_folder(inputs.call, arguments.get("--out"),
                                  {.format = format,
                                   .float64 = arguments.has("--with-float64"),
                                   .baseline = arguments.has("--with-baseline"),
                                   .tiling = arguments.has("--with-tiling"),
                                   .ttk_case = arguments.text("--ttk"),
                                   .seed = inputs.seed,
                                   .command = format_rerun_command(arguments.words),
                                   .sources = sources,
                                   .progress = console.progress("golden")}),
              console);
  return Status::ok;
}

}  // namespace

Command golden_command() {
  return {"golden", "Write inputs, their goldens and a manifest",
          "npuref golden deep_norm --dtype f16 --shape 512,1000 --seed 1 --out case",
          joined({{kOperatorOption},
                  input_options(),
                  {{"--out", "DIR", "The golden directory", Option::Count::required},
                   kFormatOption,
                   {"--with-float64", "", "Also the values before rounding"},
                   {"--with-baseline", "", "Also what run gives: a result of the same precision"},
                   {"--with-tiling", "", "Also the tiling data"},
                   {"--ttk", "CASE", "Also a TTK replay directory for the case of this name"}}}),
          &write_golden};
}

}  // namespace npuref::cli
