#include "io/platform_ini.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/files/mapped_file.hpp"

namespace npuref {
namespace {

constexpr std::int64_t kReservedUbBytes = 256;

/// A platform file, read as the vendor's runtime does: of a repeated key or section the first wins,
/// and lines without a value are skipped. INI libraries differ from it in what they take for a
/// comment, a separator and a continuation line.
class PlatformFile {
 public:
  explicit PlatformFile(std::string_view text) {
    Section skipped;
    Section* section = &skipped;
    for (text = without_prefix(text, "\xEF\xBB\xBF"); !text.empty();) {
      const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (trimmed(line).starts_with('[')) {
        if (!line.starts_with('[') || !line.contains(']')) {
          fail("'{:.80}' is not a section header; write [NAME], from the first column", line);
        }
        const auto [entry, is_new] =
            sections_.try_emplace(trimmed(line.substr(1, line.rfind(']') - 1)));
        section = is_new ? &entry->second : &skipped;
      } else if (!line.starts_with('#')) {
        add_line(*section, line);
      }
    }
  }

  /// Empty if there is none.
  [[nodiscard]] std::string_view get_text(std::string_view section_name,
                                          std::string_view key) const {
    const auto section = sections_.find(section_name);
    if (section == sections_.end()) return {};
    const auto& [values, lines] = section->second;
    const auto value = values.find(key);
    if (value == values.end()) {
      // The vendor's runtime would skip such a line, which cannot be what its author meant.
      if (const auto line = lines.find(lowercase(key)); line != lines.end()) {
        fail("section [{0}] has '{1:.80}', but no {2}; write {2}=VALUE", section_name, line->second,
             key);
      }
      return {};
    }
    if (value->second.find_first_of("#;\"'") != std::string::npos) {
      fail(
          "{} in section [{}] is '{:.80}', but this format has no quotes or trailing comments; "
          "remove them",
          key, section_name, value->second);
    }
    return value->second;
  }

  [[nodiscard]] std::int64_t get_integer(std::string_view section, std::string_view key) const {
    const std::string_view value = get_text(section, key);
    if (value.empty()) fail("section [{}] has no {}; add it", section, key);
    const auto number = parse_number<std::int64_t>(value);
    if (!number || *number < 1) {
      fail("{} in section [{}] is '{:.80}', but must be a positive integer; correct it", key,
           section, value);
    }
    return *number;
  }

 private:
  struct Section {
    std::map<std::string_view, std::string_view> values;
    std::map<std::string, std::string_view> lines_by_lowercase_key;  ///< Also those with a colon.
  };

  static void add_line(Section& section, std::string_view line) {
    const std::size_t separator = line.contains('=') ? line.find('=') : line.find(':');
    if (separator == std::string_view::npos) return;
    const std::string_view key = trimmed(line.substr(0, separator));
    const std::string_view value = trimmed(line.substr(separator + 1));
    if (value.empty()) return;
    section.lines_by_lowercase_key.emplace(lowercase(key), trimmed(line));
    if (line[separator] == '=') section.values.emplace(key, value);
  }

  std::map<std::string_view, Section> sections_;
};

SocFamily find_soc_family(std::string_view series, std::string_view architecture) {
  struct Family {
    SocFamily family;
    std::string_view series;
    std::string_view architecture;
  };
  static constexpr auto kFamilies = std::to_array<Family>({
      {SocFamily::ascend910b, "Ascend910B", "2201"},
      {SocFamily::ascend910b, "Ascend910_93", "2201"},
      {SocFamily::ascend310p, "Ascend310P", "2002"},
      {SocFamily::ascend950, "Ascend950", "3510"},
  });
  auto found = std::ranges::find(kFamilies, series, &Family::series);
  if (found == kFamilies.end()) {
    found = std::ranges::find(kFamilies, architecture, &Family::architecture);
  }
  if (found == kFamilies.end()) {
    fail(
        "Short_SoC_version is '{:.80}', which is not modelled; use the file of an Ascend910B (such "
        "as Ascend910B1.ini), Ascend910_93, Ascend310P or Ascend950",
        series);
  }
  if (!architecture.empty() && architecture != found->architecture) {
    fail("NpuArch is '{:.80}', but that of {} is {}; correct one of them", architecture, series,
         found->architecture);
  }
  return found->family;
}

Platform make_platform(const PlatformFile& file) {
  const std::string_view series = file.get_text("version", "Short_SoC_version");
  if (series.empty()) {
    fail("section [version] has no Short_SoC_version; give a platform file, as UTF-8 text");
  }
  Platform platform{.name = lowercase(file.get_text("version", "SoC_version")),
                    .family = find_soc_family(series, file.get_text("version", "NpuArch"))};
  if (platform.name.empty()) platform.name = to_string(platform.family);
  const bool reserves_ub = series == "Ascend910B" || series == "Ascend910_93";
  const bool has_vector_cores = file.get_text("SoCInfo", "core_type_list") == "CubeCore,VectorCore";
  platform.cores =
      file.get_integer("SoCInfo", has_vector_cores ? "vector_core_cnt" : "ai_core_cnt");
  platform.ub_bytes =
      file.get_integer("AICoreSpec", "ub_size") - (reserves_ub ? kReservedUbBytes : 0);
  if (const std::string_view block = file.get_text("AICoreSpec", "ubblock_size");
      !block.empty() && file.get_integer("AICoreSpec", "ubblock_size") != kBlockBytes) {
    fail("ubblock_size is {}, but only {} is modelled; use another SoC", block, kBlockBytes);
  }
  validate(platform);
  return platform;
}

}  // namespace

Platform io::parse_platform_ini(std::string_view text) { return make_platform(PlatformFile(text)); }

Platform read_platform_ini(const std::string& path) {
  const Tensor file = io::read_small_file(path, "platform file");
  try {
    return io::parse_platform_ini(io::text_of(file));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace npuref
