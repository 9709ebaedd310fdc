#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/sim/report.hpp>

#include "core/format.hpp"
#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

/// The unit of a core that executes an instruction. MTE2 copies into UB, and MTE3 out of it.
enum class Pipe : std::uint8_t { scalar, vector, mte2, mte3 };

/// A return address in the user's kernel, or null if the location is unknown.
using SourceLocation = const void*;

struct AccessSite {
  std::int64_t core_index = Finding::kNone;
  std::int64_t tile_index = Finding::kNone;
  Pipe pipe = Pipe::scalar;
  SourceLocation source_location = nullptr;
};

/// "core 3 (tile 2)", or "core 3" before its first tile.
[[nodiscard]] std::string to_string(const AccessSite& site);

/// Bytes of the tensor or buffer that a finding concerns.
struct NamedByteRange {
  std::string_view name = {};
  ByteRange bytes = {};
};

/// "bytes [32, 64) of y".
[[nodiscard]] std::string to_string(const NamedByteRange& range);

/// Thrown to stop a core at an instruction that cannot be executed. It is no `std::exception`, so
/// that a kernel's handlers let it pass.
struct Violation {
  Finding finding;  ///< Its message lacks the site, which `FindingLog` prepends.
  std::string_view rule;
};

[[nodiscard]] Finding make_finding(FindingKind kind, const NamedByteRange& range,
                                   std::string message);

/// `message` continues a sentence that starts with the site.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void throw_violation(
    FindingKind kind, const NamedByteRange& range, fmt::format_string<const Args&...> message,
    const Args&... args) {
  const std::string_view rule = pattern_of(message);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): see `Violation`
  throw Violation{make_finding(kind, range, fmt::vformat(rule, fmt::make_format_args(args...))),
                  rule};
}

/// Findings in order of first occurrence. Those with equal rule, tensor and source location are
/// folded into one. A rule is a string literal that identifies the check.
class FindingLog {
 public:
  /// If such a finding exists, adds `count` to its occurrences and returns true.
  bool count_repeat(std::string_view rule, const AccessSite& site, std::string_view tensor,
                    std::int64_t count = 1);
  /// Prepends `site` to the message and appends the finding, unless it is a repeat.
  void add(std::string_view rule, const AccessSite& site, Finding finding);
  /// Appends the findings of `other`, and empties it.
  void merge(FindingLog& other);

  [[nodiscard]] std::vector<Finding> get_sorted_findings() const;

 private:
  struct Entry {
    Finding finding;
    std::string_view rule;
    SourceLocation source_location;
  };

  std::vector<Entry> entries_;
};

/// A stable sort that moves faults before warnings.
void sort_by_severity(std::vector<Finding>& findings);

}  // namespace npuref::sim
