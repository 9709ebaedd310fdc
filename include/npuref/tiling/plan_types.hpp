#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <npuref/tiling/record.hpp>

namespace npuref {

/// `count` equal buffers in each core's Unified Buffer.
struct UbBuffer {
  std::string_view name;
  std::int64_t bytes = 0;  ///< Of one buffer, before it is rounded up to whole blocks.
  std::int64_t count = 1;
};

/// Consecutive cores that each get the same amount of work.
struct CoreGroup {
  std::int64_t cores = 0;
  std::int64_t units = 0;  ///< On each core, in `Plan::unit`.
  std::int64_t tiles = 0;  ///< On each core.
};

/// Work that is done in pieces of `size`, of which the last may be partial.
struct TileCut {
  std::string_view piece;  ///< What a piece is called, such as "tile" or "chunk".
  std::int64_t total = 0;
  std::int64_t size = 0;
};

/// How a device would split one problem.
struct Plan {
  Tiling tiling;
  std::string strategy;
  /// False where no vendor record is specified and the tiling is npuref's own.
  bool is_vendor_tiling = true;
  /// Set if the vendor's planner reports success with a record that cannot work: the reason.
  /// The record then holds what fits in its fields.
  std::optional<std::string> hazard = {};
  std::string_view unit = {};         ///< What is dealt to the cores, such as "rows".
  std::vector<CoreGroup> split = {};  ///< From core 0 on; any further launched cores are idle.
  std::vector<TileCut> cuts = {};     ///< How core 0 cuts its work further.
  std::vector<UbBuffer> buffers = {};
  std::int64_t ub_peak_bytes = 0;
  /// Further results of the planner, such as `min_tmp_bytes`.
  std::vector<std::pair<std::string_view, std::int64_t>> figures = {};
};

}  // namespace npuref
