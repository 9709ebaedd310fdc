#include "tiling/planning.hpp"

#include "core/fail.hpp"

namespace npuref {

void add_buffers(Plan& plan, std::span<const UbBuffer> buffers, std::int64_t limit_bytes) {
  for (const UbBuffer& buffer : buffers) {
    if (buffer.bytes > 0 && buffer.count > 0) plan.buffers.push_back(buffer);
  }
  const std::int64_t total = count_ub_bytes(buffers);
  plan.ub_peak_bytes = std::max(plan.ub_peak_bytes, total);
  if (total > limit_bytes && !plan.hazard) {
    plan.hazard = fmt::format("the buffers take {} bytes, but a core's Unified Buffer has {}",
                              total, limit_bytes);
  }
}

}  // namespace npuref
