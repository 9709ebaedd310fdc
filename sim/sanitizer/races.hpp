#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "sim/sanitizer/byte_set.hpp"
#include "sim/sanitizer/findings.hpp"

namespace npuref::sim {

/// One core's accesses to one tensor in one phase.
struct CoreAccessLog {
  std::int64_t core_index;
  Footprint footprint;
};

/// The site of the first access of `kind` to the byte at `offset`; it has no core if there is none.
[[nodiscard]] AccessSite find_first_access(std::span<const CoreAccessLog> logs, AccessKind kind,
                                           std::int64_t offset);

/// Replays one phase's accesses to a tensor in core order, so that the findings do not depend on
/// how the cores were scheduled.
void report_races(std::string_view tensor, ByteSetLayout layout,
                  std::span<const CoreAccessLog> logs, FindingLog& findings);

}  // namespace npuref::sim
