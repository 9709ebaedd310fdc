#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/text.hpp"
#include "io/json_values.hpp"
#include "testing/case_lists/formats.hpp"

namespace npuref {
namespace io {
namespace {

Json format_distribution_json(const Distribution& distribution) {
  Json json = Json::object();
  if (distribution.kind == Distribution::Kind::uniform) {
    // Some patterns take no range.
    if (const Distribution defaults; distribution.pattern.empty() ||
                                     distribution.low != defaults.low ||
                                     distribution.high != defaults.high) {
      json["uniform"] =
          Json::array({io::to_json(distribution.low), io::to_json(distribution.high)});
    }
  } else {
    json["normal"] =
        Json::array({io::to_json(distribution.mean), io::to_json(distribution.deviation)});
  }
  if (distribution.outliers) json["outliers"] = true;
  for (const double special : distribution.specials)
    json["specials"].push_back(io::to_json(special));
  if (!distribution.pattern.empty()) json["pattern"] = distribution.pattern;
  return json;
}

Json format_platform_json(const Platform& platform) {
  if (std::ranges::count(known_platforms(), platform) != 0) return platform.name;
  return io::to_json(platform);
}

/// A misspelt key would otherwise change a case silently.
void require_known_keys(const Json& object, std::initializer_list<std::string_view> known) {
  for (const auto& item : as_object(object)) {
    if (std::ranges::count(known, item.first) == 0) {
      fail("'{:.80}' is not a known key; use {}", item.first, listed(known, std::identity{}));
    }
  }
}

template <class Map, class Read>
void read_members(const Json& object, std::string_view key, Map& into, const Read& read) {
  if_given(object, key, [&](const Json& members) {
    for (const auto& item : as_object(members)) {
      into.emplace(item.first, field(members, item.first, read));
    }
  });
}

Distribution as_distribution(const Json& json) {
  require_known_keys(json, {"uniform", "normal", "outliers", "specials", "pattern"});
  if (json.contains("uniform") && json.contains("normal")) fail("give uniform or normal, not both");
  Distribution distribution;
  const auto read_pair = [&](std::string_view key, double& first, double& second) {
    if_given(json, key, [&](const Json& pair) {
      if (as_array(pair).size() != 2) fail_expecting("two numbers", pair);
      first = as_real(pair[0]);
      second = as_real(pair[1]);
    });
  };
  read_pair("uniform", distribution.low, distribution.high);
  read_pair("normal", distribution.mean, distribution.deviation);
  if (!member(json, "normal").is_null()) distribution.kind = Distribution::Kind::normal;
  if_given(json, "outliers", [&](const Json& flag) { distribution.outliers = as_flag(flag); });
  if_given(json, "specials", [&](const Json& specials) {
    for (const Json& special : as_array(specials))
      distribution.specials.push_back(as_real(special));
  });
  if_given(json, "pattern", [&](const Json& name) { distribution.pattern = as_text(name); });
  return distribution;
}

Platform as_platform(const Json& json) {
  if (!json.is_object()) return find_platform(as_text(json));
  require_known_keys(json, {"name", "family", "cores", "ub_bytes"});
  Platform platform = find_platform(field(json, "family", as_text));
  if_given(json, "name", [&](const Json& name) { platform.name = as_text(name); });
  if_given(json, "cores", [&](const Json& cores) { platform.cores = as_integer(cores); });
  if_given(json, "ub_bytes", [&](const Json& bytes) { platform.ub_bytes = as_integer(bytes); });
  validate(platform);
  return platform;
}

Json parse_line(std::string_view line) {
  require_entry_size(line.size());
  try {
    return Json::parse(line, ParseGuard());
  } catch (const Json::exception& error) {
    fail("{}; write each case as one object on one line", cause_of(error));
  }
}

Case read_line(std::string_view line, std::uint64_t default_seed) {
  const Json json = parse_line(line);
  require_known_keys(json, {"op", "dtype", "shape", "attrs", "name", "seed", "soc", "input_dtypes",
                            "values", "adapted", "skip", "error"});
  Case entry{.op = field(json, "op", as_text),
             .problem = {field(json, "dtype", as_dtype), field(json, "shape", as_shape)},
             .inputs = {.seed = default_seed}};
  read_members(json, "attrs", entry.problem.attributes, as_attribute);
  read_members(json, "input_dtypes", entry.problem.input_dtypes, as_dtype);
  read_members(json, "values", entry.inputs.distributions, as_distribution);
  if_given(json, "name", [&](const Json& name) { entry.name = as_text(name); });
  if_given(json, "soc", [&](const Json& soc) { entry.problem.platform = as_platform(soc); });
  if_given(json, "seed", [&](const Json& seed) { entry.inputs.seed = as_seed(seed); });
  if_given(json, "adapted", [&](const Json& notes) {
    for (const Json& note : as_array(notes)) entry.adaptations.push_back(as_text(note));
  });
  if_given(json, "skip", [&](const Json& reason) {
    entry.skip_reason = as_text(reason);
    if (entry.skip_reason == "") fail("the reason is empty; give one, or omit the key");
  });
  if_given(json, "error", [&](const Json& message) { entry.error = as_text(message); });
  for (auto& [name, value] : entry.problem.attributes) {
    const auto real = parse_number<double>(to_string(value));
    if (real && !std::isfinite(*real)) value = *real;
  }
  return entry;
}

}  // namespace

void read_json_lines(std::string_view text, ListBuilder& list) {
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty() || line.starts_with('#')) continue;
    within(format_line_number(number),
           [&] { list.add_case(read_line(line, list.get_next_seed())); });
  }
}

}  // namespace io

std::string to_json_line(const Case& entry) {
  using namespace io;
  const Problem& problem = entry.problem;
  const auto extents = problem.shape.extents();
  Json json = {{"op", entry.op},
               {"dtype", to_string(problem.dtype)},
               {"shape", std::vector(extents.begin(), extents.end())},
               {"attrs", Json::object()}};
  for (const auto& [name, value] : problem.attributes) json["attrs"][name] = io::to_json(value);
  if (!entry.name.empty()) json["name"] = entry.name;
  json["seed"] = entry.inputs.seed;
  if (problem.platform) json["soc"] = format_platform_json(*problem.platform);
  for (const auto& [name, dtype] : problem.input_dtypes) {
    json["input_dtypes"][name] = to_string(dtype);
  }
  for (const auto& [name, distribution] : entry.inputs.distributions) {
    json["values"][name] = format_distribution_json(distribution);
  }
  if (!entry.adaptations.empty()) json["adapted"] = entry.adaptations;
  if (entry.skip_reason) json["skip"] = *entry.skip_reason;
  if (entry.error) json["error"] = *entry.error;
  return dump(json);
}

Case parse_case(std::string_view json_line) { return io::read_line(json_line, 0); }

}  // namespace npuref
