#pragma once

#include <cmath>
#include <string>

#include <nlohmann/json.hpp>

#include <npuref/attributes.hpp>
#include <npuref/platform.hpp>

namespace npuref::io {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as a path may hold, become U+FFFD.
[[nodiscard]] inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

[[nodiscard]] inline Json to_json(const AttributeValue& value) {
  if (std::holds_alternative<std::monostate>(value)) return nullptr;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return *whole;
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&value)) return *list;
  // JSON has no infinity or NaN; attributes read those from text.
  if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isfinite(*real)) {
    return *real;
  }
  return to_string(value);
}

[[nodiscard]] inline Json to_json(const Platform& platform) {
  return {{"name", platform.name},
          {"family", to_string(platform.family)},
          {"cores", platform.cores},
          {"ub_bytes", platform.ub_bytes}};
}

}  // namespace npuref::io
