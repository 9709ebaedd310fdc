#pragma once

#include <span>

#include <npuref/platform.hpp>

#include "sim/sanitizer/findings.hpp"

namespace npuref::sim {

/// Warns if the busiest core moves at least 16 times the UB's size, and at least 4 times what an
/// even partition over all the platform's cores would give it.
void report_load_imbalance(std::span<const CoreUsage> cores, const Platform& platform,
                           FindingLog& findings);

}  // namespace npuref::sim
