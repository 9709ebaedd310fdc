#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include <npuref/platform.hpp>
#include <npuref/sim/launch.hpp>
#include <npuref/tiling/plan.hpp>

#include "tiling/planning.hpp"

// The device's plans. Ascend 910B and 310P ("membase") bring tiles of x into the Unified Buffer.
// Ascend 950 ("SIMT") reads x in place and keeps only counters there. Where the bins do not all
// fit, both count one window of them at a time.
namespace npuref {
class TilingDataValidator;
}

namespace npuref::ops::histogram {

/// What a planner is told.
struct Task {
  DType dtype = DType::f32;
  std::int64_t elements = 0;
  std::int64_t bins = 0;
  DType count_dtype = DType::i32;
  bool deterministic = false;
};

/// One core's elements: full tiles, then a shorter one unless it is empty.
struct CoreElements {
  std::int64_t elements = 0;
  std::int64_t full_tile_count = 0;
  std::int64_t tile_elements = 0;
  std::int64_t remainder_elements = 0;

  [[nodiscard]] Partition tiles() const {
    return {full_tile_count + (remainder_elements > 0 ? 1 : 0), tile_elements,
            remainder_elements > 0 ? remainder_elements : tile_elements};
  }
};

/// Counters are moved in full blocks, so their buffers and workspace rows have an extra one.
inline constexpr std::int64_t kCountersPerBlock = kBlockBytes / 4;

struct MembasePlan {
  DType dtype = DType::f32;
  /// Ascend 310P has no int32 atomics: each core fills a row of the workspace, and core 0 sums
  /// them.
  bool through_workspace = false;
  std::int64_t block_dim = 0;
  std::int64_t bins = 0;
  std::int64_t window_bins = 0;
  std::int64_t former_core_count = 0;  ///< These take `former`, and the rest `tail`.
  CoreElements former;
  CoreElements tail;

  [[nodiscard]] const CoreElements& get_core_elements(std::int64_t core) const {
    return core < former_core_count ? former : tail;
  }
  [[nodiscard]] std::int64_t get_core_offset(std::int64_t core) const {
    const std::int64_t formers = std::min(core, former_core_count);
    return capped_product(formers, former.elements) + capped_product(core - formers, tail.elements);
  }
  [[nodiscard]] Partition windows() const { return Partition::by_size(bins, window_bins); }
  /// Where a core's row starts in the workspace, after one block of barrier flags for each core.
  [[nodiscard]] std::int64_t row_offset_bytes(std::int64_t core) const {
    return kBlockBytes * block_dim +
           capped_product(core, capped_product(4, bins) + 4 * kCountersPerBlock);
  }
  [[nodiscard]] std::int64_t user_workspace_bytes() const {
    return through_workspace ? row_offset_bytes(block_dim) : 0;
  }
  /// The 910B's query holds back 256 bytes, which this kernel may use.
  [[nodiscard]] std::int64_t spare_ub_bytes() const { return through_workspace ? 0 : 256; }
  /// In order: x, min, max, counters, and for the workspace a second set and the barrier's flags.
  [[nodiscard]] std::array<UbBuffer, 6> buffers(const CoreElements& of_core) const;
};

enum class Strategy : std::uint8_t {
  resident = 1,  ///< All bins stay in the Unified Buffer.
  windowed = 2,  ///< A core reads its elements again for each window.
  direct = 3,    ///< One atomic add on y for each element.
};

struct SimtPlan {
  Strategy strategy = Strategy::resident;
  /// f32 counts are added as int32 and converted in a last phase.
  bool converts_counts = false;
  std::int64_t block_dim = 0;
  std::int64_t bins = 0;
  std::int64_t window_bins = 0;
  Partition counting;  ///< Elements over cores.
  Partition clearing;  ///< Bins over cores.

  [[nodiscard]] std::int64_t get_core_offset(std::int64_t core) const {
    return std::min(core * counting.size, counting.total());
  }
  [[nodiscard]] UbBuffer counters() const;
  [[nodiscard]] Partition windows() const {
    return Partition::by_size(bins, strategy == Strategy::windowed ? window_bins : bins);
  }
};

using DevicePlan = std::variant<MembasePlan, SimtPlan>;

[[nodiscard]] DevicePlan make_plan(const Task& task, const Platform& platform);
[[nodiscard]] std::int64_t get_membase_key(DType dtype);
[[nodiscard]] std::int64_t get_simt_key(const Task& task, Strategy strategy);

/// The plan with its tiling data and hazard. @throws NoPlanError for counts that the device lacks.
[[nodiscard]] Plan explain_plan(const Task& task, const Platform& platform);

/// @throws NoPlanError unless the device supports the task's `dtype` and `count_dtype`.
void require_device_counts(const Task& task, const Platform& platform);

// Encoding and decoding, in tiling_data.cpp.
[[nodiscard]] RecordLayout get_layout(const Platform& platform);
[[nodiscard]] Tiling encode_tiling(const MembasePlan& plan);
[[nodiscard]] Tiling encode_tiling(const SimtPlan& plan);
/// The plan that the tiling data describes. It is valid if `validator.is_executable()`.
[[nodiscard]] DevicePlan decode_tiling(const Task& task, const Platform& platform,
                                       TilingDataValidator& validator);

/// @throws NoPlanError if simulating the plan would take far longer than the size of `task`
/// implies.
void require_bounded_simulation(const DevicePlan& plan, const Task& task);

}  // namespace npuref::ops::histogram
