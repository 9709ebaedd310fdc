#include "cli/command.hpp"

#include <algorithm>

namespace npuref::cli {

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const std::vector<std::string> given = all(name);
  return given.empty() ? std::nullopt : std::optional(given.back());
}

Arguments::Pairs Arguments::pairs(
    std::string_view name,
    const std::function<std::string(const std::string&)>& resolve_name) const {
  Pairs found;
  for (const std::string& word : all(name)) {
    const std::size_t equals = word.find('=');
    std::string key(trimmed(std::string_view(word).substr(0, equals)));
    if (equals == std::string::npos || key.empty()) {
      fail("{} is '{}', which names nothing; write {} NAME=VALUE", name, word, name);
    }
    if (trimmed(std::string_view(word).substr(equals + 1)).empty()) {
      fail("{0} gives {1} an empty value; write {0} {1}=VALUE, or omit it", name, key);
    }
    if (resolve_name) key = resolve_name(key);
    if (std::ranges::count(found, key, &Pairs::value_type::first) != 0) {
      fail("{} gives {} twice; give it once", name, key);
    }
    found.emplace_back(key, word.substr(equals + 1));
  }
  return found;
}

}  // namespace npuref::cli
