#include "io/files/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <mutex>
#include <system_error>
#include <vector>

#include <npuref/limits.hpp>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "core/partition.hpp"

namespace npuref::io {
namespace {

constexpr std::string_view kReadRemedy = "give the path of a readable file";

/// An open regular file or pipe, and its status at that time.
struct InputFile {
  explicit InputFile(const std::string& file_path)
      : path(file_path), descriptor(open(file_path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor.get() < 0 || fstat(descriptor.get(), &status) != 0) {
      fail_on_file("open", path, "check the path and its permissions");
    }
    if (!is_pipe() && !S_ISREG(status.st_mode)) {
      fail("'{}' is a directory or a device; {}", path, kReadRemedy);
    }
  }

  [[nodiscard]] bool is_pipe() const { return S_ISFIFO(status.st_mode); }

  [[nodiscard]] std::string describe_modification() const {
    return fmt::format(
        "'{}' was truncated or modified while it was being read; wait until its writer is done",
        path);
  }

  void require_unmodified() const {
    struct stat current{};
    if (fstat(descriptor.get(), &current) != 0 || current.st_size != status.st_size ||
        current.st_mtim.tv_sec != status.st_mtim.tv_sec ||
        current.st_mtim.tv_nsec != status.st_mtim.tv_nsec) {
      throw Error(describe_modification());
    }
  }

  std::string path;
  Descriptor descriptor;
  struct stat status{};
};

struct Mapping {
  InputFile file;
  Tensor content;
};

std::mutex mappings_mutex;
std::list<Mapping> mappings;

Tensor read_pipe(const InputFile& file, std::int64_t max_bytes) {
  constexpr std::size_t kBufferBytes = 1 << 16;
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>();
  for (ssize_t count = 1; count != 0 && std::ssize(*bytes) <= max_bytes;) {
    const std::size_t size = bytes->size();
    require_memory(static_cast<std::int64_t>(4 * size), "reading a pipe");
    bytes->resize(size + kBufferBytes);
    count = read(file.descriptor.get(), bytes->data() + size, kBufferBytes);
    if (count < 0 && errno != EINTR) fail_on_file("read", file.path, kReadRemedy);
    bytes->resize(size + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return {MutableTensorView(*bytes), bytes};
}

Tensor copy_regular_file(const InputFile& file, std::int64_t max_bytes) {
  const std::int64_t size = file.status.st_size;
  Tensor content(DType::u8, {size > max_bytes ? max_bytes + 1 : size});
  const std::int64_t read_bytes =
      size > max_bytes ? std::min(content.bytes(), kFileChunkBytes) : size;
  const Partition chunks = Partition::by_size(read_bytes, kFileChunkBytes);
  parallel_for(chunks.chunk_count, read_bytes, [&](std::int64_t index) {
    const IndexRange chunk = chunks[index];
    for (std::int64_t offset = chunk.begin; offset < chunk.end();) {
      const ssize_t count = pread(file.descriptor.get(), content.data() + offset,
                                  static_cast<std::size_t>(chunk.end() - offset), offset);
      if (count == 0) throw Error(file.describe_modification());
      if (count < 0 && errno != EINTR) fail_on_file("read", file.path, kReadRemedy);
      offset += std::max<ssize_t>(count, 0);
    }
  });
  file.require_unmodified();
  return content;
}

}  // namespace

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

void fail_on_file(std::string_view action, const std::string& path, std::string_view remedy) {
  fail("cannot {} '{}': {}; {}", action, path, std::generic_category().message(errno), remedy);
}

Tensor map_bytes(const Descriptor& file, std::int64_t bytes, bool shared, const std::string& path) {
  if (bytes == 0) return {DType::u8, {0}};
  const auto length = static_cast<std::size_t>(bytes);
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     shared ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) fail_on_file("map", path, "use a smaller file, or another directory");
  return {{start, DType::u8, {bytes}}, {start, [length](void* mapped) { munmap(mapped, length); }}};
}

Tensor read_file(const std::string& path, std::int64_t max_bytes) {
  const InputFile file(path);
  return file.is_pipe() ? read_pipe(file, max_bytes) : copy_regular_file(file, max_bytes);
}

Tensor map_file(const std::string& path) {
  InputFile file(path);
  if (file.is_pipe()) return read_pipe(file, std::numeric_limits<std::int64_t>::max());
  const Tensor content = map_bytes(file.descriptor, file.status.st_size, false, path);
  std::unique_lock lock(mappings_mutex);
  const auto mapping = mappings.insert(mappings.end(), {std::move(file), content});
  lock.unlock();
  return {content, std::shared_ptr<void>(content.data(), [mapping](void* /*address*/) {
            const std::scoped_lock erase_lock(mappings_mutex);
            mappings.erase(mapping);
          })};
}

void require_unmodified_mappings() {
  const std::scoped_lock lock(mappings_mutex);
  for (const Mapping& mapping : mappings) mapping.file.require_unmodified();
}

std::optional<std::string> describe_mapping_fault(const void* address) {
  const std::scoped_lock lock(mappings_mutex);
  for (const auto& [file, content] : mappings) {
    const auto offset = reinterpret_cast<std::uintptr_t>(address) -
                        reinterpret_cast<std::uintptr_t>(content.data());
    if (std::cmp_less(offset, content.bytes())) return file.describe_modification();
  }
  return std::nullopt;
}

Tensor read_small_file(const std::string& path, std::string_view what) {
  Tensor file = read_file(path, limits::kDocumentBytes);
  if (file.bytes() > limits::kDocumentBytes) {
    fail("'{}' has more than {} bytes, the limit for a {}; check the path", path,
         limits::kDocumentBytes, what);
  }
  return file;
}

}  // namespace npuref::io
