#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace npuref::sim {

/// How a launch runs its kernel. docs/test-your-tiling.md compares the modes.
enum class ExecutionMode : std::uint8_t {
  simulate,  ///< Moves the data, and checks every access.
  direct,    ///< Gives the same bits at full speed, with no findings. An invalid access throws.
  dry_run,   ///< Checks and counts the copies, but moves nothing, so tensors need no data.
};

enum class FindingKind : std::uint8_t {
  ub_overflow,
  misaligned,
  out_of_bounds,
  uninitialized_read,
  race,
  unwritten_output,
  barrier_mismatch,
  bad_copy,
  bad_record,
  over_read,
  vendor_hazard,
  duplicate_write,
  load_imbalance,
};

enum class Severity : std::uint8_t { fault, warning };

namespace detail {

struct FindingKindInfo {
  std::string_view name;
  Severity severity;
};

/// Indexed by `FindingKind`.
inline constexpr auto kFindingKinds = std::to_array<FindingKindInfo>({
    {"ub_overflow", Severity::fault},
    {"misaligned", Severity::fault},
    {"out_of_bounds", Severity::fault},
    {"uninitialized_read", Severity::fault},
    {"race", Severity::fault},
    {"unwritten_output", Severity::fault},
    {"barrier_mismatch", Severity::fault},
    {"bad_copy", Severity::fault},
    {"bad_record", Severity::fault},
    {"over_read", Severity::warning},
    {"vendor_hazard", Severity::warning},
    {"duplicate_write", Severity::warning},
    {"load_imbalance", Severity::warning},
});

}  // namespace detail

[[nodiscard]] constexpr Severity severity_of(FindingKind kind) {
  return detail::kFindingKinds.at(static_cast<std::size_t>(kind)).severity;
}
[[nodiscard]] std::string_view to_string(FindingKind kind);
[[nodiscard]] std::string_view to_string(ExecutionMode mode);
[[nodiscard]] std::string_view to_string(Severity severity);

/// One bug, at its first occurrence.
struct Finding {
  /// For a finding that concerns no single core or tile.
  static constexpr std::int64_t kNone = -1;

  FindingKind kind = FindingKind::bad_record;
  std::int64_t core = kNone;
  std::int64_t other_core = kNone;  ///< The second core of a race.
  std::int64_t tile = kNone;
  std::string tensor = {};  ///< The tensor, buffer or record field.
  std::int64_t begin_byte = 0;
  std::int64_t end_byte = 0;
  std::int64_t occurrences = 1;  ///< Repeats of the same bug are folded into this count.
  std::string message = {};      ///< Complete in itself: it names the core, tile and bytes.

  friend bool operator==(const Finding&, const Finding&) = default;
};

struct CoreUsage {
  std::int64_t ub_peak_bytes = 0;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  std::int64_t tiles = 0;

  friend bool operator==(const CoreUsage&, const CoreUsage&) = default;
};

/// What all cores together moved between GM and the cores.
struct Traffic {
  std::int64_t moved_bytes = 0;    ///< A burst counts as the whole blocks that it takes in UB.
  std::int64_t padding_bytes = 0;  ///< Of those: the parts of blocks that held no data.
  std::int64_t reread_bytes = 0;   ///< Of those: bytes that some core had read before.
  std::int64_t copies = 0;         ///< However many bursts each has. A scalar access counts as one.

  [[nodiscard]] double padding_share() const;
  [[nodiscard]] double reread_share() const;
  friend bool operator==(const Traffic&, const Traffic&) = default;
};

/// A value of a user's record that is not the planner's. That alone is no fault.
struct FieldDifference {
  std::string field;
  std::string given;
  std::string planned;

  friend bool operator==(const FieldDifference&, const FieldDifference&) = default;
};

/// What a simulated launch found. It is the same on every run and thread count.
struct Report {
  std::vector<Finding> findings;  ///< Faults first.
  std::vector<CoreUsage> cores;   ///< One for each launched core.
  Traffic traffic = {};
  std::vector<FieldDifference> differences = {};
  ExecutionMode mode = ExecutionMode::simulate;

  [[nodiscard]] bool has_fault() const;
  [[nodiscard]] bool has(FindingKind kind) const;
  /// The bytes that the busiest core moved over the mean of the launched cores; 1 is even.
  [[nodiscard]] double load_imbalance() const;
  /// Ignores `mode`, so that a dry run can be compared with a simulation.
  friend bool operator==(const Report& a, const Report& b) {
    return a.findings == b.findings && a.cores == b.cores && a.traffic == b.traffic &&
           a.differences == b.differences;
  }
};

/// The report for people: cores, traffic, differences, findings and a verdict, in whole lines.
[[nodiscard]] std::string to_text(const Report& report);

}  // namespace npuref::sim
