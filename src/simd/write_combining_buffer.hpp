#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/memory.hpp"

namespace npuref::simd {

/// Holds the cache line in which one streamed row ends, until the next row has filled it. The
/// output is complete once this is destroyed.
class WriteCombiningBuffer {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that could clear the buffer
  WriteCombiningBuffer() {}
  ~WriteCombiningBuffer() {
    if (end_ != nullptr) release();
  }
  WriteCombiningBuffer(const WriteCombiningBuffer&) = delete;
  WriteCombiningBuffer& operator=(const WriteCombiningBuffer&) = delete;

  /// Whether `row` starts where the held one ends. If not, that one is written out.
  [[nodiscard]] bool joins(const void* row) {
    if (row == end_) [[likely]] {
      return true;
    }
    release();
    return false;
  }

  /// The copy of the line, and of the place in it that `address` stands for. A line's worth may be
  /// written on either side of that.
  [[nodiscard]] std::byte* line() { return buffer_.data() + kCacheLineBytes; }
  [[nodiscard]] std::byte* place_of(const void* address) { return line() + line_offset(address); }

  /// The line now holds what comes before `end`.
  void hold(void* end) { end_ = static_cast<std::byte*>(end); }

  /// Writes out the part of the line from `row` on, for a row that joins no other.
  void write_head(void* row);

  [[nodiscard]] static std::int64_t line_offset(const void* address) {
    return reinterpret_cast<std::intptr_t>(address) & (kCacheLineBytes - 1);
  }

 private:
  void release();

  std::byte* end_ = nullptr;
  alignas(kCacheLineBytes) std::array<std::byte, 3 * kCacheLineBytes> buffer_;
};

}  // namespace npuref::simd
