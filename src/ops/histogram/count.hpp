#pragma once

#include <cstddef>
#include <cstdint>

#include <npuref/platform.hpp>
#include <npuref/tensor.hpp>

#include "core/function_ref.hpp"
#include "ops/histogram/bin_counter.hpp"

// Counting on the host: the steps of a simulated core, and the whole histogram for `run`.
namespace npuref::ops::histogram {

/// Consecutive elements of the binning's dtype.
struct Elements {
  const std::byte* data = nullptr;
  std::int64_t count = 0;
};

/// Hands over, batch by batch, the elements' slots in `window`; see `Kernels::find_slots`.
void for_each_batch(const Binning& binning, Elements x, IndexRange window,
                    FunctionRef<void(const std::uint32_t* slots, std::int64_t count)> add_slots);

/// Adds the elements that fall in `window` to its `window.count` counters, on this thread.
class WindowCount {
 public:
  /// About `elements` will be added in all.
  WindowCount(const Binning& binning, IndexRange window, std::uint32_t* counters,
              std::int64_t elements);

  void add(Elements x);
  /// Completes the counters. Nothing more may be added.
  void finish() { counter_.finish(); }

 private:
  const Binning& binning_;
  IndexRange window_;
  Kernels kernels_;
  BinCounter counter_;
};

/// The same, for elements that come all at once.
void count_window(const Binning& binning, Elements x, IndexRange window, std::uint32_t* counters);

/// Writes the whole histogram to `y`, of any of `kDTypes`; a float count is rounded once.
/// @throws Error, before `y` is written, if its dtype cannot hold a count.
void count_all(const Binning& binning, const TensorView& x, const MutableTensorView& y,
               const Platform& platform);

/// Turns int32 counts into f32 where they lie.
void convert_counts_to_f32(std::byte* counts, std::int64_t bins);

/// The minimum and maximum element of `x`, which is not empty; both NaN if any element is.
[[nodiscard]] Range find_extremes(const TensorView& x);

}  // namespace npuref::ops::histogram
