#include "ops/voxel/buckets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "core/memory.hpp"
#include "core/tasks.hpp"

namespace npuref::ops::voxel {
namespace {

constexpr int kBucketBits = 11;
constexpr int kWordBits = 6;
constexpr int kMaxChunkBits = 15;
/// What the bitmaps may take, and later all threads' sorts together.
constexpr std::int64_t kWorkingBytes = std::int64_t{32} << 20;

using PerBucket = std::array<std::uint32_t, (1 << kBucketBits) + 1>;

int compute_cell_bits(std::uint32_t cells) {
  return std::max(32 - std::countl_zero(std::max(cells, 1U) - 1) - kBucketBits, kWordBits);
}

std::uint32_t get_bucket(std::uint32_t key, int cell_bits) {
  return (key + (1U << cell_bits) - 1) >> cell_bits;
}

Tasks make_chunk_aligned_tasks(std::int64_t points, std::int64_t chunk_points) {
  const Tasks even = Tasks::over(points);
  return {Partition::by_size(points, align_up(even.partition.size, chunk_points)), even.work_bytes};
}

}  // namespace

/// One bit for each of some cells. Every task has a private copy if memory allows, since atomic
/// updates are several times slower.
struct Buckets::Bitmaps {
  Bitmaps(IndexRange slice, std::int64_t tasks)
      : cells(slice),
        words(slice.count / 64),
        copies(tasks * 8 * words <= kWorkingBytes ? tasks : 1),
        shared(copies < tasks),
        memory(allocate(copies * 8 * words, "working memory")) {
    for_each_task(copies * words, copies * 8 * words,
                  [this](IndexRange part) { std::fill_n(copy(0) + part.begin, part.count, 0); });
  }

  [[nodiscard]] std::uint64_t* copy(std::int64_t index) const {
    return reinterpret_cast<std::uint64_t*>(memory.get()) + index * words;
  }

  /// Overwrites `bits`.
  void mark(std::span<std::uint32_t> bits, std::int64_t task) const {
    std::uint64_t* const bitmap = copy(shared ? 0 : task);
    const auto get_mask = [](std::uint32_t bit) { return std::uint64_t{1} << bit % 64; };
    if (!shared) {
      for (const std::uint32_t bit : bits) bitmap[bit / 64] |= get_mask(bit);
      return;
    }
    // Which bits are new is random, so they are picked out without a branch.
    std::size_t unmarked = 0;
    for (const std::uint32_t bit : bits) {
      bits[unmarked] = bit;
      unmarked +=
          (__atomic_load_n(bitmap + bit / 64, __ATOMIC_RELAXED) & get_mask(bit)) == 0 ? 1 : 0;
    }
    for (const std::uint32_t bit : bits.first(unmarked)) {
      __atomic_fetch_or(bitmap + bit / 64, get_mask(bit), __ATOMIC_RELAXED);
    }
  }

  [[nodiscard]] std::int64_t count(IndexRange some_words) const {
    std::int64_t marked = 0;
    for (std::int64_t word = some_words.begin; word < some_words.end(); ++word) {
      std::uint64_t bits = 0;
      for (std::int64_t index = 0; index < copies; ++index) bits |= copy(index)[word];
      if (bits != 0) marked += std::popcount(bits);
    }
    return marked;
  }

  IndexRange cells;  ///< Aligned to buckets, counted from 0.
  std::int64_t words;
  std::int64_t copies;
  bool shared;
  Memory memory;
};

Buckets::Buckets(Coordinates coors, std::int64_t points, const Key& key)
    : coors_(coors),
      key_(key),
      cell_bits_(compute_cell_bits(key.largest)),
      chunk_bits_(std::min(32 - cell_bits_, kMaxChunkBits)),
      buckets_(get_bucket(std::max(key.largest, 1U), cell_bits_) + 1),
      chunks_(ceil_div(points, std::int64_t{1} << chunk_bits_)),
      tasks_(make_chunk_aligned_tasks(points, std::int64_t{1} << chunk_bits_)),
      starts_(buckets_ * chunks_ * kIndexBytes),
      first_positions_(buckets_ + 1),
      first_voxels_(buckets_ + 1) {
  // A box with more cells than a bitmap has bits takes up to four passes.
  const Partition slices = Partition::by_size((buckets_ - 1) << cell_bits_, 8 * kWorkingBytes);
  for (std::int64_t slice = 0; slice < slices.chunk_count; ++slice) {
    const Bitmaps bitmaps(slices[slice], tasks_.partition.chunk_count);
    tasks_.run([&](std::int64_t task, IndexRange range) { count_points(range, bitmaps, task); });
    count_voxels(bitmaps);
  }
  parallel_for(buckets_, buckets_ * chunks_ * kIndexBytes, [&](std::int64_t bucket) {
    std::uint32_t position = 0;
    for (std::uint32_t& start : get_starts(bucket)) position += std::exchange(start, position);
    first_positions_[bucket + 1] = position;
  });
  std::partial_sum(first_positions_.begin(), first_positions_.end(), first_positions_.begin());
  std::partial_sum(first_voxels_.begin(), first_voxels_.end(), first_voxels_.begin());
}

/// Marks the points' cells, and leaves the size of each chunk's part of each bucket in `starts_`.
void Buckets::count_points(IndexRange points, const Bitmaps& bitmaps, std::int64_t task) {
  PerBucket counts = {};
  for_each_key_batch(coors_, points, key_, [&](IndexRange batch, std::span<std::uint32_t> keys) {
    const int cell_bits = cell_bits_;
    const auto first_key = static_cast<std::uint32_t>(bitmaps.cells.begin + 1);
    const auto cells = static_cast<std::uint32_t>(bitmaps.cells.count);
    std::size_t inside = 0;
    for (const std::uint32_t key : keys) {
      ++counts[get_bucket(key, cell_bits)];
      keys[inside] = key - first_key;
      inside += key - first_key < cells ? 1 : 0;
    }
    bitmaps.mark(keys.first(inside), task);
    const std::int64_t chunk = batch.begin >> chunk_bits_;
    if (batch.end() != points.end() && batch.end() >> chunk_bits_ == chunk) return;
    for (std::int64_t bucket = 0; bucket < buckets_; ++bucket) {
      get_starts(bucket)[chunk] = std::exchange(counts[bucket], 0);
    }
  });
}

void Buckets::count_voxels(const Bitmaps& bitmaps) {
  const Partition parts =
      Partition::by_size(bitmaps.words, std::int64_t{1} << (cell_bits_ - kWordBits));
  const std::int64_t first_bucket = 1 + (bitmaps.cells.begin >> cell_bits_);
  parallel_for(parts.chunk_count, 8 * bitmaps.copies * bitmaps.words, [&](std::int64_t part) {
    first_voxels_[first_bucket + part + 1] = bitmaps.count(parts[part]);
  });
}

void Buckets::distribute(IndexRange points, std::int32_t* order) const {
  PerBucket next;
  for (std::int64_t bucket = 0; bucket < buckets_; ++bucket) {
    next[bucket] = static_cast<std::uint32_t>(first_positions_[bucket]) +
                   get_starts(bucket)[points.begin >> chunk_bits_];
  }
  for_each_key_batch(coors_, points, key_, [&](IndexRange batch, std::span<std::uint32_t> keys) {
    constexpr std::int64_t kLine = kCacheLineBytes / kIndexBytes;
    const int cell_bits = cell_bits_;
    const int chunk_bits = chunk_bits_;
    const std::int64_t last = first_positions_.back() - 1;
    auto point = static_cast<std::uint32_t>(batch.begin);
    for (const std::uint32_t key : keys) {
      // A dropped point keeps its full index, since this is its final position.
      const std::uint32_t cell_mask = (key == 0 ? 0 : ~0U) << chunk_bits;
      const std::uint32_t packed = (((key - 1) << chunk_bits) & cell_mask) | (point++ & ~cell_mask);
      const std::int64_t position = next[get_bucket(key, cell_bits)]++;
      order[position] = static_cast<std::int32_t>(packed);
      // Too many streams for the hardware prefetcher.
      __builtin_prefetch(order + std::min(position + kLine, last), /*rw=*/1);
    }
  });
}

void Buckets::unpack(std::int64_t bucket, const std::int32_t* distributed, IndexRange positions,
                     PointSort::Entry* entries) const {
  const int chunk_bits = chunk_bits_;
  const std::uint32_t cell_mask = (1U << cell_bits_) - 1;
  const std::uint32_t index_mask = (1U << chunk_bits) - 1;
  const std::span<const std::uint32_t> starts = get_starts(bucket);
  std::int64_t chunk = std::ranges::upper_bound(starts, positions.begin) - starts.begin() - 1;
  for (std::int64_t position = positions.begin; position < positions.end(); ++chunk) {
    const std::int64_t end = chunk + 1 < chunks_ ? starts[chunk + 1] : positions.end();
    for (; position < std::min(end, positions.end()); ++position) {
      const auto packed = static_cast<std::uint32_t>(distributed[position]);
      entries[position] = {
          1 + ((packed >> chunk_bits) & cell_mask),
          static_cast<std::int32_t>((chunk << chunk_bits) + (packed & index_mask))};
    }
  }
}

void Buckets::sort(std::int64_t bucket, const Tasks& tasks, const GroupTargets& targets) const {
  const auto fill = [&](IndexRange positions, PointSort::Entry* entries) {
    unpack(bucket, targets.order + first_positions_[bucket], positions, entries);
  };
  PointSort(coors_, fill, 1U << cell_bits_, tasks)
      .write(targets, first_positions_[bucket], first_voxels_[bucket]);
}

void Buckets::write(const GroupTargets& targets) const {
  tasks_.run([&](std::int64_t /*task*/, IndexRange points) { distribute(points, targets.order); });
  // Threads take a bucket each, but sort a larger one together.
  const std::int64_t max_serial_points =
      kWorkingBytes / PointSort::kBytesPerPoint / tasks_.partition.chunk_count;
  parallel_for(buckets_ - 1, tasks_.work_bytes, [&](std::int64_t index) {
    const std::int64_t points = count_points_in(index + 1);
    if (points > 0 && points <= max_serial_points)
      sort(index + 1, {Partition::by_size(points, points), 0}, targets);
  });
  for (std::int64_t bucket = 1; bucket < buckets_; ++bucket) {
    if (count_points_in(bucket) > max_serial_points)
      sort(bucket, Tasks::over(count_points_in(bucket)), targets);
  }
}

}  // namespace npuref::ops::voxel
