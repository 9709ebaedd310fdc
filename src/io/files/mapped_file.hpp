#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <npuref/tensor.hpp>

namespace npuref::io {

/// The unit in which threads copy a file.
inline constexpr std::int64_t kFileChunkBytes = std::int64_t{4} << 20;

/// Closes its file when it is destroyed.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return value_; }

 private:
  int value_;
};

/// Throws "cannot <action> '<path>': <what errno says>; <remedy>".
[[noreturn]] void fail_on_file(std::string_view action, const std::string& path,
                               std::string_view remedy);

/// Maps the first `bytes` of a file as a u8 tensor. Writes reach the file only if `shared`.
[[nodiscard]] Tensor map_bytes(const Descriptor& file, std::int64_t bytes, bool shared,
                               const std::string& path);

/// A copy of a file or a pipe, as a u8 tensor. Reading stops once there are more than `max_bytes`,
/// so that the caller can reject an oversized or endless one. That is quick for a regular file,
/// since only its first `kFileChunkBytes` are then filled in.
/// @throws Error if the file is modified meanwhile.
[[nodiscard]] Tensor read_file(const std::string& path,
                               std::int64_t max_bytes = std::numeric_limits<std::int64_t>::max());

/// As `read_file`, without copying a regular file. Access to it raises SIGBUS once it is truncated,
/// so this is only for a program that handles that signal: the command, not the library.
[[nodiscard]] Tensor map_file(const std::string& path);
/// @throws Error if a file from `map_file` that is still in use has been modified.
void require_unmodified_mappings();
/// The error message for a fault at `address`, if that is within a file from `map_file`.
[[nodiscard]] std::optional<std::string> describe_mapping_fault(const void* address);

/// A file that only describes something; `what` names it, as in "tiling record".
/// @throws Error if it is larger than `limits::kDocumentBytes`.
[[nodiscard]] Tensor read_small_file(const std::string& path, std::string_view what);

[[nodiscard]] inline std::string_view text_of(const TensorView& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(bytes.bytes())};
}

/// The tensor that starts `offset_bytes` into a file's bytes, sharing their memory.
[[nodiscard]] inline Tensor tensor_in(const Tensor& file, std::int64_t offset_bytes,
                                      const TensorSpec& spec) {
  return {{file.data() + offset_bytes, spec.dtype, spec.shape}, file.owner()};
}

}  // namespace npuref::io
