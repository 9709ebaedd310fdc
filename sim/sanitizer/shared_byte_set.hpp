#pragma once

#include <cstdint>
#include <vector>

#include <oneapi/tbb/spin_mutex.h>

#include "core/memory.hpp"
#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/byte_set.hpp"

namespace npuref::sim {

/// A set of a tensor's bytes into which many threads insert concurrently.
///
/// For scattered accesses it is partitioned into shards with a lock each. That would only slow a
/// few long ranges down, so the first log decides.
class SharedByteSet {
 public:
  explicit SharedByteSet(ByteSetLayout layout) : layout_(layout), unsharded_(layout) {}

  void insert(const AccessLog& log);

  // These must not run concurrently with `insert`.
  [[nodiscard]] std::int64_t count() const;
  void insert_into(ByteSet& target) const;
  void clear();

 private:
  struct alignas(kCacheLineBytes) Shard {
    tbb::spin_mutex mutex;
    BitmapSet bytes;  ///< Relative to the shard's start.
  };

  void make_shards();
  void insert_in_batches(const AccessLog& log);

  ByteSetLayout layout_;
  tbb::spin_mutex mutex_;  ///< Guards `unsharded_` and the creation of shards.
  ByteSet unsharded_;
  int shard_log2_ = 0;
  std::vector<Shard> shards_;
};

}  // namespace npuref::sim
