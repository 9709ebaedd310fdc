#include <npuref/cases/list.hpp>

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <utility>

#include <npuref/input_builder.hpp>
#include <npuref/run.hpp>

#include "core/text.hpp"
#include "io/files/mapped_file.hpp"
#include "io/json.hpp"
#include "testing/case_lists/formats.hpp"

namespace npuref {
namespace io {
namespace {

/// A name and its alias would otherwise override each other silently.
template <class Map>
void reject_aliased_keys(const Map& map, const OperatorInfo& op,
                         std::size_t (OperatorInfo::*lookup)(std::string_view) const) {
  std::map<std::size_t, std::string_view> names;
  for (const auto& item : map) {
    const auto [found, is_new] = names.emplace((op.*lookup)(item.first), item.first);
    if (!is_new) fail("{} and {} are the same; keep one", found->second, item.first);
  }
}

/// @throws Error unless the case is a valid problem, with distributions that its inputs can have.
void validate_case(Case& entry) {
  if (entry.skip_reason || entry.error) return;
  const Call call = describe(entry.get_operator(), entry.problem);
  reject_aliased_keys(entry.problem.attributes, call.op(), &OperatorInfo::attribute_index);
  reject_aliased_keys(entry.problem.input_dtypes, call.op(), &OperatorInfo::input_index);
  reject_aliased_keys(entry.inputs.distributions, call.op(), &OperatorInfo::input_index);
  if (!call.op().has_part(Part::reference)) {
    // The list is valid, since `npuref cases` writes such ones.
    entry.error = fmt::format("{} has no reference, so nothing can be checked", entry.op);
    return;
  }
  static_cast<void>(infer_outputs(call));
  static_cast<void>(InputBuilder(call, entry.inputs));
}

void require_utf8(std::string_view text) {
  if (text.contains('\0')) {
    fail("it contains NUL bytes, as UTF-16 text and workbooks do; save it as UTF-8 text");
  }
  std::int64_t line = 1;
  try {
    for (; !text.empty(); ++line) static_cast<void>(Json(take_line(text)).dump());
  } catch (const Json::type_error&) {
    fail(
        "line {}: the encoding is not UTF-8; Excel saves CSV in a legacy one, such as GBK, unless "
        "you choose \"CSV UTF-8\"",
        line);
  }
}

void read_any_format(std::string_view text, ListBuilder& list) {
  if (std::ssize(text) > limits::kListBytes) {
    fail("a list may have at most {} bytes; split it", limits::kListBytes);
  }
  require_utf8(text);
  text = without_prefix(text, "\xEF\xBB\xBF");
  std::string_view first;
  for (std::string_view rest = text; !rest.empty() && (first.empty() || first.starts_with('#'));) {
    first = trimmed(take_line(rest));
  }
  if (first.empty() || first.starts_with('#')) return;
  if (first.starts_with('{')) return read_json_lines(text, list);
  if (first.starts_with('[')) return read_atk(text, list);
  read_ttk(text, list);
}

/// Reads descriptor 0 from its current offset. Opening /dev/stdin would fail on a socket, block on
/// a named pipe that its writer has closed, and rewind a file.
std::string read_standard_input() {
  std::string text;
  std::array<char, std::size_t{64} << 10> chunk;
  while (std::ssize(text) <= limits::kListBytes) {
    const ssize_t byte_count = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (byte_count == 0) break;
    if (byte_count > 0) {
      text.append(chunk.data(), byte_count);
    } else if (errno == EAGAIN) {
      pollfd request{.fd = STDIN_FILENO, .events = POLLIN};
      poll(&request, 1, /*timeout=*/-1);
    } else if (errno != EINTR) {
      fail_on_file("read", "standard input", "pipe a list into it, or give the path of a file");
    }
  }
  return text;
}

}  // namespace

void ListBuilder::add_case(Case entry) {
  validate_case(entry);
  append_case(std::move(entry));
}

void ListBuilder::add_vendor_entry(std::int64_t line, FunctionRef<void(VendorEntry&)> read_entry) {
  VendorEntry entry{.seed = get_next_seed()};
  Case result;
  try {
    read_entry(entry);
    if (!entry.skip_reason) result = adapt_entry(entry);
    result.skip_reason = entry.skip_reason;
    validate_case(result);
  } catch (const Error& error) {
    result = Case();
    result.error = fmt::format("{}: {}", format_line_number(line), error.what());
  }
  result.name = entry.name;
  result.inputs.seed = entry.seed;
  if (result.op.empty()) result.op = entry.op;
  append_case(std::move(result));
}

void ListBuilder::append_case(Case entry) {
  if (std::ssize(cases_) >= limits::kListCases) {
    fail("a list may have at most {} cases; split it", limits::kListCases);
  }
  if (entry.name.empty()) {
    entry.name = fmt::format("{}.{}", entry.op.empty() ? "entry" : entry.op, cases_.size());
  }
  cases_.push_back(std::move(entry));
}

std::string_view take_line(std::string_view& text) {
  const auto* end =
      std::ranges::find_if(text, [](char each) { return each == '\n' || each == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text = without_prefix(without_prefix(text, "\r"), "\n");
  return line;
}

void require_entry_size(std::size_t bytes) {
  if (std::cmp_greater(bytes, limits::kListEntryBytes)) {
    fail("an entry may have at most {} bytes; shorten it, or close a quote that was left open",
         limits::kListEntryBytes);
  }
}

}  // namespace io

std::vector<Case> parse_case_list(std::string_view text, std::string_view source,
                                  const ListOptions& options) {
  io::ListBuilder list(options);
  io::within(source, [&] { io::read_any_format(text, list); });
  return list.take_cases();
}

std::vector<Case> read_case_list(const std::string& path, const ListOptions& options) {
  if (path == "-" || path == "/dev/stdin") {
    return parse_case_list(io::read_standard_input(), "standard input", options);
  }
  return parse_case_list(io::text_of(io::read_file(path, limits::kListBytes)), path, options);
}

}  // namespace npuref
