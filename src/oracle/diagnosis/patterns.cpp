#include "oracle/diagnosis/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "core/fail.hpp"
#include "simd/elements.hpp"

namespace npuref::diagnosis {
namespace {

constexpr std::int64_t kBlockBytes = 32;
/// Kernels often pad every dtype to 16 elements, which is two blocks of f32.
constexpr std::int64_t kPaddedElements = 16;
/// What one vector instruction covers at a time.
constexpr std::int64_t kRepeatBytes = 256;

using Finding = std::optional<std::string>;

std::int64_t get_element_bytes(const MismatchStatistics& statistics) {
  return size_bytes(statistics.subject->got.dtype());
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "core 3", or "cores 0-5, 9".
std::string format_cores(const std::set<std::int64_t>& cores) {
  constexpr std::size_t kRangesShown = 6;
  std::vector<std::string> ranges;
  for (const std::int64_t core : cores) {
    if (cores.contains(core - 1)) continue;
    std::int64_t last = core;
    while (cores.contains(last + 1)) ++last;
    ranges.push_back(last == core ? std::to_string(core) : fmt::format("{}-{}", core, last));
  }
  if (ranges.size() > kRangesShown) return format_count(std::ssize(cores), "core");
  return fmt::format("core{} {}", cores.size() == 1 ? "" : "s", listed(ranges, std::identity()));
}

std::string format_contents(const MismatchStatistics& statistics) {
  const Contents& contents = statistics.contents;
  const TensorView& got = statistics.subject->got;
  if (contents.has_one_value() && got.dtype() != DType::c64) {
    return fmt::format(", holding {:.6g}",
                       read_element(got.dtype(), got.data(), statistics.first_mismatch_index));
  }
  if (contents.mismatch_count < 2) return "";
  if (contents.stale == contents.mismatch_count) return ", repeating the row before";
  if (contents.near == contents.mismatch_count) return ", each off by one step";
  if (contents.mismatch_count < 4) return "";
  if (contents.factor.exists()) {
    return fmt::format(", {:.4g} times the right values", contents.factor.middle());
  }
  if (contents.offset.exists()) return fmt::format(", all off by {:.4g}", contents.offset.middle());
  return "";
}

/// Whether the elements from `from` to `to`, in either direction, have the same bits.
bool is_one_value(const TensorView& got, std::int64_t from, std::int64_t to) {
  for (std::int64_t index = std::min(from, to); index < std::max(from, to); ++index) {
    if (get_element_bits(got, index) != get_element_bits(got, index + 1)) return false;
  }
  return true;
}

/// Whether the mismatches fill the `length` elements from `edge` to `inner`. Some may match by
/// chance, and many where a zero is written over a zero.
bool fills(const MismatchStatistics& statistics, const MismatchRange& range, std::int64_t edge,
           std::int64_t inner) {
  const std::int64_t length = std::abs(edge - inner) + 1;
  if (2 * range.mismatch_count > length) return true;
  return length * get_element_bytes(statistics) <= kBlockBytes &&
         is_one_value(statistics.subject->got, edge, inner);
}

/// The longest mismatched suffix of the ranges, if each is mismatched at its end alone.
std::optional<std::int64_t> find_mismatched_suffix(const MismatchStatistics& statistics,
                                                   const MismatchRanges& ranges) {
  std::int64_t longest = 0;
  for (const MismatchRange& each : ranges.sample()) {
    const std::int64_t length = each.end - each.first_mismatch_index;
    const std::int64_t range_length = each.end - each.begin;
    const bool is_short =
        2 * length <= range_length ||
        (length * get_element_bytes(statistics) < kRepeatBytes && 4 * length <= 3 * range_length);
    if (!is_short || !fills(statistics, each, each.end - 1, each.first_mismatch_index))
      return std::nullopt;
    longest = std::max(longest, length);
  }
  return longest > 0 ? std::optional(longest) : std::nullopt;
}

/// Likewise for their starts, which a neighbour's padding reaches by two blocks at most.
std::optional<std::int64_t> find_mismatched_prefix(const MismatchStatistics& statistics,
                                                   const MismatchRanges& ranges) {
  const std::int64_t tolerance =
      std::max(kPaddedElements, 2 * kBlockBytes / get_element_bytes(statistics));
  std::int64_t longest = 0;
  for (const MismatchRange& each : ranges.sample()) {
    const std::int64_t length = each.last_mismatch_index + 1 - each.begin;
    if (length > tolerance || length == each.end - each.begin ||
        !fills(statistics, each, each.begin, each.last_mismatch_index)) {
      return std::nullopt;
    }
    longest = std::max(longest, length);
  }
  return longest > 0 ? std::optional(longest) : std::nullopt;
}

/// One mismatch lies somewhere, so its location says little unless it looks unwritten.
bool is_single_mismatch(const MismatchStatistics& statistics) {
  return statistics.contents.mismatch_count == 1 && statistics.contents.max_bits != 0 &&
         statistics.contents.stale == 0;
}

Finding match_tail(const MismatchStatistics& statistics) {
  const std::int64_t row_bytes = statistics.row_elements * get_element_bytes(statistics);
  if (is_single_mismatch(statistics) && row_bytes % kBlockBytes != get_element_bytes(statistics))
    return {};
  constexpr std::string_view kAdvice = "check the length and mask of the last copy";
  if (const auto length = find_mismatched_suffix(statistics, statistics.row_ranges)) {
    return fmt::format(
        "only the last {} of a row of {}, which ends {}; {}", format_count(*length, "element"),
        statistics.row_elements,
        row_bytes % kBlockBytes == 0
            ? "with a whole 32-byte block"
            : format_count(row_bytes % kBlockBytes, "byte") + " into a 32-byte block",
        kAdvice);
  }
  if (const auto length = find_mismatched_suffix(statistics, statistics.burst_ranges)) {
    return fmt::format("only the last {} of a tile; {}", format_count(*length, "element"), kAdvice);
  }
  return {};
}

Finding match_core_boundary(const MismatchStatistics& statistics) {
  if (statistics.first_mismatch_index == 0 ||
      2 * statistics.contents.mismatch_count > statistics.subject->got.elements()) {
    return {};
  }
  constexpr std::string_view kAdvice =
      "a neighbour's write, padded to whole 32-byte blocks, lands there";
  const auto length = find_mismatched_prefix(statistics, statistics.core_ranges);
  if (length && statistics.shared == 0) {
    return fmt::format("only the first {} of a core's share; {}", format_count(*length, "element"),
                       kAdvice);
  }
  const auto in_rows = find_mismatched_prefix(statistics, statistics.row_ranges);
  if (!in_rows || is_single_mismatch(statistics)) return {};
  return fmt::format("only the first {} of a row; if a core or tile starts there{}, {}",
                     format_count(*in_rows, "element"),
                     statistics.has_plan ? " in the kernel's own tiling" : "", kAdvice);
}

Finding match_not_zeroed(const MismatchStatistics& statistics) {
  const Contents& contents = statistics.contents;
  if (contents.mismatch_count < 2) return {};
  if (contents.should_be_zero == contents.mismatch_count) {
    return "only elements that should be zero; clear them, or the buffer that they come from";
  }
  const bool are_sums = statistics.shared == contents.mismatch_count &&
                        2 * contents.mismatch_count > statistics.subject->got.elements() &&
                        !contents.has_one_value();
  const bool are_counts = is_integral(statistics.subject->got.dtype());
  const double runs = std::round(contents.factor.middle());
  const bool repeated = runs >= 2 && contents.factor.low <= runs && runs <= contents.factor.high;
  const bool raised = are_counts && contents.too_high == contents.mismatch_count;
  if (!are_sums || !(repeated || raised || contents.offset.exists())) return {};
  return "cores add to this output, and it seems to keep its old contents; clear it before each "
         "launch";
}

Finding match_unwritten(const MismatchStatistics& statistics) {
  const Contents& contents = statistics.contents;
  if (!contents.has_one_value() ||
      contents.mismatch_count * get_element_bytes(statistics) < kBlockBytes)
    return {};
  // Where the expected value is one value too, any fault gives one value.
  if (contents.expected.exists() && contents.max_bits != 0) return {};
  const TensorView& got = statistics.subject->got;
  const auto is_filled = [&](const MismatchRange& row) {
    return 2 * row.mismatch_count > row.last_mismatch_index - row.first_mismatch_index ||
           is_one_value(got, row.first_mismatch_index, row.last_mismatch_index);
  };
  if (!std::ranges::all_of(statistics.row_ranges.sample(), is_filled)) return {};
  return "one value in place of many is what memory held before the launch; check that every "
         "core and tile runs, and copies its result out";
}

Finding match_whole_rows(const MismatchStatistics& statistics) {
  const std::int64_t affected_row_count = statistics.count_affected_rows();
  // Most rows can mismatch by chance of their data, but hardly in every element.
  const bool is_solid =
      10 * statistics.contents.mismatch_count >= 9 * affected_row_count * statistics.row_elements;
  const bool are_some =
      2 * affected_row_count <= statistics.rows + 1 ||
      (is_solid && statistics.row_elements > 1 && 10 * affected_row_count <= 9 * statistics.rows);
  if (statistics.rows < 2 || !are_some) return {};
  const auto is_spanned = [&](const MismatchRange& row) {
    return 4 * (row.last_mismatch_index + 1 - row.first_mismatch_index) >=
           3 * statistics.row_elements;
  };
  // Errors that merely just exceed the bound would leave many rows with one or two mismatches.
  const bool is_dense =
      statistics.contents.mismatch_count >=
          affected_row_count * std::min<std::int64_t>(statistics.row_elements, 8) ||
      2 * statistics.contents.mismatch_count > affected_row_count * statistics.row_elements;
  const std::vector<MismatchRange> rows = statistics.row_ranges.sample();
  if (!is_dense || 10 * std::ranges::count_if(rows, is_spanned) < 9 * std::ssize(rows)) return {};
  return "the errors span their rows, and the other rows are right; check their offsets, "
         "and whatever is computed once for a row";
}

}  // namespace

Diagnosis make_diagnosis(const MismatchStatistics& statistics, Cause cause,
                         const std::string& finding) {
  std::string text = format_count(statistics.contents.mismatch_count, "wrong element");
  if (statistics.rows > 1) {
    const std::int64_t affected_row_count = statistics.count_affected_rows();
    const std::int64_t first = statistics.first_mismatch_index / statistics.row_elements;
    const bool sampled = affected_row_count > std::ssize(statistics.row_ranges.sample()) &&
                         affected_row_count < statistics.rows;
    text += affected_row_count == 1 ? fmt::format(" in row {}", first)
                                    : fmt::format(" in {}{} of {} rows", sampled ? "about " : "",
                                                  affected_row_count, statistics.rows);
    if (affected_row_count > 1 && first > 0) text += fmt::format(" from row {}", first);
  }
  if (!statistics.cores.empty()) text += " on " + format_cores(statistics.cores);
  return {.cause = cause,
          .output = statistics.subject->name,
          .cores = {statistics.cores.begin(), statistics.cores.end()},
          .message = fmt::format("{}{}: {}", text, format_contents(statistics), finding)};
}

Diagnosis make_non_finite_diagnosis(const MismatchStatistics& statistics) {
  const Contents& contents = statistics.contents;
  return make_diagnosis(
      statistics, Cause::non_finite,
      contents.non_finite > 0
          ? fmt::format("NaN or infinity in {} where the answer is finite; look for an overflow, a "
                        "division by zero or memory that was never written",
                        format_count(contents.non_finite, "place"))
          : fmt::format("a finite value in {} where the answer is NaN or infinite; look for a "
                        "saturating cast, or a comparison that drops NaN",
                        format_count(contents.made_finite, "place")));
}

std::optional<Diagnosis> match_narrow_values(const MismatchStatistics& statistics) {
  const Contents& contents = statistics.contents;
  const bool is_narrow =
      contents.narrow == contents.mismatch_count && 2 * contents.narrowed > contents.mismatch_count;
  if (!is_narrow || contents.mismatch_count < 3 ||
      4 * statistics.count_affected_rows() < statistics.rows)
    return {};
  return make_diagnosis(
      statistics, Cause::low_precision,
      fmt::format("each is a 16-bit number{}, which f32 arithmetic would not give; "
                  "keep sums and products in f32",
                  statistics.row_elements == 1 ? " or one over a row's length" : ""));
}

std::vector<Diagnosis> match_patterns(const MismatchStatistics& statistics) {
  std::vector<Diagnosis> found;
  const auto consider = [&](Cause cause, const Finding& finding) {
    if (finding) found.push_back(make_diagnosis(statistics, cause, *finding));
  };
  consider(Cause::tail, match_tail(statistics));
  consider(Cause::core_boundary, match_core_boundary(statistics));
  const bool is_at_an_edge = !found.empty();
  consider(Cause::not_zeroed, match_not_zeroed(statistics));
  if (!is_at_an_edge) consider(Cause::unwritten, match_unwritten(statistics));
  consider(Cause::whole_rows, match_whole_rows(statistics));

  const Contents& contents = statistics.contents;
  if (contents.non_finite + contents.made_finite == contents.mismatch_count) {
    // A run of NaN that just fills an edge, or the zeros, is more likely a poisoned buffer.
    const bool is_poison =
        (is_at_an_edge && contents.mismatch_count > statistics.count_affected_rows()) ||
        (!found.empty() && found.front().cause == Cause::not_zeroed);
    found.insert(is_poison ? found.end() : found.begin(), make_non_finite_diagnosis(statistics));
  }
  return found;
}

}  // namespace npuref::diagnosis
