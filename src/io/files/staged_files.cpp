#include "io/files/staged_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/partition.hpp"
#include "io/files/npy.hpp"
#include "io/files/publish.hpp"
#include "io/files/signal_deferral.hpp"

namespace npuref::io {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // The umask narrows it.
/// Tensor formats do not record their writer, so an extended attribute does.
constexpr const char* kWriterAttribute = "user.npuref";

/// The closest ancestor that exists, in which a file can be staged on the same file system.
fs::path find_existing_ancestor(const fs::path& target) {
  std::error_code error;
  fs::path ancestor = target.parent_path();
  while (ancestor.has_relative_path() && !fs::exists(fs::symlink_status(ancestor, error))) {
    // Creating the directory would make the path name files that no caller has checked.
    if (ancestor.filename() == "..") {
      fail("'{}' leaves a directory that does not exist; give the path without '..'",
           ancestor.string());
    }
    ancestor = ancestor.parent_path();
  }
  if (!fs::is_directory(ancestor, error)) {
    fail("cannot create the directory '{}', since '{}' is not a directory; choose another path",
         target.parent_path().string(), ancestor.string());
  }
  return ancestor;
}

/// Returns whether `target` exists.
bool copy_permissions(const fs::path& target, const Descriptor& file) {
  struct stat status{};
  if (stat(target.c_str(), &status) != 0) return false;
  // Only root may set the owner, and some file systems have no modes.
  if (fchown(file.get(), status.st_uid, status.st_gid) != 0) {
    std::ignore = fchown(file.get(), static_cast<uid_t>(-1), status.st_gid);
  }
  fchmod(file.get(), status.st_mode & ACCESSPERMS);
  return true;
}

}  // namespace

fs::path resolve_output_path(const std::string& path) {
  constexpr int kMaxLinkCount = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int count = 0; count < kMaxLinkCount && fs::is_symlink(target, error); ++count) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  find_existing_ancestor(target);
  target = fs::weakly_canonical(target, error);
  if (error) fail("cannot write '{}': {}; {}", path, error.message(), kWriteRemedy);
  return target;
}

StagedFiles::StagedFiles(std::string directory, Ownership ownership)
    : directory_(std::move(directory)), ownership_(ownership) {}

StagedFiles::~StagedFiles() {
  for (const File& file : files_) {
    if (!file.temporary_path.empty()) unlink(file.temporary_path.c_str());
  }
}

Tensor StagedFiles::add(const std::string& path, std::int64_t bytes) {
  const fs::path target = resolve_output_path(path);
  std::error_code error;
  if (const auto status = fs::status(path, error);
      !target.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    fail("'{}' is a directory or a device, not a regular file; choose another path", path);
  }
  if (const auto other = std::ranges::find(files_, target, &File::target); other != files_.end()) {
    fail("'{}' and '{}' are one file; remove the symbolic link", other->path, path);
  }
  const fs::path directory = find_existing_ancestor(target);
  // Reserving more than there is would fill the disk before it failed.
  if (const fs::space_info space = fs::space(directory, error);
      !error && space.capacity != 0 && std::cmp_greater(bytes, space.available)) {
    fail("'{}' needs {} bytes, but its disk has {} free; {}", path, bytes, space.available,
         kWriteRemedy);
  }
  File& file =
      files_.emplace_back(File{.path = path, .target = target, .descriptor = Descriptor()});
  file.descriptor =
      Descriptor(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kNewFileMode));
  if (file.descriptor.get() < 0) {
    const fs::path temporary = make_temporary_path(directory);
    file.descriptor =
        Descriptor(open(temporary.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kNewFileMode));
    if (file.descriptor.get() < 0) fail_on_file("create", path, kWriteRemedy);
    file.temporary_path = temporary;
  }
  if (const int code = bytes == 0 ? 0 : posix_fallocate(file.descriptor.get(), 0, bytes);
      code != 0) {
    errno = code;
    fail_on_file("reserve space for", path, kWriteRemedy);
  }
  file.content = map_bytes(file.descriptor, bytes, true, path);
  // Large pages in the page cache avoid a fault for every 4 KiB.
  if (bytes > 0) madvise(file.content.data(), static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
  return file.content;
}

void StagedFiles::add_text(const std::string& path, std::string_view text) {
  std::ranges::copy(std::as_bytes(std::span(text)), add(path, std::ssize(text)).data());
}

Tensor StagedFiles::add_tensor(const std::string& path, const TensorSpec& spec, FileFormat format) {
  const std::string header = format == FileFormat::npy ? npy_header(spec) : "";
  const Tensor content = add(path, std::ssize(header) + spec.bytes());
  std::ranges::copy(std::as_bytes(std::span(header)), content.data());
  files_.back().is_marked =
      fsetxattr(files_.back().descriptor.get(), kWriterAttribute, "1", 1, 0) == 0;
  return tensor_in(content, std::ssize(header), spec);
}

bool StagedFiles::replaces_unmarked_file(const std::string& path) const {
  const auto file = std::ranges::find(files_, path, &File::path);
  return file != files_.end() && file->is_marked &&
         getxattr(file->target.c_str(), kWriterAttribute, nullptr, 0) < 0 && errno == ENODATA;
}

void StagedFiles::add_copy(const std::string& path, const TensorView& tensor, FileFormat format) {
  std::byte* target = add_tensor(path, tensor.spec(), format).data();
  const Partition chunks = Partition::by_size(tensor.bytes(), kFileChunkBytes);
  parallel_for(chunks.chunk_count, tensor.bytes(), [&](std::int64_t index) {
    const IndexRange chunk = chunks[index];
    std::copy_n(tensor.data() + chunk.begin, chunk.count, target + chunk.begin);
  });
}

void StagedFiles::add_removal(const std::string& path) {
  removals_.push_back(resolve_output_path(path));
}

void StagedFiles::discard(const std::string& path) {
  const auto file = std::ranges::find(files_, path, &File::path);
  if (file == files_.end()) return;
  if (!file->temporary_path.empty()) unlink(file->temporary_path.c_str());
  files_.erase(file);
}

const Tensor& StagedFiles::content(const std::string& path) const {
  return files_.at(std::ranges::find(files_, path, &File::path) - files_.begin()).content;
}

std::vector<std::string> StagedFiles::paths() const {
  std::vector<std::string> all(files_.size());
  std::ranges::transform(files_, all.begin(), &File::path);
  return all;
}

void StagedFiles::commit(const std::function<void()>& prepare) {
  require_unmodified_mappings();
  // Freeing a large file takes milliseconds. While it is open, that is postponed past the renames.
  std::vector<Descriptor> old_files;
  const SignalDeferral deferral;
  DirectoryUpdate update{.is_owned = ownership_ == Ownership::owned};
  Descriptor lock;
  CreatedDirectories created;
  if (!directory_.empty()) {
    update.directory = resolve_output_path(fs::path(directory_) / "");
    if (!update.directory.has_filename()) update.directory = update.directory.parent_path();
    lock = lock_directory(update.directory, created);
  }
  if (prepare) prepare();

  update.removals = removals_;
  std::vector<fs::path> old_paths = removals_;
  for (const File& file : files_) {
    const bool is_unnamed = file.temporary_path.empty();
    const fs::path descriptor_path = fmt::format("/proc/self/fd/{}", file.descriptor.get());
    update.files.push_back(
        {file.target, is_unnamed ? descriptor_path : file.temporary_path, is_unnamed});
    if (copy_permissions(file.target, file.descriptor)) old_paths.push_back(file.target);
  }
  old_files.reserve(old_paths.size());
  for (const fs::path& path : old_paths) {
    old_files.emplace_back(open(path.c_str(), O_PATH | O_CLOEXEC));
  }
  // A power failure must not trade old data for unwritten data. New files have nothing to lose.
  if (!old_paths.empty()) {
    for (const File& file : files_) {
      sync_file_range(file.descriptor.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    for (const File& file : files_) {
      if (fsync(file.descriptor.get()) != 0 && errno != EINVAL) {
        fail_on_file("write", file.path, kWriteRemedy);
      }
    }
  }
  SignalDeferral::throw_if_pending();
  publish(update);
}

void write_text(const std::string& path, std::string_view text) {
  StagedFiles files;
  files.add_text(path, text);
  files.commit();
}

}  // namespace npuref::io
