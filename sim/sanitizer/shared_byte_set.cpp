#include "sim/sanitizer/shared_byte_set.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <span>

#include <npuref/runtime.hpp>

#include "core/arithmetic.hpp"

namespace npuref::sim {
namespace {

constexpr std::int64_t kMaxShardCount = 256;
constexpr std::int64_t kShardsPerThread = 4;
constexpr std::int64_t kMinShardBytes = 4 * kPageBytes;
constexpr std::int64_t kMinScatteredRowCount = 1024;

/// Ranges for one shard. They share a lock, and their words of the bitmap are fetched together.
struct Batch {
  std::array<ByteRange, 64> ranges;
  std::size_t count;
};

}  // namespace

void SharedByteSet::make_shards() {
  const std::int64_t target_count = std::min(kShardsPerThread * thread_count(), kMaxShardCount);
  const std::int64_t min_bytes =
      std::max(ceil_div(layout_.size_bytes, target_count), kMinShardBytes);
  shard_log2_ = std::countr_zero(std::bit_ceil(static_cast<std::uint64_t>(min_bytes)));
  const std::int64_t shard_bytes = std::int64_t{1} << shard_log2_;
  shards_ =
      std::vector<Shard>(std::max<std::int64_t>(ceil_div(layout_.size_bytes, shard_bytes), 1));
  for (std::int64_t index = 0; index < std::ssize(shards_); ++index) {
    shards_[index].bytes =
        BitmapSet(std::min(shard_bytes, layout_.size_bytes - index * shard_bytes));
  }
}

void SharedByteSet::insert(const AccessLog& log) {
  if (log.empty()) return;
  std::unique_lock lock(mutex_);
  if (shards_.empty()) {
    if (layout_.is_symbolic || unsharded_.count() != 0 ||
        log.count_rows() < kMinScatteredRowCount) {
      return unsharded_.insert(log);
    }
    make_shards();
  }
  lock.unlock();
  insert_in_batches(log);
}

void SharedByteSet::insert_in_batches(const AccessLog& log) {
  const Scratch memory(std::ssize(shards_) * std::int64_t{sizeof(Batch)});
  const std::span batches(memory.data<Batch>(), shards_.size());
  for (Batch& batch : batches) batch.count = 0;
  const auto flush_batch = [&](std::size_t index) {
    const std::span ranges = std::span(batches[index].ranges).first(batches[index].count);
    batches[index].count = 0;
    Shard& shard = shards_[index];
    const std::scoped_lock lock(shard.mutex);
    if (shard.bytes.full()) return;
    for (const ByteRange range : ranges) shard.bytes.prefetch(range.begin);
    for (const ByteRange range : ranges) shard.bytes.insert(range);
  };
  const int shard_log2 = shard_log2_;
  const auto enqueue = [&](ByteRange range) {
    while (!range.empty()) {
      const std::int64_t index = range.begin >> shard_log2;
      const std::int64_t base = index << shard_log2;
      const std::int64_t end = std::min(range.end, (index + 1) << shard_log2);
      Batch& batch = batches[index];
      batch.ranges[batch.count] = {range.begin - base, end - base};
      if (++batch.count == batch.ranges.size()) flush_batch(index);
      range.begin = end;
    }
  };
  log.for_each_sequence([&] [[gnu::always_inline]] (const AccessSequence& sequence) {
    sequence.for_each_access(
        [&](const Region& region, std::int64_t) { region.for_each_range(enqueue); });
  });
  for (std::size_t index = 0; index < batches.size(); ++index) {
    if (batches[index].count != 0) flush_batch(index);
  }
}

std::int64_t SharedByteSet::count() const {
  std::int64_t total = unsharded_.count();
  for (const Shard& shard : shards_) total += shard.bytes.count();
  return total;
}

void SharedByteSet::clear() {
  shards_.clear();
  if (unsharded_.count() != 0) unsharded_ = ByteSet(layout_);
}

void SharedByteSet::insert_into(ByteSet& target) const {
  target.insert(unsharded_);
  for (std::int64_t index = 0; index < std::ssize(shards_); ++index) {
    const std::int64_t base = index << shard_log2_;
    const std::int64_t bytes = std::min(std::int64_t{1} << shard_log2_, layout_.size_bytes - base);
    shards_[index].bytes.for_each_run({0, bytes}, true, [&](ByteRange run) {
      target.insert(Region{base + run.begin, run.size()});
    });
  }
}

}  // namespace npuref::sim
