#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/io/tensor_file.hpp>

#include "io/files/mapped_file.hpp"

namespace npuref::io {

/// Files that appear together and complete, or not at all.
///
/// Until `commit` neither they nor their directories have a name, so an error or a signal leaves
/// nothing behind. Their space is reserved when they are added, so a full disk is an error then and
/// never a signal later. A file that is replaced keeps its mode, and a symbolic link is followed.
class StagedFiles {
 public:
  /// Whether everything in a directory belongs to npuref's output, as in a golden directory.
  enum class Ownership : std::uint8_t { shared, owned };

  /// For a single file, or a directory that no other process knows.
  StagedFiles() = default;
  /// For the files of `directory`, which is then updated atomically, by one writer at a time.
  explicit StagedFiles(std::string directory, Ownership ownership = Ownership::shared);
  ~StagedFiles();
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;

  /// Adds a file, and returns its bytes to be filled.
  Tensor add(const std::string& path, std::int64_t bytes);
  void add_text(const std::string& path, std::string_view text);
  /// Adds a tensor's file, and returns its elements to be filled.
  Tensor add_tensor(const std::string& path, const TensorSpec& spec, FileFormat format);
  void add_copy(const std::string& path, const TensorView& tensor, FileFormat format);
  /// Has `commit` remove a file of the directory, and its parents if that empties them.
  void add_removal(const std::string& path);

  /// Whether the tensor added at `path` would replace a file without npuref's extended attribute.
  /// False on a file system that has no such attributes.
  [[nodiscard]] bool replaces_unmarked_file(const std::string& path) const;

  /// Drops a file that was added.
  void discard(const std::string& path);

  /// The full content of a file that was added.
  [[nodiscard]] const Tensor& content(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> paths() const;

  /// Gives the files their names. If that replaces or removes any file, their data is synced first.
  /// `prepare` runs once the directory is locked, and may still add and discard files.
  void commit(const std::function<void()>& prepare = {});

 private:
  struct File {
    std::string path;
    std::filesystem::path target;          ///< `path`, with its symbolic links resolved.
    std::filesystem::path temporary_path;  ///< Only on a file system without unnamed files.
    Descriptor descriptor;
    Tensor content;
    bool is_marked = false;
  };

  std::string directory_;
  Ownership ownership_ = Ownership::shared;
  std::vector<File> files_;
  std::vector<std::filesystem::path> removals_;
};

/// The canonical path that a write to `path` reaches, even through a dangling symbolic link.
[[nodiscard]] std::filesystem::path resolve_output_path(const std::string& path);

/// Writes one file completely or not at all.
void write_text(const std::string& path, std::string_view text);

[[nodiscard]] constexpr std::string_view extension(FileFormat format) {
  return format == FileFormat::npy ? ".npy" : ".bin";
}

}  // namespace npuref::io
