#include "testing/case_lists/spelling.hpp"

#include <algorithm>

#include <npuref/operator_info.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref::io {
namespace {

/// Whether `edit_count` insertions, deletions, substitutions or swaps make the texts equal.
// NOLINTNEXTLINE(misc-no-recursion): `edit_count` bounds the depth.
bool is_within_edits(std::string_view left, std::string_view right, int edit_count) {
  const auto [left_start, right_start] = std::ranges::mismatch(left, right);
  left = {left_start, left.end()};
  right = {right_start, right.end()};
  if (left.empty() || right.empty()) return std::ssize(left) + std::ssize(right) <= edit_count;
  if (edit_count-- == 0) return false;
  const bool is_swapped =
      left.size() > 1 && right.size() > 1 && left[0] == right[1] && left[1] == right[0];
  return is_within_edits(left.substr(1), right, edit_count) ||
         is_within_edits(left, right.substr(1), edit_count) ||
         is_within_edits(left.substr(1), right.substr(1), edit_count) ||
         (is_swapped && is_within_edits(left.substr(2), right.substr(2), edit_count));
}

/// Without case, separators and the prefix "aclnn".
std::string normalize_name(std::string_view name) {
  std::string normal = lowercase(name);
  std::erase_if(normal, [](char each) { return each == '_' || each == '-' || each == ' '; });
  return std::string(without_prefix(normal, "aclnn"));
}

std::string extract_digits(std::string name) {
  std::erase_if(name, [](char each) { return each < '0' || each > '9'; });
  return name;
}

}  // namespace

void reject_misspelt_field(std::string_view kind, std::string_view name,
                           std::span<const std::string_view> read_names) {
  for (const std::string_view known : read_names) {
    const int edit_count = std::min(static_cast<int>(known.size() / 4), 2);
    if (is_within_edits(normalize_name(name), normalize_name(known), edit_count)) {
      fail("the {} '{}' is not known; if you mean {}, spell it so", kind, name, known);
    }
  }
}

void reject_misspelt_operator(std::string_view name) {
  if (name.empty() || name.find_first_of("()[]{},'\"") != std::string_view::npos) {
    fail("'{:.80}' is not an operator's name; give the operator, or delete the entry", name);
  }
  // Short names differ by one letter (relu, gelu), and so do variants (MatrixDiagD, HistogramV3).
  constexpr std::size_t kMinLength = 5;
  const std::string normal = normalize_name(name);
  const auto is_near = [&](std::string_view known_name) {
    const std::string known = normalize_name(known_name);
    return known.size() >= kMinLength && normal != known + 'd' &&
           extract_digits(normal) == extract_digits(known) && is_within_edits(normal, known, 1);
  };
  for (const OperatorInfo* op : operators()) {
    if (is_near(op->name) || std::ranges::any_of(op->aliases, is_near)) {
      fail("'{}' is not an operator; if you mean {}, spell it so", name, op->name);
    }
  }
}

}  // namespace npuref::io
