#pragma once

#include <npuref/tensor.hpp>

#include "ops/histogram/binning.hpp"
#include "ops/histogram/plan.hpp"

// The device's tile loops. `count.hpp` runs the same kernels on a CPU's schedule.
namespace npuref {
class Simulation;
}

namespace npuref::ops::histogram {

/// Launches the plan, and returns whether it could. Cores count in int32 under every key, so an f32
/// `y` is rounded once, at the end. A count of 2^31 wraps.
bool launch_tile_loops(const DevicePlan& plan, const Binning& binning, const TensorView& x,
                       const MutableTensorView& y, Simulation& simulation,
                       const Platform& platform);

/// Warns of what the vendor's kernel would get wrong on this data.
void warn_of_vendor_hazards(const DevicePlan& plan, const Binning& binning, const TensorView& x,
                            const TensorView& y, Simulation& simulation);

/// Warns if a count is too large for the device's int32 counters, and says whether one is.
bool warn_of_wrapped_counts(const Binning& binning, const TensorView& x, const Platform& platform,
                            Simulation& simulation);

}  // namespace npuref::ops::histogram
