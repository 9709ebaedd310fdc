#pragma once

#include <cstdint>
#include <span>

#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/findings.hpp"
#include "sim/sanitizer/region.hpp"

namespace npuref::sim {

enum class MemorySpace : std::uint8_t { gm, ub };

/// One operand of an instruction.
struct MemoryAccess {
  AccessKind kind;
  MemorySpace space;
  std::int32_t object_id;  ///< Of the `Global` or `Buffer` to which `region` is relative.
  Region region;
  /// Trailing bytes of each row that only fill a block. They must be in bounds, but hold no data.
  std::int64_t padding_bytes = 0;

  [[nodiscard]] Region get_data_region() const {
    return {region.offset_bytes, region.row_bytes - padding_bytes, region.row_count,
            region.pitch_bytes};
  }
};

/// Where an inward copy puts each burst within its row in UB.
struct BurstPlacement {
  std::int64_t left_pad_bytes = 0;
  bool poisons_padding = false;  ///< The rest of the row becomes undefined.
  bool may_round_up = false;     ///< Undefined bytes in a burst's last block are no finding yet.
};

/// An instruction apart from its operands. Operands in GM come first, and only a `write_back`
/// follows another. A copy, on pipe `mte2` or `mte3`, has one more, in UB and with as many rows.
struct Operation {
  Pipe pipe;
  BurstPlacement placement = {};
  SourceLocation source_location = nullptr;

  [[nodiscard]] bool is_copy() const { return pipe == Pipe::mte2 || pipe == Pipe::mte3; }
};

struct Instruction : Operation {
  std::span<const MemoryAccess> operands;
};

}  // namespace npuref::sim
