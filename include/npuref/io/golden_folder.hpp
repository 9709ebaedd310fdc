#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/io/tensor_file.hpp>
#include <npuref/oracle/progress.hpp>

namespace npuref {

struct GoldenFolderOptions {
  FileFormat format = FileFormat::npy;
  bool float64 = false;   ///< Also the unrounded values, in `float64/`.
  bool baseline = false;  ///< Also what `run` gives, in `baseline/`.
  bool tiling = false;    ///< Also the tiling data, as `input/input_tiling.bin`.
  /// Also a TTK replay directory for the case of this name, in `ttk/`.
  std::optional<std::string> ttk_case = {};
  /// For the manifest: how the inputs were drawn, and the command that makes the directory again.
  std::optional<std::uint64_t> seed = {};
  std::string command = {};
  /// The files that the call's inputs came from. None is replaced or removed.
  std::vector<std::string> sources = {};
  Progress progress = {};
};

/// Writes a call's inputs, its goldens and a manifest, and returns the files' paths.
///
/// It may write into a directory that it wrote before, which is replaced completely or not at all.
/// @throws Error, with the directory as it was, rather than replace a file that it did not write or
/// that has changed since.
std::vector<std::string> write_golden_folder(const Call& call, const std::string& directory,
                                             const GoldenFolderOptions& options = {});

/// A directory that `write_golden_folder` wrote. A file is checked against its checksum when it is
/// read.
class GoldenFolder {
 public:
  /// @throws Error if the manifest is missing, damaged, edited or of a later version, or if an
  /// input has changed.
  explicit GoldenFolder(std::string directory);

  /// The stored call. It owns its inputs.
  [[nodiscard]] const Call& call() const { return call_; }
  /// The stored golden of an output; not `present()` if there is none of that name.
  [[nodiscard]] Tensor golden(std::string_view output) const;

  /// One file, as the manifest lists it.
  struct Entry {
    std::string role;  ///< input, golden, float64, baseline, tiling or ttk.
    std::string name;
    std::string path;  ///< Within the directory.
    TensorSpec spec;
    std::string checksum = {};
    /// The user's own file, which already held these bytes. It is never replaced or removed.
    bool borrowed = false;
  };
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::string directory_;
  std::vector<Entry> entries_;
  Call call_;
};

}  // namespace npuref
