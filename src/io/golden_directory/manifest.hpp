#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/io/golden_folder.hpp>

namespace npuref::io {

inline constexpr std::string_view kManifestName = "manifest.json";

struct Manifest {
  std::string op;
  Attributes attributes;
  Platform platform;
  std::optional<std::uint64_t> seed;
  std::string command;
  std::vector<GoldenFolder::Entry> files;
  /// As it was read; `to_json` computes it anew. Release 0.1.0 wrote none.
  std::optional<std::string> problem_checksum = {};
};

[[nodiscard]] std::string to_json(const Manifest& manifest);

/// @throws Error unless it is a manifest of a known version whose paths stay within its directory.
[[nodiscard]] Manifest parse_manifest(std::string_view text);
/// `remedy` ends the message of any error.
[[nodiscard]] Manifest read_manifest(const std::string& directory, std::string_view remedy);

/// A listed file's path. @throws Error if a symbolic link leads it out of the directory.
[[nodiscard]] std::string resolve_listed_path(const std::string& directory,
                                              const std::string& relative);

/// @throws Error if writing `path` would change a file that a manifest above it lists.
void require_unlisted(const std::string& path);

/// XXH3's 64 bits, in hexadecimal, as `xxhsum -H3` prints them, of `header` and then `content`.
[[nodiscard]] std::string checksum_of(const TensorView& content, std::string_view header = {});
/// The same of a regular file, in constant memory.
[[nodiscard]] std::string compute_file_checksum(const std::string& path);
/// Covers what ties the goldens to their problem: the operator, its attributes, and the entries of
/// inputs and goldens. It does not depend on how the JSON is formatted.
[[nodiscard]] std::string compute_problem_checksum(const Manifest& manifest);

}  // namespace npuref::io
