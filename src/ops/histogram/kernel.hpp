#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/histogram/binning.hpp"
#include "tiling/planning.hpp"

// Counting has two steps, each on a batch that stays in the first-level cache: vector code turns
// elements into slots, and scalar code increments the counters in those slots.
namespace npuref::ops::histogram {

inline constexpr std::int64_t kBatchElements = 512;
inline constexpr std::int64_t kMaxWindowBins = std::int64_t{1} << 30;

/// Neighbouring elements go to different copies of the counters, so that increments of one bin need
/// not wait for each other.
inline constexpr std::int64_t kCopies = 4;

struct Counters {
  std::uint32_t* data = nullptr;
  std::int64_t copy_stride = 0;  ///< In counters; 0 makes all copies the same one.
};

/// A square table with a counter for each pair of slots, so that one increment counts two elements.
/// All its counters together must stay below 2^16.
struct PairCounters {
  static constexpr std::int64_t kMaxPairs = 65535;
  static constexpr std::int64_t kStrideStep = 32;
  static constexpr std::int64_t kMaxStride = 192;

  std::uint16_t* data = nullptr;
  std::int64_t side = 0;
  std::int64_t stride = 0;  ///< A multiple of `kStrideStep`.
};

/// The kernels for one dtype.
struct Kernels {
  /// Each element's bin counted from the start of `window`; `window.count` if it is in none there.
  void (*find_slots)(const Binning& binning, const std::byte* x, std::int64_t count,
                     const IndexRange& window, std::uint32_t* slots);
  /// Each element's bit pattern. Only 8- and 16-bit types have it.
  void (*convert_bits_to_slots)(const std::byte* x, std::int64_t count, std::uint32_t* slots);
  /// Drops the slots that equal `outside`, and returns how many are left.
  std::int64_t (*compact_slots)(std::uint32_t* slots, std::int64_t count, std::uint32_t outside);
  void (*count_slots)(const std::uint32_t* slots, std::int64_t count, Counters counters);
  /// Counts and overwrites the first slots, and returns how many: all but a few, or none if they
  /// often repeat, since the increments would then wait for each other.
  std::int64_t (*count_pairs)(std::uint32_t* slots, std::int64_t count, const PairCounters& pairs);
  /// Adds each pair to the counters of both its slots, and zeroes the table.
  void (*split_pairs)(const PairCounters& pairs, std::uint32_t* counters);
  void (*add_counts)(std::uint32_t* totals, const std::uint32_t* counts, std::int64_t count);
  /// The minimum and maximum of `count` > 0 elements; both NaN if any element is.
  Range (*find_extremes)(const std::byte* x, std::int64_t count);
};

[[nodiscard]] Kernels get_kernels(DType dtype);

}  // namespace npuref::ops::histogram
