#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <npuref/tiling/plan_types.hpp>

#include "core/partition.hpp"

// The splitting and UB budgeting that planners share.
namespace npuref {

/// `Plan::split` for a partition over cores; `count_tiles` maps a core's units to its tiles.
template <class CountTiles>
[[nodiscard]] std::vector<CoreGroup> make_core_groups(const Partition& cores,
                                                      const CountTiles& count_tiles) {
  if (cores.chunk_count == 0) return {};
  if (cores.chunk_count == 1 || cores.last == cores.size) {
    return {{cores.chunk_count, cores.last, count_tiles(cores.last)}};
  }
  return {{cores.chunk_count - 1, cores.size, count_tiles(cores.size)},
          {1, cores.last, count_tiles(cores.last)}};
}

/// The UB that buffers take when all are live, each rounded up to whole blocks.
[[nodiscard]] constexpr std::int64_t count_ub_bytes(std::span<const UbBuffer> buffers) {
  std::int64_t total = 0;
  for (const UbBuffer& buffer : buffers) {
    total += capped_product(buffer.count, align_to_block(buffer.bytes));
  }
  return total;
}

/// Adds the buffers that are not empty to `plan` and raises its peak to their total. If that
/// exceeds `limit_bytes` and there is no hazard yet, that is the hazard.
void add_buffers(Plan& plan, std::span<const UbBuffer> buffers, std::int64_t limit_bytes);

/// Encodes a planned value as a 32-bit field. It wraps as the vendor's does; planners report that.
[[nodiscard]] constexpr std::uint32_t encode_u32(std::int64_t value) {
  return static_cast<std::uint32_t>(value);
}

}  // namespace npuref

/// One row of the layout table of tiling data, where `Record` names its struct.
#define NPUREF_FIELD(name, meaning)                                                      \
  ::npuref::FieldInfo {                                                                  \
    #name, ::npuref::dtype_of<decltype(Record::name)>(), offsetof(Record, name), meaning \
  }
