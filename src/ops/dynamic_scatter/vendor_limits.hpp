#pragma once

#include <npuref/run.hpp>

#include "ops/voxel/problem.hpp"

namespace npuref {
class Simulation;
}

namespace npuref::ops::dynamic_scatter {

/// Warns of whatever the vendor's grouping and reduction would compute incorrectly on these inputs.
void warn_of_vendor_kernels(const Call& call, const voxel::Groups& groups, Simulation& simulation);

}  // namespace npuref::ops::dynamic_scatter
