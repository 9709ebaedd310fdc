#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.hpp"

namespace npuref {

/// The indices in [begin, begin + count).
struct IndexRange {
  std::int64_t begin = 0;
  std::int64_t count = 0;

  [[nodiscard]] constexpr std::int64_t end() const { return begin + count; }
};

/// `chunk_count` consecutive chunks of `size` items, except that the final one has `last`: rows
/// over cores, a core's rows over tiles, or a row over chunks.
struct Partition {
  std::int64_t chunk_count = 0;
  std::int64_t size = 0;
  std::int64_t last = 0;

  /// Chunks of `size` > 0, and a shorter one for the remainder.
  [[nodiscard]] static constexpr Partition by_size(std::int64_t total, std::int64_t size) {
    if (total <= size)
      return {total > 0 ? 1 : 0, size, total};  // Avoids a division in small calls.
    const std::int64_t chunk_count = ceil_div(total, size);
    return {chunk_count, size, total - size * (chunk_count - 1)};
  }

  /// The vendor's typical partition: the smallest chunks that need at most `core_count` cores.
  [[nodiscard]] static constexpr Partition over_cores(std::int64_t total, std::int64_t core_count) {
    return by_size(total, ceil_div(total, core_count));
  }

  [[nodiscard]] constexpr IndexRange operator[](std::int64_t chunk_index) const {
    return {chunk_index * size, chunk_index == chunk_count - 1 ? last : size};
  }
  [[nodiscard]] constexpr std::int64_t total() const {
    return chunk_count == 0 ? 0 : size * (chunk_count - 1) + last;
  }
  /// The index of the chunk that contains `item_index`; the last chunk for an index past the end.
  [[nodiscard]] constexpr std::int64_t find_chunk(std::int64_t item_index) const {
    return std::min(item_index / size, chunk_count - 1);
  }
};

}  // namespace npuref
