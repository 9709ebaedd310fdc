#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/mapped_file.hpp"

// Gives complete files their names: all of them, or none. Every path here is canonical.
namespace npuref::io {

inline constexpr std::string_view kWriteRemedy = "choose a writable directory with free space";

struct PendingFile {
  std::filesystem::path target;
  std::filesystem::path source;  ///< `/proc/self/fd/N` of an unnamed file, or a temporary name.
  bool is_unnamed = true;
};

struct DirectoryUpdate {
  std::filesystem::path directory;  ///< Empty for files that do not form a directory.
  std::vector<PendingFile> files = {};
  std::vector<std::filesystem::path> removals = {};
  /// Whether `directory` is npuref's own, so that it may be swapped with the user's subdirectories.
  bool is_owned = false;
};

/// A hidden, unique path in `directory`.
[[nodiscard]] std::filesystem::path make_temporary_path(const std::filesystem::path& directory);

/// Creates a directory and its missing parents, and removes them again if they stay empty.
class CreatedDirectories {
 public:
  CreatedDirectories() = default;
  ~CreatedDirectories();
  CreatedDirectories(const CreatedDirectories&) = delete;
  CreatedDirectories& operator=(const CreatedDirectories&) = delete;

  void create(const std::filesystem::path& directory);

 private:
  std::vector<std::filesystem::path> paths_;
};

/// Creates `directory` and excludes its other writers until the descriptor is closed. A file system
/// without locks excludes nobody. @throws Error on a timeout.
[[nodiscard]] Descriptor lock_directory(const std::filesystem::path& directory,
                                        CreatedDirectories& created);

/// Applies the update, under the caller's lock and `SignalDeferral`. An error undoes it.
///
/// The files are renamed one by one. So that not even SIGKILL can expose that mixed state, a
/// replica of the finished directory takes its path meanwhile, wherever directories can be swapped.
void publish(const DirectoryUpdate& update);

}  // namespace npuref::io
