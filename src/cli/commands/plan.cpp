#include <npuref/io/reports.hpp>
#include <npuref/tiling/plan.hpp>

#include "cli/inputs.hpp"
#include "cli/problem_options.hpp"

namespace npuref::cli {
namespace {

Status run_plan(const Arguments& arguments, Console& console) {
  const OperatorInfo& op = find_operator(arguments.get("OP"));
  const Call call = arguments.has("--in") ? load_inputs(arguments, console).call
                                          : describe_problem(arguments, op);
  const Plan planned = plan(call);
  console.print(console.json() ? to_json(call, planned) : to_text(call, planned));
  return planned.hazard ? Status::failed : Status::ok;
}

}  // namespace

Command plan_command() {
  return {"plan", "Explain the device's tiling of a problem, without allocating a tensor",
          "npuref plan deep_norm --dtype f16 --shape 4,128,1024 --soc ascend910b3",
          joined({{kOperatorOption},
                  problem_options(),
                  {{"--in", "NAME=FILE", "Take the problem from inputs instead",
                    Option::Count::repeated}}}),
          &run_plan};
}

}  // namespace npuref::cli
