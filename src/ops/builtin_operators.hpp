#pragma once

#include <vector>

#include "operator/operator.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops {

// Each is defined in src/ops/<name>/description.cpp, and listed in src/ops/registry.cpp.
const Operator& get_add_layer_norm();
const Operator& get_add_layer_norm_grad();
const Operator& get_deep_norm();
const Operator& get_deep_norm_block();
const Operator& get_deep_norm_grad();
const Operator& get_dynamic_scatter();
const Operator& get_dynamic_scatter_grad();
const Operator& get_histc();
const Operator& get_histogram();
const Operator& get_matrix_diag();

/// A device kernel from `simulate(call, simulation, outputs)`, which decodes the tiling data,
/// reports its errors to `simulation`, and launches unless it is not executable.
auto make_device_kernel(auto simulate) {
  return [simulate](const BoundCall& call, const Tiling& tiling, const Outputs& outputs) {
    Simulation simulation(tiling, call.call().platform(), call.is_dry_run);
    simulate(call, simulation, outputs);
    return simulation.finish();
  };
}

/// The plan that `decode(validator)` reads from `tiling`. @throws Error if it is not executable.
auto decode_executable_plan(const Tiling& tiling, const auto& decode) {
  TilingDataValidator validator(tiling);
  auto decoded = decode(validator);
  validator.require_executable();
  return decoded;
}

/// `OperatorParts::tiling_layouts`, for an operator with one layout.
template <class Record>
std::vector<RecordLayout> get_only_layout(const BoundCall& /*call*/, std::int64_t /*tiling_key*/) {
  return {Record::layout()};
}

}  // namespace npuref::ops
