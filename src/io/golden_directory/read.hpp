#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <npuref/io/golden_folder.hpp>

namespace npuref::io {

/// `read_file`, or in the command `map_file`.
using FileLoader = Tensor (*)(const std::string& path);

/// What `GoldenFolder` is built on.
struct GoldenDirectory {
  /// @throws Error if the manifest is damaged or was edited, or an input has changed.
  [[nodiscard]] static GoldenDirectory open(const std::string& path, FileLoader load_file);

  std::vector<GoldenFolder::Entry> entries;
  Call call;  ///< It owns its inputs.
};

/// The stored golden of `output`; not `present()` if there is none of that name.
[[nodiscard]] Tensor read_golden(const std::string& directory,
                                 const std::vector<GoldenFolder::Entry>& entries,
                                 std::string_view output, FileLoader load_file);

}  // namespace npuref::io
