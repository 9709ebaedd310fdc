#include "io/files/publish.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <functional>
#include <ranges>
#include <set>
#include <thread>

#include "core/fail.hpp"
#include "io/files/signal_deferral.hpp"

namespace npuref::io {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kLockTimeout{60};
constexpr std::chrono::milliseconds kLockPollInterval{2};
/// A directory with more entries is a working directory, which other programs are likely to use.
constexpr int kMaxReplicaEntries = 256;

bool swap_paths(const fs::path& first, const fs::path& second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

bool link_pending_file(const PendingFile& file, const fs::path& path) {
  return linkat(AT_FDCWD, file.source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

bool is_inside(const fs::path& path, const fs::path& directory) {
  return std::ranges::mismatch(directory, path).in1 == directory.end();
}

/// 0 if there is no such file. A symbolic link is not followed.
ino_t get_inode(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

Descriptor open_directory(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// Runs its actions in reverse order when it is destroyed, unless it was cleared.
class UndoLog {
 public:
  UndoLog() = default;
  ~UndoLog() {
    for (const auto& action : actions_ | std::views::reverse) action();
  }
  UndoLog(const UndoLog&) = delete;
  UndoLog& operator=(const UndoLog&) = delete;

  void add(std::function<void()> action) { actions_.push_back(std::move(action)); }
  void clear() { actions_.clear(); }

 private:
  std::vector<std::function<void()>> actions_;
};

/// The update's directory, at a path that may differ from `update.directory`.
struct UpdateTarget {
  const DirectoryUpdate& update;
  fs::path directory;

  [[nodiscard]] fs::path relocate(const fs::path& path) const {
    if (directory == update.directory) return path;
    return directory / path.lexically_relative(update.directory);
  }

  void remove_stale_files() const {
    for (const fs::path& removal : update.removals) {
      fs::path path = relocate(removal);
      unlink(path.c_str());
      do {
        path = path.parent_path();
      } while (path != directory && rmdir(path.c_str()) == 0);
    }
  }

  void rename_files() const {
    CreatedDirectories created;
    UndoLog temporaries;
    // Whatever can still run out of space comes before the first file is replaced.
    std::vector<fs::path> sources;
    for (const PendingFile& file : update.files) {
      const fs::path parent = relocate(file.target).parent_path();
      created.create(parent);
      sources.push_back(file.is_unnamed ? make_temporary_path(parent) : file.source);
      if (file.is_unnamed && !link_pending_file(file, sources.back())) {
        fail_on_file("write", file.target, kWriteRemedy);
      }
      temporaries.add([source = sources.back()] { unlink(source.c_str()); });
    }
    UndoLog renames;
    for (const auto& [file, source] : std::views::zip(update.files, sources)) {
      const fs::path target = relocate(file.target);
      const bool exists = get_inode(target) != 0;
      // A swap keeps the old file for the undo, which the last file never needs.
      if (exists && &source != &sources.back() && swap_paths(source, target)) {
        renames.add([source, target] { swap_paths(source, target); });
      } else if (std::rename(source.c_str(), target.c_str()) != 0) {
        fail_on_file("replace", file.target, kWriteRemedy);
      } else if (!exists) {
        renames.add([target] { unlink(target.c_str()); });
      }
    }
    renames.clear();
  }
};

/// A hidden sibling of the directory, made of hard links, with the content that it will have.
///
/// It is swapped in while the original is updated, and then swapped out. The original thus keeps
/// its inode, and with it its owner, its ACL, its bind mounts and the shells that are in it.
class DirectoryReplica {
 public:
  explicit DirectoryReplica(const DirectoryUpdate& update)
      : update_(update),
        path_(update.directory.parent_path() /
              (".npuref-swap-" + update.directory.filename().string())) {}
  DirectoryReplica(const DirectoryReplica&) = delete;
  DirectoryReplica& operator=(const DirectoryReplica&) = delete;

  ~DirectoryReplica() {
    if (is_swapped_) {
      swap_paths(path_, update_.directory);
      dismantle(path_, update_.directory);
    } else if (is_created_) {
      std::error_code ignored;
      fs::remove_all(path_, ignored);
    }
  }

  /// Returns the path of the original directory, which is unchanged if no swap is possible.
  [[nodiscard]] fs::path swap_in() {
    try {
      is_swapped_ = is_applicable() && build() && swap_paths(path_, update_.directory);
    } catch (const fs::filesystem_error&) {
      is_swapped_ = false;
    }
    return is_swapped_ ? path_ : update_.directory;
  }

 private:
  [[nodiscard]] bool is_applicable() const {
    return !update_.directory.empty() && update_.files.size() + update_.removals.size() > 1 &&
           !is_inside(fs::current_path(), update_.directory) &&
           std::ranges::all_of(update_.files, [&](const PendingFile& file) {
             return file.is_unnamed && is_inside(file.target, update_.directory);
           });
  }

  bool build() {
    // A writer that was killed has left its replica, which holds no file that is still needed.
    if (struct stat status{}; lstat(path_.c_str(), &status) == 0 && status.st_uid == geteuid()) {
      fs::remove_all(path_);
    }
    if (!link_entries(update_.directory, path_)) return false;
    const UpdateTarget replica{update_, path_};
    for (const PendingFile& file : update_.files) {
      const fs::path path = replica.relocate(file.target);
      fs::create_directories(path.parent_path());
      if (!link_pending_file(file, path)) return false;
    }
    replica.remove_stale_files();
    for (const fs::path& path : fs::recursive_directory_iterator(path_)) {
      inodes_.insert(get_inode(path));
    }
    lock_ = open_directory(path_);
    return flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
  }

  /// Links all that the update does not replace.
  bool link_entries(const fs::path& source, const fs::path& target) {
    struct stat status{};
    if (stat(source.c_str(), &status) != 0 || mkdir(target.c_str(), S_IRWXU) != 0) return false;
    is_created_ = true;
    if (chown(target.c_str(), status.st_uid, status.st_gid) != 0 ||
        chmod(target.c_str(), (status.st_mode & ALLPERMS) | S_IRWXU) != 0) {
      return false;
    }
    return std::ranges::all_of(fs::directory_iterator(source), [&](const auto& entry) {
      const fs::path& path = entry.path();
      if (++entry_count_ > kMaxReplicaEntries) return false;
      if (fs::is_directory(entry.symlink_status())) {
        return update_.is_owned && link_entries(path, target / path.filename());
      }
      return std::ranges::contains(update_.files, path, &PendingFile::target) ||
             linkat(AT_FDCWD, path.c_str(), AT_FDCWD, (target / path.filename()).c_str(), 0) == 0;
    });
  }

  /// Removes the replica. What another process has created in it moves to the original.
  void dismantle(const fs::path& replica, const fs::path& original) const {
    std::error_code error;
    for (fs::directory_iterator entry(replica, error), end; entry != end; entry.increment(error)) {
      const fs::path& path = entry->path();
      if (!inodes_.contains(get_inode(path))) {
        fs::rename(path, original / path.filename(), error);
      } else if (unlink(path.c_str()) != 0) {
        dismantle(path, original / path.filename());
      }
    }
    rmdir(replica.c_str());
  }

  const DirectoryUpdate& update_;
  fs::path path_;
  Descriptor lock_;
  std::set<ino_t> inodes_;
  int entry_count_ = 0;
  bool is_created_ = false;
  bool is_swapped_ = false;
};

}  // namespace

fs::path make_temporary_path(const fs::path& directory) {
  static std::atomic<std::int64_t> counter =
      std::chrono::steady_clock::now().time_since_epoch().count();
  return directory / fmt::format(".npuref-{}-{}", getpid(), counter++);
}

CreatedDirectories::~CreatedDirectories() {
  for (const fs::path& path : paths_ | std::views::reverse) rmdir(path.c_str());
}

void CreatedDirectories::create(const fs::path& directory) {
  std::error_code error;
  if (fs::is_directory(directory, error)) return;
  if (directory.has_relative_path()) create(directory.parent_path());
  if (fs::create_directory(directory, error)) paths_.push_back(directory);
  if (error) {
    fail("cannot create the directory '{}': {}; {}", directory.string(), error.message(),
         kWriteRemedy);
  }
}

Descriptor lock_directory(const fs::path& directory, CreatedDirectories& created) {
  const auto deadline = std::chrono::steady_clock::now() + kLockTimeout;
  while (std::chrono::steady_clock::now() < deadline) {
    SignalDeferral::throw_if_pending();
    created.create(directory);
    Descriptor lock = open_directory(directory);
    if (lock.get() < 0 || flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK && errno != ENOENT) return lock;
    } else if (struct stat status{};
               fstat(lock.get(), &status) == 0 && status.st_ino == get_inode(directory)) {
      return lock;  // Otherwise it was the previous writer's replica.
    }
    std::this_thread::sleep_for(kLockPollInterval);
  }
  fail("another process has locked '{}' for {} s; wait for it, or choose another directory",
       directory.string(), kLockTimeout.count());
}

void publish(const DirectoryUpdate& update) {
  DirectoryReplica replica(update);
  const UpdateTarget original{update, replica.swap_in()};
  original.rename_files();
  original.remove_stale_files();
}

}  // namespace npuref::io
