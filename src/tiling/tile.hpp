#pragma once

#include <cstddef>
#include <cstdint>

namespace npuref::sim {

/// The rows of a `Region`, where a kernel can access them. `data` is null for an absent tensor.
template <class Byte>
struct Tile {
  Byte* data = nullptr;
  std::int64_t pitch_bytes = 0;

  /// The part that starts at row `row_index`, and `offset_bytes` into it.
  [[nodiscard]] Tile from(std::int64_t row_index, std::int64_t offset_bytes = 0) const {
    return {data == nullptr ? nullptr : data + row_index * pitch_bytes + offset_bytes, pitch_bytes};
  }
};

using InTile = Tile<const std::byte>;
using OutTile = Tile<std::byte>;

}  // namespace npuref::sim
