#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/cases/list.hpp>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "io/within.hpp"
#include "testing/case_lists/vendor_entry.hpp"

// The readers of the three formats. Their errors start with "line N: ".
namespace npuref::io {

/// Collects a reader's cases.
class ListBuilder {
 public:
  explicit ListBuilder(const ListOptions& options) : first_seed_(options.seed) {}

  /// The seed of the next case, if it has none of its own.
  [[nodiscard]] std::uint64_t get_next_seed() const { return first_seed_ + cases_.size(); }

  /// @throws Error if the case is meant to run but is invalid, or past the limit on cases.
  void add_case(Case entry);

  /// Adds the entry that `read_entry` fills. If that throws or the entry is invalid, the case has
  /// an `error`, so that one entry never hides the others. @throws Error past the limit on cases.
  void add_vendor_entry(std::int64_t line, FunctionRef<void(VendorEntry&)> read_entry);

  [[nodiscard]] std::vector<Case> take_cases() { return std::move(cases_); }

 private:
  void append_case(Case entry);

  std::uint64_t first_seed_;
  std::vector<Case> cases_;
};

void read_json_lines(std::string_view text, ListBuilder& list);
void read_ttk(std::string_view text, ListBuilder& list);
void read_atk(std::string_view text, ListBuilder& list);

/// Removes the first line from `text`, with its LF, CRLF or CR, and returns it without.
std::string_view take_line(std::string_view& text);

/// @throws Error if one entry's text is longer than the limit.
void require_entry_size(std::size_t bytes);

[[nodiscard]] inline std::string format_line_number(std::int64_t line) {
  return "line " + std::to_string(line);
}

}  // namespace npuref::io
