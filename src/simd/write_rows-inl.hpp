// Writes rows of computed values, through the cache or past it.
// Highway compiles this file once for each target.

#if defined(NPUREF_SIMD_WRITE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUREF_SIMD_WRITE_ROWS_INL
#undef NPUREF_SIMD_WRITE_ROWS_INL
#else
#define NPUREF_SIMD_WRITE_ROWS_INL
#endif

#include <array>
#include <cstdint>
#include <initializer_list>

#include <hwy/highway.h>

#include "core/memory.hpp"
#include "simd/block.hpp"
#include "simd/loops-inl.hpp"
#include "simd/write_combining_buffer.hpp"

// Arrays and closures that hold vectors are not declared const: GCC would keep them in memory.
HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

/// The rows that are read while the first row is written.
using Sources = std::initializer_list<const void*>;

/// Writes a block of rows to one output, or to several of one shape.
///
/// `values_of(row)(index, lanes)` gives an array with a vector for each output. It may be asked for
/// an index twice.
template <class T, std::size_t kOutputs, class ValuesOf>
class RowWriter {
 public:
  using Starts = std::array<T*, kOutputs>;

  HWY_INLINE RowWriter(const std::array<T*, kOutputs>& starts, Block block,
                       std::int64_t pitch_bytes, const ValuesOf& values_of)
      : starts_(starts), block_(block), pitch_(pitch_bytes / kBytes), values_of_(values_of) {}

  /// With `seams`, one for each output, rows of some length bypass the cache.
  HWY_INLINE void write(WriteCombiningBuffer* seams = nullptr, Sources sources = {}) const {
    if (block_.columns < kLanes) return write_narrow();
    if (seams != nullptr && are_in_step()) {
      const bool seamed = !fills_lines();
      if (!seamed || block_.columns >= kMinSeamed) {
        return stream_rows(seamed ? seams : nullptr, any_trails(sources));
      }
    }
    const std::int64_t paired = block_.columns / kPair * kPair;
    for (std::int64_t row = 0; row < block_.rows; ++row) {
      if (seams != nullptr) fetch_row(row + block_.rows);
      const bool sound = write_pairs<false>(row, 0, paired, kPair);
      write_singly(row, sound ? paired : 0, block_.columns, starts_of(row));
    }
  }

 private:
  static constexpr std::int64_t kBytes = sizeof(T);
  static constexpr std::int64_t kPair = 2 * kLanes;
  static constexpr std::int64_t kLine = kCacheLineBytes / kBytes;
  static constexpr std::int64_t kMinSeamed = 4 * kLine;

  [[nodiscard]] HWY_INLINE Starts starts_of(std::int64_t row) const {
    Starts starts = starts_;
    for (T*& start : starts) start += row * pitch_;
    return starts;
  }

  [[nodiscard]] HWY_INLINE bool are_in_step() const {
    return WriteCombiningBuffer::line_offset(starts_.front()) ==
           WriteCombiningBuffer::line_offset(starts_.back());
  }

  [[nodiscard]] HWY_INLINE bool fills_lines() const {
    return WriteCombiningBuffer::line_offset(starts_[0]) == 0 &&
           (block_.columns | pitch_) % kLine == 0;
  }

  /// A load waits for an earlier streaming store to the same place in any page. A source that
  /// starts just before the target within a page meets one at every step, unless the row is written
  /// backwards.
  [[nodiscard]] HWY_INLINE bool any_trails(Sources sources) const {
    constexpr std::uintptr_t kPageBytes = 4096;
    constexpr std::uintptr_t kReachBytes = 256;
    bool trails = false;
    for (const void* source : sources) {
      const auto gap =
          reinterpret_cast<std::uintptr_t>(starts_[0]) - reinterpret_cast<std::uintptr_t>(source);
      trails |= source != nullptr && (gap - 1) % kPageBytes < kReachBytes;
    }
    return trails;
  }

  /// Writes pairs of vectors from `begin` until `end`. If any held a NaN it gives false, and they
  /// must be written again: that costs a quarter of what replacing NaNs as they pass would.
  template <bool kStream>
  [[nodiscard]] HWY_INLINE bool write_pairs(std::int64_t row, std::int64_t begin, std::int64_t end,
                                            std::int64_t step) const {
    Starts starts = starts_of(row);
    auto values = values_of_(row);
    Floats witness = hn::Zero(FloatTag());
    for (std::int64_t at = begin; at != end; at += step) {
      auto first = values(at, AllLanes{(at & (kPartialSums - 1)) < kPair});
      auto second = values(at + kLanes, AllLanes{});
      for (std::size_t output = 0; output < kOutputs; ++output) {
        witness = hn::MulAdd(first[output], second[output], witness);
        store_pair<kStream>(first[output], second[output], starts[output] + at);
      }
    }
    return hn::AllTrue(FloatTag(), hn::Eq(witness, witness));
  }

  /// `targets` stand for column `origin`. The last vector reaches back instead of being masked.
  HWY_INLINE void write_singly(std::int64_t row, std::int64_t begin, std::int64_t end,
                               const Starts& targets, std::int64_t origin = 0) const {
#pragma GCC unroll 1
    for (std::int64_t index = begin; index < end; index += kLanes) {
      const std::int64_t at = HWY_MIN(index, end - kLanes);
      auto each = values_of_(row)(at, AllLanes{});
      for (std::size_t output = 0; output < kOutputs; ++output) {
        store(each[output], targets[output] + (at - origin));
      }
    }
  }

  HWY_INLINE void write_narrow() const {
    const FirstLanes lanes{block_.columns};
    for (std::int64_t row = 0; row < block_.rows; ++row) {
      auto each = values_of_(row)(0, lanes);
      for (std::size_t output = 0; output < kOutputs; ++output) {
        store(each[output], starts_of(row)[output], lanes);
      }
    }
  }

  /// A line that is not streamed must be read before it is written.
  HWY_INLINE void fetch_row(std::int64_t row) const {
    for (std::int64_t at = 0; at < HWY_MIN(block_.columns, kMinSeamed); at += kLine) {
      for (const T* start : starts_) {
        fetch(reinterpret_cast<std::uintptr_t>(start) + (row * pitch_ + at) * kBytes);
      }
    }
  }

  /// Rows that fill whole lines need no `seams`.
  HWY_INLINE void stream_rows(WriteCombiningBuffer* seams, bool backwards) const {
    for (std::int64_t row = 0; row < block_.rows; ++row) {
      Starts starts = starts_of(row);
      const std::int64_t begin =
          seams != nullptr ? kLine - WriteCombiningBuffer::line_offset(starts[0]) / kBytes : 0;
      const std::int64_t end = block_.columns - (block_.columns - begin) % kLine;
      const std::int64_t paired = end - (end - begin) % kPair;
      std::array<bool, kOutputs> joined{};
      if (seams != nullptr) {
        for (std::size_t each = 0; each < kOutputs; ++each) {
          joined[each] = seams[each].joins(starts[each]);
        }
        write_singly(row, 0, kLine, places_of(seams, starts[0]));
      }
      const bool sound =
          write_pairs<true>(row, backwards ? paired - kPair : begin,
                            backwards ? begin - kPair : paired, backwards ? -kPair : kPair);
      if (!sound) write_singly(row, begin, end, starts);
      if constexpr (kPair > kLine) {
        if (paired < end) stream_vector(row, paired);
      }
      if (seams != nullptr) {
        // Only now, when the stores that made the first line have long been done.
        for (std::size_t each = 0; each < kOutputs; ++each) {
          joined[each] ? stream_line(seams[each].line(), starts[each] + begin - kLine)
                       : seams[each].write_head(starts[each]);
          seams[each].hold(starts[each] + block_.columns);
        }
        write_singly(row, block_.columns - kLine, block_.columns,
                     places_of(seams, starts[0] + block_.columns), block_.columns);
      }
    }
  }

  HWY_INLINE void stream_vector(std::int64_t row, std::int64_t at) const {
    auto each = values_of_(row)(at, AllLanes{});
    for (std::size_t output = 0; output < kOutputs; ++output) {
      hn::Stream(with_one_nan(each[output]), FloatTag(), starts_of(row)[output] + at);
    }
  }

  static HWY_INLINE Starts places_of(WriteCombiningBuffer* seams, const T* element) {
    Starts places;
    for (std::size_t each = 0; each < kOutputs; ++each) {
      places[each] = reinterpret_cast<T*>(seams[each].place_of(element));
    }
    return places;
  }

  static HWY_INLINE void stream_line(const std::byte* source, T* target) {
    for (std::int64_t at = 0; at < kCacheLineBytes / 4; at += kLanes) {
      hn::Stream(hn::Load(WordTag(), reinterpret_cast<const std::uint32_t*>(source) + at),
                 WordTag(), reinterpret_cast<std::uint32_t*>(target) + at);
    }
  }

  Starts starts_;
  Block block_;
  std::int64_t pitch_;
  ValuesOf values_of_;
};

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
