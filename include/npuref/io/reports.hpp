#pragma once

#include <string>

#include <npuref/call.hpp>
#include <npuref/sim/report.hpp>
#include <npuref/tiling/plan.hpp>

// Plans, simulations and operators as the command prints them. Text is lines that each end in a
// newline; JSON is one object.
namespace npuref {

[[nodiscard]] std::string to_text(const Call& call, const Plan& plan);
[[nodiscard]] std::string to_json(const Call& call, const Plan& plan);

[[nodiscard]] std::string to_json(const sim::Report& report);

[[nodiscard]] std::string to_text(const OperatorInfo& op);

}  // namespace npuref
