#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/sim/core.hpp>

#include "core/memory.hpp"
#include "sim/sanitizer/interval_set.hpp"

namespace npuref::sim {

/// The value of an undefined byte: NaN in every float type, and -1 in every signed integer type.
inline constexpr int kPoison = 0xFF;

/// A named range of UB addresses.
struct UbAllocation {
  std::byte* data;
  std::int64_t address;
  std::int64_t bytes;
  /// These leading bytes are defined. They reach the shadow memory only when it is needed, which
  /// for most kernels is never.
  std::int64_t defined_bytes;
  std::int32_t zeroed_bytes;  ///< In a dry run: the leading bytes that serve as scratch.
  bool is_prefix_only;        ///< Whether all other bytes are undefined.
  std::string name;

  /// Whether `range` starts on a block and lies within this buffer.
  [[nodiscard]] bool accepts(ByteRange range) const {
    return range.begin >= 0 && range.end <= bytes && (range.begin & (kBlockBytes - 1)) == 0;
  }
};

/// One core's Unified Buffer: one array, and shadow memory that records its defined addresses.
/// A `ByteRange` parameter is relative to the buffer that accompanies it.
class UnifiedBuffer {
 public:
  /// Without `has_shadow`, every byte counts as defined, since a dry run writes none.
  void configure(std::int64_t capacity_bytes, bool has_shadow) {
    capacity_bytes_ = capacity_bytes;
    has_shadow_ = has_shadow;
  }

  /// The bytes are undefined, but `materialize_poison` has yet to overwrite their previous values.
  Buffer allocate(std::string_view name, std::int64_t bytes);
  /// @throws Violation unless `bytes` are free for `purpose`.
  void require_free(std::string_view purpose, std::int64_t bytes);
  /// Frees all buffers. Ids are not reused, so a stale handle is detected.
  void release_buffers();
  /// Also returns the array to this thread's cache, so that the next core finds it in the CPU's.
  void release_storage();

  [[nodiscard]] UbAllocation& operator[](Buffer buffer) {
    const auto index = static_cast<std::uint64_t>(std::int64_t{buffer.id} - first_id_);
    if (index >= buffer_count_) throw_invalid_buffer(buffer);
    return buffers_[index];
  }
  /// The byte at address 0.
  [[nodiscard]] std::byte* data();
  /// Includes a request that did not fit.
  [[nodiscard]] std::int64_t get_peak_bytes() const { return peak_bytes_; }

  void mark_defined(UbAllocation& buffer, ByteRange range) {
    if (range.end <= buffer.defined_bytes) return;
    if (buffer.is_prefix_only && range.begin <= buffer.defined_bytes) {
      buffer.defined_bytes = range.end;
    } else {
      assign_shadow(buffer, range, true);
    }
  }
  /// Makes the defined bytes of `range` undefined, and sets them to `kPoison`.
  void poison(UbAllocation& buffer, ByteRange range);
  /// Sets the undefined bytes of `range` to `kPoison`, and returns their first run, if any.
  ByteRange materialize_poison(const UbAllocation& buffer, ByteRange range);

 private:
  [[noreturn]] void throw_invalid_buffer(Buffer buffer) const;
  void assign_shadow(UbAllocation& buffer, ByteRange range, bool is_defined);
  ByteRange fill_runs(const UbAllocation& buffer, ByteRange range, bool is_defined);

  std::vector<UbAllocation> buffers_;
  std::size_t buffer_count_ = 0;  ///< `buffers_.size()`, without its division.
  std::int32_t first_id_ = 0;
  bool has_shadow_ = true;
  std::int64_t capacity_bytes_ = 0;
  std::int64_t used_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  IntervalSet defined_;
  std::optional<Scratch> storage_;
};

}  // namespace npuref::sim
