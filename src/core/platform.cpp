#include <npuref/platform.hpp>

#include <initializer_list>
#include <vector>

#include <npuref/limits.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref {
namespace {

std::vector<Platform> build_platform_table() {
  using enum SocFamily;
  // In the order of `SocFamily`. The 910B query holds back 256 of its 196608 bytes.
  std::vector<Platform> table = {{"ascend910b", ascend910b, 48, 196352},
                                 {"ascend310p", ascend310p, 8, 262144},
                                 {"ascend950", ascend950, 64, 253952}};
  const auto add = [&](SocFamily family, std::int64_t cores,
                       std::initializer_list<const char*> models) {
    const std::int64_t ub_bytes = table[static_cast<std::size_t>(family)].ub_bytes;
    for (const char* model : models) {
      table.push_back({std::string("ascend") + model, family, cores, ub_bytes});
    }
  };
  add(ascend910b, 48,
      {"910_93", "910b1", "910b2", "910b2c", "910_9381", "910_9382", "910_9391", "910_9392"});
  add(ascend910b, 40, {"910b3", "910b4", "910b4-1", "910_9362", "910_9363", "910_9372"});
  add(ascend310p, 8, {"310p3"});
  add(ascend950, 72, {"950pr_9599", "950dt_9591", "950dt_9592", "950dt_95a1", "950dt_95a2"});
  add(ascend950, 64, {"950pr_9589", "950dt_9581", "950dt_9582"});
  add(ascend950, 56, {"950pr_9579", "950pr_957b", "950dt_9571", "950dt_9572"});
  add(ascend950, 16, {"950dt_950x"});
  add(ascend950, 8, {"950pr_950z"});
  return table;
}

}  // namespace

std::span<const Platform> known_platforms() {
  static const std::vector<Platform> table = build_platform_table();
  return table;
}

const Platform& default_platform(SocFamily family) {
  return known_platforms()[static_cast<std::size_t>(family)];
}

std::string_view to_string(SocFamily family) { return default_platform(family).name; }

const Platform& find_platform(std::string_view name) {
  const std::string lower = lowercase(trimmed(name));
  for (const Platform& platform : known_platforms()) {
    if (without_prefix(platform.name, "ascend") == without_prefix(lower, "ascend")) return platform;
  }
  fail("'{}' is not a known SoC; use one of {}", name,
       listed(known_platforms(), [](const Platform& platform) { return platform.name; }));
}

void validate(const Platform& platform) {
  if (platform.cores < 1 || platform.cores > limits::kCores) {
    fail("the platform has {} cores; give a count from 1 to {}", platform.cores, limits::kCores);
  }
  if (platform.ub_bytes < 1 || platform.ub_bytes > limits::kUbBytes) {
    fail("the platform's Unified Buffer has {} bytes; give a size from 1 to {}", platform.ub_bytes,
         limits::kUbBytes);
  }
}

}  // namespace npuref
