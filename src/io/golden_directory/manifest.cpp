#include "io/golden_directory/manifest.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <npuref/runtime.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/files/mapped_file.hpp"
#include "io/files/staged_files.hpp"
#include "io/json_keys.hpp"
#include "io/json_values.hpp"

namespace npuref::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "npuref-golden";
constexpr std::int64_t kVersion = 1;

/// `output` and `got` occur in the case directories of `test`.
constexpr std::array<std::string_view, 8> kRoles = {"input",  "golden", "float64", "baseline",
                                                    "tiling", "ttk",    "output",  "got"};

bool stays_within(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() && std::ranges::count(relative, "..") == 0;
}

GoldenFolder::Entry parse_manifest_entry(const Json& json) {
  GoldenFolder::Entry entry{
      .role = field(json, "role", as_text),
      .name = field(json, "name", as_text),
      .path = field(json, "path", as_text),
      .spec = {field(json, "dtype", as_dtype), field(json, "shape", as_shape)},
      .checksum = field(json, "xxh3", as_text)};
  if_given(json, "borrowed", [&](const Json& flag) { entry.borrowed = as_flag(flag); });
  require_known_keys(json, {"role", "name", "path", "dtype", "shape", "xxh3", "borrowed"});
  if (!stays_within(entry.path) || entry.path.contains('\0')) {
    fail("it lists '{}', which is outside its directory", entry.path);
  }
  if (!std::ranges::contains(kRoles, entry.role)) {
    fail("'{}' has the role '{}', which is none of {}", entry.path, entry.role,
         listed(kRoles, std::identity()));
  }
  return entry;
}

Platform parse_manifest_platform(const Json& json) {
  Platform platform{field(json, "name", as_text),
                    find_platform(field(json, "family", as_text)).family,
                    field(json, "cores", as_integer), field(json, "ub_bytes", as_integer)};
  require_known_keys(json, {"name", "family", "cores", "ub_bytes"});
  return platform;
}

void require_distinct_entries(const std::vector<GoldenFolder::Entry>& entries) {
  std::set<fs::path> paths;
  std::set<std::pair<std::string, std::string>> names;
  for (const GoldenFolder::Entry& entry : entries) {
    if (!paths.insert(fs::path(entry.path).lexically_normal()).second) {
      fail("it lists '{}' twice", entry.path);
    }
    // The role ttk has both inputs and outputs, which may share a name.
    if (entry.role != "ttk" && !names.emplace(entry.role, entry.name).second) {
      fail("it lists the {} {} twice", entry.role, entry.name);
    }
  }
}

Manifest parse_manifest_object(const Json& json) {
  if (!json.contains("format") || json.at("format") != kFormat) {
    fail("its format is not '{}'", kFormat);
  }
  if (const auto found = field(json, "version", as_integer); found != kVersion) {
    fail("it has version {}, and npuref {} reads version {}, so a later npuref may read it", found,
         version(), kVersion);
  }
  require_known_keys(json, {"format", "version", "written_by", "operator", "attributes", "platform",
                            "seed", "command", "files", "problem_xxh3"});
  Manifest manifest{.op = field(json, "operator", as_text),
                    .platform = field(json, "platform", parse_manifest_platform),
                    .command = field(json, "command", as_text)};
  if_given(json, "seed", [&](const Json& seed) { manifest.seed = as_seed(seed); });
  if_given(json, "problem_xxh3",
           [&](const Json& checksum) { manifest.problem_checksum = as_text(checksum); });
  for (const auto& item : field(json, "attributes", as_object)) {
    manifest.attributes[item.first] = within(item.first, [&] { return as_attribute(item.second); });
  }
  for (const Json& file : field(json, "files", as_array)) {
    manifest.files.push_back(parse_manifest_entry(file));
  }
  require_distinct_entries(manifest.files);
  return manifest;
}

class ChecksumState {
 public:
  ChecksumState() { XXH3_64bits_reset(&state_); }

  ChecksumState& add(std::string_view bytes) {
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
    return *this;
  }
  [[nodiscard]] std::string to_string() const {
    return fmt::format("{:016x}", XXH3_64bits_digest(&state_));
  }

 private:
  XXH3_state_t state_{};
};

/// A JSON tool may rewrite 2.0 as 2 or "2", and -0.0 as 0.
std::string format_canonically(const AttributeValue& value) {
  Json json = to_json(value);
  if (json.is_string()) {
    if (const auto number = parse_number<double>(as_text(json))) json = *number;
  }
  return json.is_number_float() ? fmt::format("{:.19g}", json.get<double>() + 0.0) : dump(json);
}

/// Whether the manifest in `directory`, if it is npuref's, protects the file at `target`.
bool is_listed(const fs::path& target, const fs::path& directory) {
  const fs::path path = directory / kManifestName;
  std::error_code error;
  if (!fs::is_regular_file(path, error) || access(path.c_str(), R_OK) != 0) return false;
  const Tensor file = read_file(path, limits::kDocumentBytes);
  if (!text_of(file).contains(kFormat)) return false;
  try {
    return std::ranges::any_of(parse_manifest(text_of(file)).files, [&](const auto& entry) {
      // These are the files that a kernel under test is to write.
      return entry.role != "output" &&
             fs::weakly_canonical(directory / entry.path, error) == target;
    });
  } catch (const Error&) {
    return fs::exists(target, error);  // A damaged or later manifest may list any file.
  }
}

}  // namespace

std::string to_json(const Manifest& manifest) {
  Json attributes = Json::object();
  for (const auto& [name, value] : manifest.attributes) attributes[name] = to_json(value);
  Json files = Json::array();
  for (const GoldenFolder::Entry& entry : manifest.files) {
    const auto extents = entry.spec.shape.extents();
    files.push_back({{"role", entry.role},
                     {"name", entry.name},
                     {"path", entry.path},
                     {"dtype", to_string(entry.spec.dtype)},
                     {"shape", std::vector(extents.begin(), extents.end())},
                     {"xxh3", entry.checksum},
                     {"borrowed", entry.borrowed}});
  }
  return dump({{"format", kFormat},
               {"version", kVersion},
               {"written_by", fmt::format("npuref {}", version())},
               {"operator", manifest.op},
               {"attributes", attributes},
               {"platform", to_json(manifest.platform)},
               {"seed", manifest.seed ? Json(*manifest.seed) : Json()},
               {"command", manifest.command},
               {"files", files},
               {"problem_xxh3", compute_problem_checksum(manifest)}},
              2) +
         '\n';
}

Manifest parse_manifest(std::string_view text) {
  return parse_manifest_object(parse_document(text));
}

Manifest read_manifest(const std::string& directory, std::string_view remedy) {
  const std::string path = fs::path(directory) / kManifestName;
  const Tensor file = read_small_file(path, "manifest");
  try {
    return parse_manifest(text_of(file));
  } catch (const Error& error) {
    fail("'{}' is not a golden directory's manifest: {}; {}", path, error.what(), remedy);
  }
}

std::string resolve_listed_path(const std::string& directory, const std::string& relative) {
  const fs::path path = fs::path(directory) / relative;
  std::error_code error;
  if (!stays_within(
          fs::relative(fs::absolute(path, error), fs::absolute(directory, error), error))) {
    fail("'{}' leads outside its golden directory; replace the symbolic link by the file itself",
         path.string());
  }
  return path;
}

void require_unlisted(const std::string& path) {
  const fs::path target = resolve_output_path(path);
  for (fs::path directory = target; directory.has_relative_path();) {
    directory = directory.parent_path();
    if (is_listed(target, directory)) {
      fail(
          "'{}' belongs to the golden directory '{}', so it will not be replaced; choose another "
          "path",
          path, directory.string());
    }
  }
}

std::string checksum_of(const TensorView& content, std::string_view header) {
  return ChecksumState().add(header).add(text_of(content)).to_string();
}

std::string compute_file_checksum(const std::string& path) {
  constexpr std::streamsize kBufferBytes = 1 << 17;
  std::ifstream file(path, std::ios::binary);
  std::string buffer(kBufferBytes, '\0');
  ChecksumState state;
  while (file.read(buffer.data(), kBufferBytes).gcount() > 0) {
    state.add({buffer.data(), static_cast<std::size_t>(file.gcount())});
  }
  if (!file.eof()) fail_on_file("read", path, "check its permissions");
  return state.to_string();
}

std::string compute_problem_checksum(const Manifest& manifest) {
  std::set<std::string> lines;
  for (const auto& [name, value] : manifest.attributes) {
    lines.insert(fmt::format("attribute {} {}\n", name, format_canonically(value)));
  }
  for (const GoldenFolder::Entry& entry : manifest.files) {
    if (entry.role != "input" && entry.role != "golden") continue;
    lines.insert(fmt::format("{} {} {} [{}] {}\n", entry.role, entry.name,
                             to_string(entry.spec.dtype),
                             listed(entry.spec.shape.extents(),
                                    [](std::int64_t extent) { return std::to_string(extent); }),
                             entry.checksum));
  }
  ChecksumState state;
  state.add(manifest.op).add("\n");
  for (const std::string& line : lines) state.add(line);
  return state.to_string();
}

}  // namespace npuref::io
