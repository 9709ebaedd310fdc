#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/cases/case.hpp>

namespace npuref {

struct ListOptions {
  /// An entry that names no seed gets this one plus its position in the list, counted from 0.
  std::uint64_t seed = 0;
};

/// Reads JSON Lines, a TTK CSV or an ATK JSON; the text itself tells which.
///
/// Every entry gives one case, which has a name. A vendor's entry has a `skip_reason` if it is
/// disabled or for an operator that npuref lacks, and an `error` if it is invalid. Any other case
/// can be described, though `generate` may yet reject it.
/// @param source The prefix of error messages; usually the file's name.
/// @throws Error, naming the line and the cause, for an invalid line of JSON Lines, for text that
/// cannot be split into entries, and for a list past the limits.
[[nodiscard]] std::vector<Case> parse_case_list(std::string_view text, std::string_view source,
                                                const ListOptions& options = {});

/// As `parse_case_list`, from a file; "-" is standard input.
[[nodiscard]] std::vector<Case> read_case_list(const std::string& path,
                                               const ListOptions& options = {});

/// One line of JSON Lines, without its line end. Read back, alone or anywhere in a list, it gives
/// the same problem and the same input bytes.
[[nodiscard]] std::string to_json_line(const Case& entry);

/// The inverse of `to_json_line`. @throws Error if the line is malformed.
[[nodiscard]] Case parse_case(std::string_view json_line);

}  // namespace npuref
