#include <npuref/run.hpp>

#include "cli/inputs.hpp"
#include "cli/problem_options.hpp"
#include "cli/results.hpp"

namespace npuref::cli {
namespace {

Status run_to_files(const Arguments& arguments, Console& console) {
  const Call call = load_inputs(arguments, console).call;
  io::StagedFiles files(arguments.get("--out"));
  Outputs outputs = stage_outputs(call, arguments, files);
  run(call, outputs);
  files.commit();
  print_files(files.paths(), console);
  return Status::ok;
}

}  // namespace

Command run_command() {
  return {
      "run", "Compute an operator as a kernel does: tiled, in f32",
      "npuref run matrix_diag --in x=x.npy --out out\n"
      "  npuref run deep_norm --dtype f16 --shape 4,128,1024 --attr alpha=0.3 --out out",
      joined({{kOperatorOption},
              input_options(),
              {{"--out", "DIR", "Where each output goes, under its name", Option::Count::required},
               kFormatOption}}),
      &run_to_files};
}

}  // namespace npuref::cli
