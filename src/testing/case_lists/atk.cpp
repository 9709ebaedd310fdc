#include <algorithm>
#include <array>
#include <functional>
#include <sstream>

#include "core/text.hpp"
#include "io/json_values.hpp"
#include "testing/case_lists/formats.hpp"
#include "testing/case_lists/spelling.hpp"

namespace npuref::io {
namespace {

/// False for null, and for an empty string, array or object.
bool has_content(const Json& value) {
  return value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty();
}

constexpr auto kReadEntryKeys = std::to_array<std::string_view>(
    {"id", "aclnn_name", "inputs", "default_seed", "expected_error_msg"});
constexpr auto kReadInputKeys =
    std::to_array<std::string_view>({"name", "type", "dtype", "shape", "range_values"});
/// These label an entry or an input, or name ATK's scripts. They affect neither data nor verdict.
constexpr auto kDescriptiveKeys = std::to_array<std::string_view>(
    {"name", "api", "version", "required", "backward", "save_name", "uuid", "triton_name",
     "kernel_name", "is_boundary", "downloaded"});

/// Adds to `unread` the keys that have a value and are not read.
void collect_unread_keys(const Json& object, std::span<const std::string_view> read_keys,
                         std::vector<std::string>& unread) {
  for (const auto& [key, value] : as_object(object)) {
    if (std::ranges::contains(read_keys, key) || std::ranges::contains(kDescriptiveKeys, key) ||
        key.ends_with("api_type")) {
      continue;
    }
    reject_misspelt_field("key", key, read_keys);
    if (has_content(value) && !std::ranges::contains(unread, key)) unread.push_back(key);
  }
}

/// One value or [low, high], as a list of one or two.
Json get_range_ends(const Json& range) {
  const Json& inner = range.is_array() && range.size() == 1 ? range[0] : range;
  if (!inner.is_array()) return Json::array({inner});
  if (inner.empty() || inner.size() > 2) fail_expecting("a value, or [low, high]", range);
  return inner;
}

/// A pair of booleans may come in either order.
std::pair<double, double> parse_real_range(const Json& ends) {
  if (!ends.front().is_boolean()) return {as_real(ends.front()), as_real(ends.back())};
  const bool first = as_flag(ends.front());
  const bool last = as_flag(ends.back());
  return {first && last, first || last};
}

/// For example {"name": "nd", "mean": [-100, 100], "std": [1, 25]}.
Distribution draw_normal_distribution(const Json& range, VendorEntry& entry) {
  if (member(range, "name") != "nd" || range.size() != 3) {
    fail_expecting(R"({"name": "nd", "mean": ..., "std": ...})", range);
  }
  std::uint64_t counter = (std::uint64_t{1} << 32U) + (2 * entry.inputs.size());
  const auto draw = [&](const Json& parameter) {
    const auto [low, high] = parse_real_range(get_range_ends(parameter));
    return entry.draw_real(counter++, low, high);
  };
  return {.kind = Distribution::Kind::normal,
          .mean = field(range, "mean", draw),
          .deviation = field(range, "std", draw)};
}

void read_tensor_values(const Json& range, VendorEntry& entry) {
  VendorTensor& tensor = entry.inputs.back();
  const Json ends = get_range_ends(range);
  if (ends.front().is_object()) {
    tensor.values = draw_normal_distribution(ends.front(), entry);
  } else if (ends.front() == "null") {
    tensor.has_null_range = true;
  } else if (ends.front() != ends.back() ||
             (!ends.front().is_null() && ends.front() != "default")) {
    const auto [low, high] = parse_real_range(ends);
    tensor.values = {.low = low, .high = high};
  }
}

VendorAttribute read_attribute(const std::string& name, const Json& range) {
  const Json ends = get_range_ends(range);
  if (ends.front() == "null" || ends.front() == "default") return {name, {}};
  if (ends.front() == ends.back()) return {name, as_attribute(ends.front())};
  const auto [low, high] = parse_real_range(ends);
  return {name, low, high};
}

void read_input(const Json& input, VendorEntry& entry) {
  const std::string name = field(input, "name", as_text);
  const std::string type = lowercase(trimmed(field(input, "type", as_text)));
  if (type == "tensor") {
    entry.inputs.push_back({name, field(input, "dtype", as_text), {}});
    if_given(input, "shape",
             [&](const Json& shape) { entry.inputs.back().extents = as_extents(shape); });
    field(input, "range_values", [&](const Json& range) { read_tensor_values(range, entry); });
  } else if (type == "attr" || type == "scalar") {
    entry.attributes.push_back(field(
        input, "range_values", [&](const Json& range) { return read_attribute(name, range); }));
  } else {
    fail("{} has the type '{}'; use tensor, scalar or attr", name, type);
  }
}

/// ATK writes a list of integers as a list of inputs, one for each element.
VendorAttribute read_list_attribute(const Json& elements) {
  std::vector<std::int64_t> values;
  for (const Json& element : elements) {
    if (!field(element, "type", as_text).starts_with("attr")) {
      fail("it is a list of tensors or scalars; give a single one");
    }
    values.push_back(field(element, "range_values", [](const Json& range) {
      const Json ends = get_range_ends(range);
      return as_integer(ends.front() == ends.back() ? ends.front() : range);
    }));
  }
  if (values.empty()) fail("it is a list with no element, and so has no name; omit it");
  return {field(elements.front(), "name", as_text), values};
}

void read_atk_entry(const Json& json, VendorEntry& entry) {
  std::vector<std::string> unread_keys;
  if (member(json, "aclnn_name").is_null()) collect_unread_keys(json, kReadEntryKeys, unread_keys);
  entry.op = field(json, "aclnn_name", as_text);
  if_given(json, "id", [&](const Json& id) {
    entry.name = fmt::format("{}.{}", entry.op,
                             id.is_string() ? as_text(id) : std::to_string(as_integer(id)));
  });
  if (entry.skip_other_operator()) return;
  if (has_content(member(json, "expected_error_msg"))) {
    entry.skip_reason = "the list expects an error from it, not outputs";
    return;
  }
  collect_unread_keys(json, kReadEntryKeys, unread_keys);
  if_given(json, "default_seed", [&](const Json& seed) { entry.seed = as_seed(seed); });
  int position = 0;
  for (const Json& input : field(json, "inputs", as_array)) {
    within(fmt::format("input {}", ++position), [&] {
      if (input.is_array()) return entry.attributes.push_back(read_list_attribute(input));
      collect_unread_keys(input, kReadInputKeys, unread_keys);
      read_input(input, entry);
    });
  }
  if (!unread_keys.empty()) {
    entry.adaptations.push_back("ignored the keys " + listed(unread_keys, std::identity()));
  }
}

}  // namespace

void read_atk(std::string_view text, ListBuilder& list) {
  std::istringstream stream{std::string(text)};
  const auto get_offset = [&] {
    return static_cast<std::size_t>(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  };
  // The line of the byte before `end`, which never decreases.
  auto get_line = [text, line = std::int64_t{1},
                   counted = std::size_t{0}](std::size_t end) mutable {
    for (; counted + 1 < end; ++counted) line += text[counted] == '\n' ? 1 : 0;
    return line;
  };
  ParseGuard guard;
  std::size_t entry_start = 0;
  // Each entry is dropped once it is read, so the whole tree is never held.
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (depth <= 1 && event != object_end && event != array_end) entry_start = get_offset();
    guard(depth, event, parsed);
    require_entry_size(get_offset() - entry_start);
    if (depth != 1 || event == object_start || event == array_start) return true;
    if (parsed.contains("op")) {
      fail("cases with an \"op\" go one on each line, with no list around them");
    }
    list.add_vendor_entry(get_line(entry_start),
                          [&](VendorEntry& entry) { read_atk_entry(parsed, entry); });
    return false;
  };
  try {
    [[maybe_unused]] const Json emptied = Json::parse(stream, on_event);
  } catch (const Json::exception& error) {
    fail("line {}: {}", get_line(get_offset()), cause_of(error));
  } catch (const Error& error) {
    fail("line {}: {}", get_line(entry_start), error.what());
  }
}

}  // namespace npuref::io
