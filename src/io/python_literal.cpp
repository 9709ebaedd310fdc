#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/json_values.hpp"

namespace npuref::io {
namespace {

/// For example "-inf" from "-np.inf".
std::string remove_module_name(std::string word) {
  const std::size_t start = word.starts_with('-') ? 1 : 0;
  for (const std::string_view prefix : {"np.", "numpy.", "math.", "torch."}) {
    if (word.substr(start).starts_with(prefix)) return word.erase(start, prefix.size());
  }
  return word;
}

// NOLINTBEGIN(misc-no-recursion): `require_nesting` bounds the depth.
class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  Json parse_all() {
    Json parsed = parse_value(0);
    if (take(",")) {
      parsed = Json::array({std::move(parsed)});
      do {
        if (!trimmed(rest_).empty()) parsed.push_back(parse_value(1));
      } while (take(","));
    }
    if (!trimmed(rest_).empty()) throw_syntax_error("the end of the cell");
    return parsed;
  }

 private:
  [[noreturn]] void throw_syntax_error(std::string_view expected) const {
    fail("expected {} at {}; write the cell as Python prints it", expected,
         trimmed(rest_).empty() ? "its end" : fmt::format("'{:.30}'", trimmed(rest_)));
  }

  bool take(std::string_view token) {
    rest_ = trimmed(rest_);
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  template <class ReadItem>
  void parse_items(std::string_view closer, int depth, const ReadItem& read_item) {
    require_nesting(depth);
    while (!take(closer)) {
      read_item();
      if (take(closer)) return;
      if (!take(",")) throw_syntax_error(fmt::format("',' or '{}'", closer));
    }
  }

  Json parse_sequence(std::string_view closer, int depth) {
    Json array = Json::array();
    parse_items(closer, depth, [&] { array.push_back(parse_value(depth)); });
    return array;
  }

  Json parse_dict(int depth) {
    Json object = Json::object();
    parse_items("}", depth, [&] {
      const std::string key = as_text(parse_value(depth));
      if (!take(":")) throw_syntax_error("':'");
      if (!object.emplace(key, parse_value(depth)).second)
        fail("'{}' is given twice; keep one", key);
    });
    return object;
  }

  Json parse_string(char quote) {
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) throw_syntax_error("a closing quote");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  Json parse_word() {
    const std::size_t end = std::min(rest_.find_first_of(",:)]} \t\r\n"), rest_.size());
    const std::string_view word = rest_.substr(0, end);
    const std::string text = lowercase(word);
    constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
    Json parsed;
    if (const auto integer = parse_number<std::int64_t>(text)) {
      // In Python, -0 is 0. A signed 0 would stand for JSON's -0.
      parsed = *integer < 0 ? Json(*integer) : Json(static_cast<std::uint64_t>(*integer));
    } else if (const auto real = parse_number<double>(remove_module_name(text))) {
      parsed = *real;
    } else if (text == "true" || text == "false") {
      parsed = text == "true";
    } else if (text.empty() || text.find_first_not_of(kNameCharacters) != std::string::npos) {
      throw_syntax_error("a number, True, False, None, a bracket or text in straight quotes");
    } else if (text != "none") {
      parsed = word;
    }
    rest_.remove_prefix(end);
    return parsed;
  }

  Json parse_value(int depth) {
    if (take("(")) return parse_sequence(")", depth + 1);
    if (take("[")) return parse_sequence("]", depth + 1);
    if (take("{")) return parse_dict(depth + 1);
    if (take("'")) return parse_string('\'');
    if (take("\"")) return parse_string('"');
    const bool is_negated = take("-float(");
    if (!is_negated && !take("float(")) return parse_word();
    require_nesting(depth + 1);
    const double real = as_real(parse_value(depth + 1));
    if (!take(")")) throw_syntax_error("')'");
    return is_negated ? -real : real;
  }

  std::string_view rest_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Json parse_python_literal(std::string_view text) { return LiteralParser(text).parse_all(); }

}  // namespace npuref::io
