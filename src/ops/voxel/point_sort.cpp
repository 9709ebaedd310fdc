#include "ops/voxel/point_sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

namespace npuref::ops::voxel {
namespace {

using Entry = PointSort::Entry;

constexpr int kWidestDigitBits = 11;
constexpr std::int64_t kLineEntries = kCacheLineBytes / sizeof(Entry);
constexpr std::int64_t kSortPrefetchDistance = 32;  ///< In voxels.

constexpr auto kKeysDiffer = [](Entry before, Entry entry) { return before.key != entry.key; };

struct Digit {
  int shift;
  int bits;

  [[nodiscard]] std::int64_t values() const { return std::int64_t{1} << bits; }
  std::uint32_t operator()(Entry entry) const { return (entry.key >> shift) & ((1U << bits) - 1); }
};

/// Turns each task's row of counts into the entries of earlier tasks with the same digit, and fills
/// one more row with the entries of lower digits.
void accumulate(std::uint32_t* counters, std::int64_t tasks, std::int64_t values) {
  constexpr std::int64_t kStripValues = 64;
  std::uint32_t* const totals = counters + tasks * values;
  const Partition strips = Partition::by_size(values, kStripValues);
  // Each line of counters comes from another core's cache, which is slower than its size suggests.
  parallel_for(strips.chunk_count, 16 * tasks * values * kIndexBytes, [=](std::int64_t index) {
    const IndexRange strip = strips[index];
    std::array<std::uint32_t, kStripValues> sums = {};
    for (std::int64_t task = 0; task < tasks; ++task) {
      std::uint32_t* const counts = counters + task * values + strip.begin;
      for (std::int64_t at = 0; at < strip.count; ++at) {
        sums[at] += std::exchange(counts[at], sums[at]);
      }
    }
    std::copy_n(sums.begin(), strip.count, totals + strip.begin);
  });
  std::uint32_t position = 0;
  for (std::uint32_t& total : std::span(totals, values)) position += std::exchange(total, position);
}

void sort_by_digit(const Entry* from, Entry* to, Digit digit, const Tasks& tasks) {
  const std::int64_t values = digit.values();
  const Scratch memory((tasks.partition.chunk_count + 1) * values * kIndexBytes);
  auto* const counters = memory.data<std::uint32_t>();
  tasks.run([=](std::int64_t task, IndexRange span) {
    std::uint32_t* const counts = counters + task * values;
    const Digit of = digit;
    std::fill_n(counts, values, 0);
    for (const Entry entry : std::span(from + span.begin, span.count)) ++counts[of(entry)];
  });
  accumulate(counters, tasks.partition.chunk_count, values);
  tasks.run([=](std::int64_t task, IndexRange span) {
    std::uint32_t* const next = counters + task * values;
    std::transform(next, next + values, counters + tasks.partition.chunk_count * values, next,
                   std::plus());
    const Digit of = digit;
    for (const Entry entry : std::span(from + span.begin, span.count)) {
      Entry* const target = to + next[of(entry)]++;
      *target = entry;
      // Too many streams for the hardware prefetcher.
      __builtin_prefetch(target + kLineEntries, /*rw=*/1);
    }
  });
}

}  // namespace

PointSort::PointSort(Coordinates coors, const Tasks& tasks)
    : coors_(coors),
      tasks_(tasks),
      first_memory_((tasks.partition.total() + kLineEntries) * std::int64_t{sizeof(Entry)}),
      second_memory_((tasks.partition.total() + kLineEntries) * std::int64_t{sizeof(Entry)}),
      counts_memory_((tasks.partition.chunk_count + 1) * std::int64_t{sizeof(std::int64_t)}),
      sorted_(first_memory_.data<Entry>()),
      scratch_(second_memory_.data<Entry>()),
      first_voxels_(counts_memory_.data<std::int64_t>(), tasks.partition.chunk_count + 1) {}

PointSort::PointSort(Coordinates coors, std::span<const Key> keys, const Tasks& tasks)
    : PointSort(coors, tasks) {
  const auto fill_in_order = [&](IndexRange span, Entry* entries) {
    for_each_key_batch(coors, span, keys[0],
                       [entries](IndexRange batch, std::span<std::uint32_t> found) {
                         for (std::int64_t index = 0; index < batch.count; ++index) {
                           entries[batch.begin + index] = {
                               found[index], static_cast<std::int32_t>(batch.begin + index)};
                         }
                       });
  };
  sort(fill_in_order, keys[0].largest);
  if (keys.size() == 1) {
    find_voxel_starts(kKeysDiffer);
    return;
  }
  for (const Key& key : keys.subspan(1)) {
    const auto rekey = [&](IndexRange span, Entry* entries) {
      for (Entry& entry : std::span(entries + span.begin, span.count)) {
        entry.key = key(coors[entry.point]);
      }
    };
    sort(rekey, key.largest);
  }
  find_voxel_starts([coors](Entry before, Entry entry) {
    return before.key != entry.key || (entry.key != 0 && coors[before.point] != coors[entry.point]);
  });
}

PointSort::PointSort(Coordinates coors, Fill fill, std::uint32_t largest_key, const Tasks& tasks)
    : PointSort(coors, tasks) {
  sort(fill, largest_key);
  find_voxel_starts(kKeysDiffer);
}

void PointSort::sort(Fill fill, std::uint32_t largest_key) {
  tasks_.run([&](std::int64_t /*task*/, IndexRange span) { fill(span, sorted_); });
  const auto width = [](std::uint64_t value) { return 64 - std::countl_zero(value); };
  // A pass costs as much for each counter as for each point, so few points get narrow digits.
  const int widest = std::clamp(width(tasks_.partition.size) - 1, 4, kWidestDigitBits);
  const int key_bits = width(largest_key);
  for (int shift = 0; shift < key_bits;) {
    const auto bits =
        static_cast<int>(ceil_div(key_bits - shift, ceil_div(key_bits - shift, widest)));
    sort_by_digit(sorted_, scratch_, {shift, bits}, tasks_);
    std::swap(sorted_, scratch_);
    shift += bits;
  }
}

template <class Differ>
void PointSort::find_voxel_starts(const Differ& differ) {
  first_voxels_[0] = 0;
  tasks_.run([&](std::int64_t task, IndexRange span) {
    const Entry* const sorted = sorted_;
    Entry* const starts = scratch_ + span.begin;
    std::int64_t count = 0;
    Entry before = span.begin == 0 ? Entry{} : sorted[span.begin - 1];
    for (std::int64_t position = span.begin; position < span.end(); ++position) {
      const Entry entry = sorted[position];
      starts[count] = {static_cast<std::uint32_t>(position), entry.point};
      count += differ(before, entry) ? 1 : 0;
      before = entry;
    }
    first_voxels_[task + 1] = count;
  });
  std::partial_sum(first_voxels_.begin(), first_voxels_.end(), first_voxels_.begin());
}

void PointSort::write(const GroupTargets& targets, std::int64_t first_position,
                      std::int64_t first_voxel) const {
  tasks_.run([&](std::int64_t task, IndexRange span) {
    const auto [offsets, order, voxel_coors] = targets;
    const Coordinates coors = coors_;
    std::transform(sorted_ + span.begin, sorted_ + span.end(), order + first_position + span.begin,
                   [](Entry entry) { return entry.point; });
    const Entry* start = scratch_ + span.begin;
    const std::int64_t end = first_voxel + first_voxels_[task + 1];
    for (std::int64_t voxel = first_voxel + first_voxels_[task]; voxel < end; ++voxel, ++start) {
      offsets[voxel] = static_cast<std::int32_t>(first_position + start->key);
      if (voxel_coors == nullptr) continue;
      __builtin_prefetch(
          coors.get_row(start[std::min(kSortPrefetchDistance, end - 1 - voxel)].point));
      const std::int32_t* const cell = coors.get_row(start->point);
      std::int32_t* const target = voxel_coors + coors.column_count * voxel;
      std::memcpy(target, cell, kAxes * kIndexBytes);
      if (coors.column_count > kAxes) target[kAxes] = cell[kAxes];
    }
  });
}

}  // namespace npuref::ops::voxel
