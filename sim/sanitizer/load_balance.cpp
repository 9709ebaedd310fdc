#include "sim/sanitizer/load_balance.hpp"

#include <algorithm>

namespace npuref::sim {

void report_load_imbalance(std::span<const CoreUsage> cores, const Platform& platform,
                           FindingLog& findings) {
  constexpr std::int64_t kMinUbMultiple = 16;
  constexpr std::int64_t kMinImbalance = 4;
  const auto count_bytes = [](const CoreUsage& core) {
    return core.read_bytes + core.written_bytes;
  };
  std::int64_t total_bytes = 0;
  for (const CoreUsage& core : cores) total_bytes += count_bytes(core);
  const auto busiest = std::ranges::max_element(cores, {}, count_bytes);
  const std::int64_t bytes = count_bytes(*busiest);
  const std::int64_t even_bytes = total_bytes / platform.cores;
  if (bytes < kMinUbMultiple * platform.ub_bytes || bytes < kMinImbalance * even_bytes) return;
  findings.add(
      "load imbalance", {busiest - cores.begin()},
      make_finding(FindingKind::load_imbalance, {},
                   fmt::format("moves {} bytes, but an even partition over the {} cores of {} "
                               "would give it {}; distribute the work over more cores",
                               bytes, platform.cores, platform.name, even_bytes)));
}

}  // namespace npuref::sim
