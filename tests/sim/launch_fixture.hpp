#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <npuref/sim/launch.hpp>

namespace npuref::test {

/// A launch with an input of 64 floats counting from 1, a zeroed output and a workspace.
struct LaunchFixture {
  explicit LaunchFixture(const char* soc = "ascend910b", std::int64_t cores = 2,
                         const sim::LaunchOptions& options = {})
      : launch(find_platform(soc), cores, options) {
    std::ranges::generate(x_data, [next = 0.0F]() mutable { return ++next; });
  }

  std::vector<float> x_data = std::vector<float>(64);
  std::vector<float> y_data = std::vector<float>(64);
  std::vector<float> workspace_data = std::vector<float>(64);
  sim::Launch launch;
  sim::Global x = launch.input("x", x_data);
  sim::Global y = launch.output("y", y_data, sim::Initially::zeroed);
  sim::Global workspace = launch.workspace("work", workspace_data);
};

inline sim::Copy make_plain_copy(std::int64_t gm_offset_bytes, std::int64_t bytes) {
  return {.gm_offset_bytes = gm_offset_bytes, .burst_bytes = bytes};
}

inline sim::Copy make_padded_copy(std::int64_t gm_offset_bytes, std::int64_t bytes) {
  return {.kind = sim::CopyKind::padded, .gm_offset_bytes = gm_offset_bytes, .burst_bytes = bytes};
}

/// A buffer of 64 equal floats.
inline sim::Buffer allocate_filled(sim::Core& core, float value = 1) {
  const sim::Buffer buffer = core.allocate("tile", 256);
  std::ranges::fill(core.write<float>(buffer, 64), value);
  return buffer;
}

/// The kinds of the findings, such as "race over_read".
inline std::string list_kinds(const sim::Report& report) {
  std::string kinds;
  for (const sim::Finding& finding : report.findings) {
    kinds += (kinds.empty() ? "" : " ") + std::string(to_string(finding.kind));
  }
  return kinds;
}

}  // namespace npuref::test
