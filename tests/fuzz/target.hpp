#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/operator_info.hpp>

namespace npuref::fuzz {

struct Target {
  std::string_view name;
  /// Valid inputs, from which the fuzzer starts.
  std::vector<std::string> (*seeds)();
  /// Reads one input and checks what it gave. It may refuse the input with an `Error`; any other
  /// exception is a finding.
  void (*feed)(std::string_view input);
};

/// One for each file in `targets/`.
[[nodiscard]] Target npy_target();
[[nodiscard]] Target manifest_target();
[[nodiscard]] Target case_list_target();
[[nodiscard]] Target record_target();
[[nodiscard]] Target spelling_target();

[[nodiscard]] inline auto targets() {
  return std::array{npy_target(), manifest_target(), case_list_target(), record_target(),
                    spelling_target()};
}

/// For seeds: the defaults, and a count of voxels, which has none.
[[nodiscard]] inline Attributes usual_attributes(const OperatorInfo& op) {
  Attributes attributes;
  for (const AttributeInfo& info : op.attributes) {
    if (info.default_value.index() != 0) attributes.emplace(info.name, info.default_value);
    if (info.name == "voxels") attributes["voxels"] = std::int64_t{3};
  }
  return attributes;
}

inline void require(bool holds, const std::string& promise) {
  if (!holds) throw std::logic_error("broken promise: " + promise);
}

/// Runs a step that follows from an accepted input, so that even an `Error` is a finding.
template <class Step>
auto must_succeed(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw std::logic_error(std::string("refused after it was accepted: ") + error.what());
  }
}

/// @return Whether the target accepted the input.
inline bool accepts(const Target& target, std::string_view input) {
  try {
    target.feed(input);
    return true;
  } catch (const Error& error) {
    require(*error.what() != '\0', "an error has a message");
    return false;
  }
}

}  // namespace npuref::fuzz
