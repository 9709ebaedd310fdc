#include "testing/runner/case_selection.hpp"

#include <algorithm>
#include <exception>
#include <set>

#include "core/fail.hpp"
#include "testing/runner/attempt.hpp"
#include "testing/utf8.hpp"

namespace npuref::testing {
namespace {

/// For example "deep_norm_f16_4x63".
std::string get_case_name(const Case& entry) {
  if (!entry.name.empty()) return entry.name;
  std::string extents;
  for (const std::int64_t extent : entry.problem.shape.extents()) {
    extents += fmt::format("{}{}", extents.empty() ? '_' : 'x', extent);
  }
  return fmt::format("{}_{}{}", entry.op, to_string(entry.problem.dtype), extents);
}

/// Whether `name` contains `filter`, in which `*` matches any text and `?` one character. `fnmatch`
/// would match `?` to one byte, depending on the locale.
bool matches_filter(std::string_view name, std::string_view filter) {
  std::string_view pattern = filter;
  std::string_view rest = name;
  while (!pattern.empty()) {
    if (pattern.front() == '*') {
      filter = pattern = pattern.substr(1);
      name = rest;
      continue;
    }
    if (rest.empty()) return false;
    if (pattern.front() == '?' || pattern.front() == rest.front()) {
      rest.remove_prefix(pattern.front() == '?' ? take_characters(rest, 1).size() : 1);
      pattern.remove_prefix(1);
    } else {
      // Retry what follows the last `*` one character further on.
      rest = name = name.substr(take_characters(name, 1).size());
      pattern = filter;
    }
  }
  return true;
}

void validate_output_names(std::span<const Case> cases, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (find_operators_with(cases, &OperatorInfo::output_index, name).empty()) continue;
    const auto may_produce = [&](const Case& entry) {
      try {
        return is_runnable(entry) &&
               has_any_output(describe(entry.get_operator(), entry.problem), std::span(&name, 1));
      } catch (const Error&) {
        return true;  // The invalid case is reported by itself.
      }
    };
    if (std::ranges::none_of(cases, may_produce)) {
      fail("no case produces the output '{}'; set the attribute that enables it, or omit it", name);
    }
  }
}

}  // namespace

std::vector<CaseResult> select_cases(std::span<const Case> cases, const TestOptions& options) {
  const Shard shard = options.shard;
  if (shard.index < 1 || shard.index > shard.count) {
    fail("shard {}/{} does not exist; shards count from 1, as in 1/4 to 4/4", shard.index,
         shard.count);
  }
  validate_output_names(cases, options.outputs);
  std::vector<CaseResult> selected;
  std::set<std::string_view> unmatched_filters(options.filters.begin(), options.filters.end());
  std::int64_t match_count = 0;
  for (std::size_t position = 0; position < cases.size(); ++position) {
    std::string name = get_case_name(cases[position]);
    bool is_match = options.filters.empty();
    for (const std::string& filter : options.filters) {
      if (!matches_filter(name, filter)) continue;
      is_match = true;
      unmatched_filters.erase(filter);
    }
    if (!is_match || match_count++ % shard.count != shard.index - 1) continue;
    selected.push_back({.position = position, .entry = cases[position]});
    selected.back().entry.name = std::move(name);
  }
  // With no match at all, the test fails because nothing was checked.
  if (match_count > 0 && !unmatched_filters.empty()) {
    fail("the filter '{}' matches no case's name; correct it, or omit it",
         *unmatched_filters.begin());
  }
  return selected;
}

std::vector<const OperatorInfo*> find_operators_with(std::span<const Case> cases, NameLookup lookup,
                                                     std::string_view name) {
  std::set<const OperatorInfo*> visited;
  std::vector<const OperatorInfo*> found;
  std::exception_ptr lookup_error;
  for (const Case& entry : cases) {
    try {
      if (!is_runnable(entry) || !visited.insert(&entry.get_operator()).second) continue;
      static_cast<void>((entry.get_operator().*lookup)(name));
      found.push_back(&entry.get_operator());
    } catch (const Error&) {
      lookup_error = std::current_exception();
    }
  }
  if (found.empty() && lookup_error) std::rethrow_exception(lookup_error);
  return found;
}

}  // namespace npuref::testing
