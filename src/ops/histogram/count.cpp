#include "ops/histogram/count.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>

#include "core/memory.hpp"
#include "core/optional.hpp"
#include "core/parallel.hpp"
#include "ops/histogram/plan.hpp"
#include "simd/elementwise.hpp"

namespace npuref::ops::histogram {
namespace {

// Tuned on an Ice Lake Xeon.
constexpr std::int64_t kWorkBytesPerElement = 12;  // Counting one takes as long as moving these.
constexpr std::int64_t kMaxPrivateSlots = std::int64_t{1} << 17;
constexpr std::int64_t kMinElementsPerValue = 16;  // From here on a table of values pays.
constexpr std::int64_t kStripBins = 4096;

/// The maximum size of all private counters.
constexpr std::int64_t kPrivateBytes = std::int64_t{40} << 20;

using Batch = std::array<std::uint32_t, kBatchElements>;

Elements get_subrange(Elements x, DType dtype, IndexRange part) {
  return {x.data + part.begin * size_bytes(dtype), part.count};
}

/// The elements of `x` for each of at most `max_task_count` tasks. A task is a run of the cores of
/// the device's plan, so a single task needs no plan.
class TaskElements {
 public:
  TaskElements(DType dtype, Elements x, const Platform& platform, std::int64_t max_task_count)
      : dtype_(dtype), x_(x) {
    if (max_task_count == 1) return;
    // The number of bins does not affect which elements a core reads.
    plan_ = make_plan({.dtype = dtype, .elements = x.count, .bins = 1}, platform);
    cores_ = Partition::over_cores(
        std::visit([](const auto& plan) { return plan.block_dim; }, *plan_), max_task_count);
  }

  [[nodiscard]] std::int64_t size() const { return plan_ ? cores_.chunk_count : 1; }
  [[nodiscard]] Elements operator[](std::int64_t task) const {
    if (!plan_) return x_;
    const std::int64_t begin = get_offset(cores_[task].begin);
    return get_subrange(x_, dtype_, {begin, get_offset(cores_[task].end()) - begin});
  }

 private:
  [[nodiscard]] std::int64_t get_offset(std::int64_t core) const {
    return std::visit([=](const auto& plan) { return plan.get_core_offset(core); },
                      require_value(plan_));
  }

  DType dtype_;
  Elements x_;
  std::optional<DevicePlan> plan_;
  Partition cores_;
};

using FindSlots = FunctionRef<void(Elements part, std::uint32_t* slots)>;

/// Counts `x` batch by batch. A batch of one value, as constant or padded data has, needs one
/// slot.
void count_batches(Elements x, std::int64_t element_bytes, FindSlots find, BinCounter& counter) {
  constexpr std::int64_t kProbeBytes = 8;
  alignas(kCacheLineBytes) Batch batch;
  for (std::int64_t first = 0; first < x.count; first += kBatchElements) {
    const Elements part{x.data + first * element_bytes, std::min(kBatchElements, x.count - first)};
    const std::int64_t bytes = part.count * element_bytes;
    if (part.count == kBatchElements &&
        std::memcmp(part.data, part.data + kCacheLineBytes - kProbeBytes, kProbeBytes) == 0 &&
        std::memcmp(part.data, part.data + element_bytes, bytes - element_bytes) == 0) {
      find({part.data, 1}, batch.data());
      counter.add_repeated(batch[0], part.count);
    } else {
      find(part, batch.data());
      counter.add_slots(batch.data(), part.count);
    }
  }
}

/// Calls `body` with each strip of `bins` counters, in parallel if `rows` of them are worth it.
void for_each_strip(std::int64_t bins, std::int64_t rows, FunctionRef<void(IndexRange)> body) {
  const Partition strips = Partition::by_size(bins, kStripBins);
  parallel_for(strips.chunk_count, 4 * bins * rows,
               [&](std::int64_t strip) { body(strips[strip]); });
}

struct Rows {
  Rows(std::int64_t row_count, std::int64_t slots)
      : count(row_count), stride(compute_row_stride(slots)), memory(4 * count * stride) {}

  [[nodiscard]] std::uint32_t* operator[](std::int64_t row) const {
    return memory.data<std::uint32_t>() + row * stride;
  }
  void add_to(std::uint32_t* totals, IndexRange strip, const Kernels& kernels) const {
    for (std::int64_t row = 0; row < count; ++row) {
      kernels.add_counts(totals + strip.begin, (*this)[row] + strip.begin, strip.count);
    }
  }

  std::int64_t count;
  std::int64_t stride;
  Scratch memory;
};

/// Few slots: each task counts its elements in private counters. Slot `slots` takes
/// the elements that do not count, so that none needs a branch.
void count_privately(const Kernels& kernels, DType dtype, Elements x, const Platform& platform,
                     std::int64_t slots, FindSlots find, std::uint32_t* totals) {
  const std::int64_t elements = x.count;
  const std::int64_t work_bytes = elements * kWorkBytesPerElement;
  const std::int64_t threads = choose_thread_count(work_bytes);
  // Extra tasks balance slow threads, where the cost of their counters is negligible.
  const std::int64_t requested =
      threads == 1
          ? 1
          : threads * std::clamp<std::int64_t>(elements / (256 * (slots + 512) * threads), 1, 8);
  const std::int64_t tasks =
      requested == 1 ? 1 : std::min(requested, kPrivateBytes / (4 * (slots + 32)));
  const TaskElements slices(dtype, x, platform, tasks);
  const Rows rows(slices.size(), slots + 1);
  parallel_for(slices.size(), work_bytes, [&](std::int64_t task) {
    const Elements slice = slices[task];
    std::fill_n(rows[task], slots + 1, 0);
    BinCounter counter(kernels, {rows[task], static_cast<std::size_t>(slots + 1)}, slots,
                       slice.count);
    count_batches(slice, size_bytes(dtype), find, counter);
    counter.finish();
  });
  for_each_strip(slots, rows.count, [&](IndexRange strip) {
    std::fill_n(totals + strip.begin, strip.count, 0);
    rows.add_to(totals, strip, kernels);
  });
}

/// Many elements of a narrow type: counts each bit pattern, then bins each pattern once.
template <class Bits>
void count_by_value(const Kernels& kernels, const Binning& binning, Elements x,
                    const Platform& platform, std::uint32_t* totals) {
  constexpr std::int64_t kValues = std::int64_t{1} << (8 * sizeof(Bits));
  constexpr std::int64_t kStep = std::min(kValues, kBatchElements);
  const Scratch table(4 * kValues);
  const auto find = [&](Elements part, std::uint32_t* batch) {
    kernels.convert_bits_to_slots(part.data, part.count, batch);
  };
  count_privately(kernels, binning.dtype, x, platform, kValues, find, table.data<std::uint32_t>());
  for_each_strip(binning.bins, 1,
                 [&](IndexRange strip) { std::fill_n(totals + strip.begin, strip.count, 0); });
  std::array<Bits, kStep> values;
  Batch slots;
  for (std::int64_t first = 0; first < kValues; first += kStep) {
    std::iota(values.begin(), values.end(), static_cast<Bits>(first));
    kernels.find_slots(binning, reinterpret_cast<const std::byte*>(values.data()), kStep,
                       {0, binning.bins}, slots.data());
    const std::uint32_t* counts = table.data<std::uint32_t>() + first;
    for (std::int64_t index = 0; index < kStep; ++index) {
      if (counts[index] != 0 && slots[index] < binning.bins) totals[slots[index]] += counts[index];
    }
  }
}

/// Many bins: the first slice of x is counted in `totals` itself, and there are only as many more
/// slices as memory allows and their merging repays. The threads of one slice each own a window of
/// bins.
void count_in_place(const Kernels& kernels, const Binning& binning, Elements x,
                    const Platform& platform, std::uint32_t* totals) {
  const std::int64_t bins = binning.bins;
  const std::int64_t work_bytes = x.count * kWorkBytesPerElement + 4 * bins;
  const std::int64_t threads = choose_thread_count(work_bytes);
  const TaskElements slices(
      binning.dtype, x, platform,
      std::min({threads, 1 + kPrivateBytes / (4 * bins), 1 + x.count / (2 * bins)}));
  const std::int64_t window_bins = align_up(ceil_div(bins, threads / slices.size()), 16);
  const Partition windows = Partition::by_size(bins, std::min(window_bins, kMaxWindowBins));
  const Rows rows(slices.size() - 1, bins);
  parallel_for(slices.size() * windows.chunk_count, work_bytes, [&](std::int64_t task) {
    const std::int64_t slice = task / windows.chunk_count;
    const IndexRange window = windows[task % windows.chunk_count];
    std::uint32_t* counters = (slice == 0 ? totals : rows[slice - 1]) + window.begin;
    std::fill_n(counters, window.count, 0);
    count_window(binning, slices[slice], window, counters);
  });
  if (rows.count == 0) return;
  for_each_strip(bins, rows.count + 1,
                 [&](IndexRange strip) { rows.add_to(totals, strip, kernels); });
}

/// For fewer than 2^31 elements, so that no counter can overflow.
void count_narrow(const Binning& binning, Elements x, const Platform& platform,
                  std::uint32_t* totals) {
  const std::int64_t bins = binning.bins;
  if (x.count == 0) return void(std::fill_n(totals, bins, 0));
  const Kernels kernels = get_kernels(binning.dtype);
  const std::int64_t element_bytes = size_bytes(binning.dtype);
  // With wide vectors, finding bins costs less than counting them as pairs saves.
  const bool prefers_pairs = bins <= BinCounter::kMaxPairedSlots && simd::vector_bits() >= 256;
  if (element_bytes <= 2 && bins <= kMaxWindowBins && !prefers_pairs &&
      x.count >= kMinElementsPerValue << (8 * element_bytes)) {
    return element_bytes == 1
               ? count_by_value<std::uint8_t>(kernels, binning, x, platform, totals)
               : count_by_value<std::uint16_t>(kernels, binning, x, platform, totals);
  }
  if (bins > kMaxPrivateSlots || x.count < 2 * bins) {
    return count_in_place(kernels, binning, x, platform, totals);
  }
  const auto find = [&, all = IndexRange{0, bins}](Elements part, std::uint32_t* batch) {
    kernels.find_slots(binning, part.data, part.count, all, batch);
  };
  count_privately(kernels, binning.dtype, x, platform, bins, find, totals);
}

}  // namespace

void for_each_batch(const Binning& binning, Elements x, IndexRange window,
                    FunctionRef<void(const std::uint32_t*, std::int64_t)> add_slots) {
  const auto find_slots = get_kernels(binning.dtype).find_slots;
  const std::int64_t element_bytes = size_bytes(binning.dtype);
  alignas(kCacheLineBytes) Batch batch;
  for (std::int64_t first = 0; first < x.count; first += kBatchElements) {
    const std::int64_t count = std::min(kBatchElements, x.count - first);
    find_slots(binning, x.data + first * element_bytes, count, window, batch.data());
    add_slots(batch.data(), count);
  }
}

WindowCount::WindowCount(const Binning& binning, IndexRange window, std::uint32_t* counters,
                         std::int64_t elements)
    : binning_(binning),
      window_(window),
      kernels_(get_kernels(binning.dtype)),
      counter_(kernels_, {counters, static_cast<std::size_t>(window.count)}, window.count,
               elements) {}

void WindowCount::add(Elements x) {
  const auto find = [this](Elements part, std::uint32_t* batch) {
    kernels_.find_slots(binning_, part.data, part.count, window_, batch);
  };
  count_batches(x, size_bytes(binning_.dtype), find, counter_);
}

void count_window(const Binning& binning, Elements x, IndexRange window, std::uint32_t* counters) {
  WindowCount count(binning, window, counters, x.count);
  count.add(x);
  count.finish();
}

void count_all(const Binning& binning, const TensorView& x, const MutableTensorView& y,
               const Platform& platform) {
  const Elements all{x.data(), x.elements()};
  if (all.count < kTwoTo31 && size_bytes(y.dtype()) == 4) {
    count_narrow(binning, all, platform, reinterpret_cast<std::uint32_t*>(y.data()));
    if (y.dtype() == DType::f32) convert_counts_to_f32(y.data(), binning.bins);
    return;
  }
  const Tensor counts(DType::u32, y.shape());
  const Tensor totals(DType::i64, y.shape());
  const std::span<std::uint32_t> part_counts = counts.values<std::uint32_t>();
  const std::span<std::int64_t> sums = totals.values<std::int64_t>();
  std::ranges::fill(sums, 0);
  const Partition parts = Partition::by_size(all.count, kTwoTo31 - kBatchElements);
  for (std::int64_t part = 0; part < parts.chunk_count; ++part) {
    count_narrow(binning, get_subrange(all, binning.dtype, parts[part]), platform,
                 part_counts.data());
    for_each_strip(binning.bins, 3, [&](IndexRange strip) {
      for (std::int64_t bin = strip.begin; bin < strip.end(); ++bin) sums[bin] += part_counts[bin];
    });
  }
  require_capacity(sums, 0, y.dtype());
  store_counts(totals, y);
}

void convert_counts_to_f32(std::byte* counts, std::int64_t bins) {
  for_each_strip(bins, 2, [counts](IndexRange strip) {
    for (std::int64_t bin = strip.begin; bin < strip.end(); ++bin) {
      std::int32_t count = 0;
      std::memcpy(&count, counts + 4 * bin, 4);
      const auto rounded = static_cast<float>(count);
      std::memcpy(counts + 4 * bin, &rounded, 4);
    }
  });
}

Range find_extremes(const TensorView& x) {
  constexpr std::int64_t kMaxSliceCount = 256;
  const auto extremes = get_kernels(x.dtype()).find_extremes;
  const std::int64_t threads = choose_thread_count(x.bytes());
  if (threads == 1) return extremes(x.data(), x.elements());
  const Partition slices =
      Partition::over_cores(x.elements(), std::min(4 * threads, kMaxSliceCount));
  std::array<Range, kMaxSliceCount> ranges;
  parallel_for(slices.chunk_count, x.bytes(), [&](std::int64_t slice) {
    const Elements part = get_subrange({x.data(), x.elements()}, x.dtype(), slices[slice]);
    ranges[slice] = extremes(part.data, part.count);
  });
  Range all = ranges[0];
  for (const Range& range : std::span(ranges).first(slices.chunk_count)) {
    if (std::isnan(range.min.real)) return range;
    all = {std::min(all.min, range.min), std::max(all.max, range.max)};
  }
  return all;
}

}  // namespace npuref::ops::histogram
