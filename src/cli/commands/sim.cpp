#include <npuref/io/reports.hpp>
#include <npuref/simulate.hpp>

#include "cli/inputs.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"

namespace npuref::cli {
namespace {

Status print_report(const sim::Report& report, Console& console) {
  console.print(console.json() ? to_json(report) : to_text(report));
  return report.has_fault() ? Status::failed : Status::ok;
}

Status run_without_data(const Arguments& arguments, Console& console) {
  for (const Option& option : joined({generation_options(), {{"--out"}, kFormatOption}})) {
    if (arguments.has(option.name)) {
      fail("{} concerns tensor data, of which --dry-run has none; leave one of them out",
           option.name);
    }
  }
  const Call call = arguments.has("--in") || arguments.has("--from")
                        ? load_inputs(arguments, console).call
                        : describe_problem(arguments, find_operator(arguments.get("OP")));
  const std::optional<Tiling> tiling = load_tiling(arguments, call);
  return print_report(tiling ? dry_run(call, *tiling) : dry_run(call), console);
}

Status run_simulated(const Arguments& arguments, Console& console) {
  if (arguments.has("--dry-run")) return run_without_data(arguments, console);
  const Call call =
      load_inputs(arguments, console, /*outputs_in_memory=*/!arguments.has("--out")).call;
  const std::optional<Tiling> tiling = load_tiling(arguments, call);
  io::StagedFiles files(arguments.get("--out"));
  Outputs outputs = stage_outputs(call, arguments, files);
  const sim::Report report = tiling ? simulate(call, *tiling, outputs) : simulate(call, outputs);
  io::require_unmodified_mappings();
  if (!report.has_fault()) {
    files.commit();
  } else if (arguments.has("--out")) {
    console.message("the launch has a fault, so no output was written");
  }
  return print_report(report, console);
}

}  // namespace

Command sim_command() {
  return {
      "sim", "Run a tiling on the simulated NPU, and name its faults",
      "npuref sim deep_norm --dtype f16 --shape 512,1000 --tiling my_tiling.bin",
      joined({{kOperatorOption},
              input_options(),
              tiling_options(),
              {{"--dry-run", "", "Check the tiling from shapes alone, without allocating a tensor"},
               {"--out", "DIR", "Also write the outputs, unless there is a fault"},
               kFormatOption}}),
      &run_simulated};
}

}  // namespace npuref::cli
