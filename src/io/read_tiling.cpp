#include <npuref/tiling/read.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/files/mapped_file.hpp"
#include "io/json_keys.hpp"
#include "io/json_values.hpp"
#include "operator/entry.hpp"
#include "operator/operator.hpp"
#include "operator/validation.hpp"
#include "tiling/launch_values.hpp"

namespace npuref {
namespace {

using io::Json;

constexpr std::size_t kWordBytes = 8;
constexpr std::size_t kMaxQuotedBytes = 40;

std::size_t get_padded_bytes(RecordLayout layout) { return Tiling(layout).bytes().size(); }

/// A signed or unsigned 64-bit number, as its bits.
std::optional<std::int64_t> parse_word(std::string_view text) {
  if (const auto word = parse_number<std::uint64_t>(text)) return static_cast<std::int64_t>(*word);
  return parse_number<std::int64_t>(text);
}

std::string parse_words(std::string_view text) {
  // Quotes and a semicolon come along when the string is copied from a test's source.
  constexpr std::string_view kSeparators = " \t\r\n\",;";
  std::string bytes;
  for (std::size_t offset = 0;
       (offset = text.find_first_not_of(kSeparators, offset)) != std::string_view::npos;) {
    const std::string_view token =
        text.substr(offset, text.find_first_of(kSeparators, offset) - offset);
    const std::optional<std::int64_t> word = parse_word(token);
    if (!word) {
      fail(
          "word {} of the record is '{}', which is no 64-bit decimal number; give words, raw "
          "bytes, or what plan --json printed",
          bytes.size() / kWordBytes + 1, token.substr(0, kMaxQuotedBytes));
    }
    bytes.append(reinterpret_cast<const char*>(&*word), kWordBytes);
    offset += token.size();
  }
  return bytes;
}

std::int64_t parse_integer_field(std::string_view name, const Json& value) {
  constexpr double kMaxExactInteger = 0x1p53;
  std::optional<std::int64_t> number;
  if (value.is_number_integer()) number = value.get<std::int64_t>();
  if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
  if (value.is_string()) number = parse_word(value.get<std::string>());
  if (value.is_number_float()) {
    const auto real = value.get<double>();
    if (real == std::trunc(real) && std::abs(real) < kMaxExactInteger) {
      number = static_cast<std::int64_t>(real);
    }
  }
  if (!number) {
    fail("{} is {}, but must be a whole number of at most 64 bits; correct it", name,
         value.is_primitive() ? value.dump().substr(0, kMaxQuotedBytes)
                              : fmt::format("an {}", value.type_name()));
  }
  return *number;
}

/// An f32 field is given by its bits, or by its value if that is written as a fraction.
std::int64_t parse_field_value(const FieldInfo& field, const Json& value) {
  if (field.type == DType::f32 && value.is_number_float()) {
    return std::bit_cast<std::uint32_t>(value.get<float>());
  }
  return parse_integer_field(field.name, value);
}

/// Reads the tiling data of one call.
class TilingDataReader {
 public:
  TilingDataReader(const Call& call, const TilingOverrides& overrides)
      : call_(call), overrides_(overrides) {}

  Tiling read_json(const Json& document) {
    const auto fields = document.find("fields");
    if (fields == document.end() || !fields->is_object()) {
      fail("the record has no object \"fields\"; give what plan --json printed");
    }
    for (const auto& [name, member] : kLaunchValues) {
      const auto value = document.find(std::string(name));
      if (value == document.end() || value->is_null()) continue;
      launch_.*member = parse_integer_field(name, *value);
      if (launch_.*member < 0)
        fail("{} is {}, but must be from 0 to 2^63 - 1", name, value->dump());
    }
    const std::vector<RecordLayout> known = find_layouts();
    const auto mismatches = [&](RecordLayout layout) {
      const auto given = std::ranges::count_if(layout, [&](const FieldInfo& field) {
        return fields->contains(std::string(field.name));
      });
      return std::ssize(layout) + std::ssize(*fields) - 2 * given;
    };
    Tiling tiling(std::ranges::min(known, {}, mismatches));
    for (const auto& item : fields->items()) {
      tiling.set(item.key(), parse_field_value(tiling.field(item.key()), item.value()));
    }
    for (const FieldInfo& field : tiling.layout()) {
      if (!fields->contains(std::string(field.name))) {
        fail("the record lacks the field {} ({}); add it", field.name, field.meaning);
      }
    }
    validate_other_keys(document, tiling);
    return add_launch_values(std::move(tiling));
  }

  Tiling read_bytes(std::string_view content, bool were_words) {
    const auto bytes = std::as_bytes(std::span(content));
    const std::vector<RecordLayout> known = find_layouts();
    std::vector<Tiling> candidates;
    for (const RecordLayout layout : known) {
      if (bytes.size() >= packed_bytes(layout) && bytes.size() <= get_padded_bytes(layout)) {
        candidates.emplace_back(layout, bytes);
      }
    }
    if (candidates.empty()) {
      const std::size_t unit = were_words ? kWordBytes : 1;
      std::set<std::size_t> sizes;
      for (const RecordLayout layout : known) {
        sizes.insert({get_padded_bytes(layout) / unit, (packed_bytes(layout) + unit - 1) / unit});
      }
      fail("the record has {} {}, but one for tiling key {} has {}; {}", bytes.size() / unit,
           were_words ? "words" : "bytes", launch_.tiling_key,
           listed(sizes, [](std::size_t size) { return std::to_string(size); }),
           content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")
               ? "it looks like UTF-16 text, so save it as UTF-8"
               : "check the operator, the SoC and the key");
    }
    return add_launch_values(std::ranges::max(
        candidates, {}, [&](const Tiling& candidate) { return score_layout(candidate, bytes); }));
  }

 private:
  /// What `plan --json` prints beside the tiling data may stay, but must not hide an edit.
  void validate_other_keys(const Json& document, const Tiling& tiling) const {
    io::require_known_keys(
        document, {"fields", "tiling_key", "block_dim", "workspace_bytes", "op", "soc", "strategy",
                   "vendor_tiling", "hazard", "hex", "words", "ub_peak_bytes", "unit", "split",
                   "min_tmp_bytes", "max_tmp_bytes"});
    io::if_given(document, "op", [&](const Json& name) {
      if (find_operator(io::as_text(name)).name != call_.op().name) {
        fail("the tiling data is for {}; give that of {}", io::as_text(name), call_.op().name);
      }
    });
    // `hex` and `words` are stale after an edit of `fields`, but still agree with each other.
    const Json& hex = io::member(document, "hex");
    const Json& words = io::member(document, "words");
    if (hex.is_string() && words.is_string() && tiling.hex() == planned_.hex() &&
        (hex == tiling.hex()) != (trimmed(io::as_text(words)) == trimmed(tiling.words()))) {
      fail(
          "only \"{0}\" was edited, but \"fields\" is what counts; edit that, or give the words "
          "or the raw bytes as a file of their own",
          hex == tiling.hex() ? "words" : "hex");
    }
  }

  std::vector<RecordLayout> find_layouts() {
    if (overrides_.tiling_key != Tiling::kNotGiven) launch_.tiling_key = overrides_.tiling_key;
    if (overrides_.block_dim != Tiling::kNotGiven) launch_.block_dim = overrides_.block_dim;
    try {
      planned_ = plan(call_).tiling;
    } catch (const NoPlanError&) {
      if (launch_.tiling_key == Tiling::kNotGiven) throw;
    }
    if (launch_.tiling_key == Tiling::kNotGiven) launch_.tiling_key = planned_.tiling_key;
    return get_tiling_layouts(BoundCall(call_), launch_.tiling_key);
  }

  /// Layouts of one size differ in where they pad. The right one finds its padding zero, and more
  /// of its fields as the planner has them.
  [[nodiscard]] std::int64_t score_layout(const Tiling& candidate,
                                          std::span<const std::byte> bytes) const {
    const bool clean = std::ranges::equal(candidate.bytes().first(bytes.size()), bytes);
    return (clean ? 1 : 0) + std::ranges::count_if(candidate.layout(), [&](const FieldInfo& field) {
             return planned_.has_field(field.name) &&
                    planned_.get(field.name) == candidate.get(field.name);
           });
  }

  [[nodiscard]] Tiling add_launch_values(Tiling tiling) const {
    for (const LaunchValue& value : kLaunchValues) tiling.*value.member = launch_.*value.member;
    return tiling;
  }

  const Call& call_;
  const TilingOverrides& overrides_;
  Tiling launch_;  ///< Only its key, block dim and workspace size are used.
  Tiling planned_;
};

/// The small numbers of raw tiling data always leave it with zero bytes.
bool is_text(std::string_view content) {
  return std::ranges::none_of(content, [](char byte) { return byte == '\0' || byte == '\xFF'; });
}

}  // namespace

Tiling parse_tiling(const Call& call, std::string_view content, const TilingOverrides& overrides) {
  return enter(call.op(), [&] {
    require_planner(call);
    TilingDataReader reader(call, overrides);
    if (!is_text(content)) return reader.read_bytes(content, false);
    const std::string_view text = trimmed(without_prefix(content, "\xEF\xBB\xBF"));
    if (text.find('{') == std::string_view::npos) {
      return reader.read_bytes(parse_words(text), true);
    }
    return reader.read_json(io::within("the record", [&] { return io::parse_document(content); }));
  });
}

Tiling read_tiling(const Call& call, const std::string& path, const TilingOverrides& overrides) {
  return parse_tiling(call, io::text_of(io::read_small_file(path, "tiling record")), overrides);
}

}  // namespace npuref
