#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.hpp"
#include "simd/block.hpp"
#include "tiling/planning.hpp"
#include "tiling/tile.hpp"

// Kernels take a few rows at a time through each pass. Their f32 values then stay in the
// first-level cache, and the processor overlaps the reductions and divisions that end each short
// row.
namespace npuref::norm {

using simd::Block;

/// Rows of f32 that kernels own. They read and write full vectors, past a row's last column.
struct WorkRows {
  float* data = nullptr;
  std::int64_t pitch = 0;

  [[nodiscard]] float* operator[](std::int64_t row) const { return data + row * pitch; }
};

inline constexpr std::int64_t kWidestVector = 16;
inline constexpr std::int64_t kMaxGroupRows = 32;

/// Floats from one work row to the next.
[[nodiscard]] constexpr std::int64_t work_pitch(std::int64_t columns) {
  return align_up(std::max<std::int64_t>(columns, 1), kWidestVector);
}

[[nodiscard]] constexpr std::int64_t group_rows(std::int64_t columns) {
  constexpr std::int64_t kGroupFloats = 2048;
  return std::clamp<std::int64_t>(kGroupFloats / work_pitch(columns), 1, kMaxGroupRows);
}

/// A tile's rows as elements. A kernel's local copy stays in registers, whatever the kernel stores.
template <class T>
class TypedRows {
 public:
  explicit TypedRows(sim::InTile tile) : tile_(tile) {}

  [[nodiscard]] const T* operator[](std::int64_t row) const {
    return reinterpret_cast<const T*>(tile_.data + row * tile_.pitch_bytes);
  }

 private:
  sim::InTile tile_;
};

/// The f32 value of 1/count, by which the device multiplies a finished sum.
[[nodiscard]] inline float reciprocal(std::int64_t count) {
  return static_cast<float>(1.0 / static_cast<double>(count));
}

/// A part of a block, in sixteenths.
struct Part {
  std::int64_t begin = 0;
  std::int64_t size = 16;
};

/// Inputs that later passes will read, for this one to fetch into the second-level cache while it
/// computes. Each pass takes a part of the next block, so that memory is never idle.
template <std::size_t kStreams>
class Prefetcher {
 public:
  /// Fetches nothing new.
  explicit Prefetcher(const void* cached) {
    starts_.fill(reinterpret_cast<std::uintptr_t>(cached));
  }

  /// Fetches a part of `next`, which is counted in elements from each of `streams`.
  Prefetcher(const std::array<const std::byte*, kStreams>& streams, std::int64_t element_bytes,
             IndexRange next, Part part)
      : sixteenths_(part.size * element_bytes) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      starts_[stream] = reinterpret_cast<std::uintptr_t>(streams[stream]) +
                        (16 * next.begin + part.begin * next.count) * element_bytes / 16;
    }
  }

  /// For a pass that has already gone through this many elements of its block.
  [[nodiscard]] Prefetcher after(std::int64_t elements) const {
    Prefetcher rest = *this;
    for (std::uintptr_t& start : rest.starts_) start += elements * sixteenths_ >> 4;
    return rest;
  }

  /// The pass has reached this element of its block, and reads the first `kUsed` streams.
  template <std::size_t kUsed = kStreams>
  [[gnu::always_inline]] void fetch(std::int64_t element) const {
    // With a loop, GCC would copy this through memory.
    if constexpr (kUsed > 1) fetch<kUsed - 1>(element);
    simd::fetch(std::get<kUsed - 1>(starts_) + (element * sixteenths_ >> 4));
  }

 private:
  std::array<std::uintptr_t, kStreams> starts_;
  std::int64_t sixteenths_ = 0;  ///< Of a byte, for each element.
};

/// A longer row, prefetched in full, would evict the current one from the second-level cache.
[[nodiscard]] constexpr bool fetches_next_row(std::int64_t row_bytes_in_all_streams) {
  return row_bytes_in_all_streams <= 384 << 10;
}

}  // namespace npuref::norm
