#pragma once

#include <npuref/call.hpp>
#include <npuref/run.hpp>
#include <npuref/sim/report.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// Runs a call on the simulated NPU, with the same arithmetic and bits as `run`.
///
/// `tiling` replaces the planner's record by the caller's own; no record, however damaged, crashes
/// or hangs it. Unless the report has a fault, `outputs` holds the results.
/// @throws NoPlanError where the device has no plan; Error on bad input.
[[nodiscard]] sim::Report simulate(const Call& call, Outputs& outputs);
[[nodiscard]] sim::Report simulate(const Call& call, const Tiling& tiling, Outputs& outputs);

/// As `simulate` in `sim::ExecutionMode::dry_run`: checks the tiling from shapes alone, so `call`
/// may come from `describe`. It allocates no tensor, and omits the vendor hazards that depend on
/// data.
/// @throws Error if the operator's addresses depend on its data.
[[nodiscard]] sim::Report dry_run(const Call& call);
[[nodiscard]] sim::Report dry_run(const Call& call, const Tiling& tiling);

}  // namespace npuref
