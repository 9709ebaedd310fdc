#include "core/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/system_limits.hpp"

namespace npuref {
namespace {

constexpr std::int64_t kHugePageBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxCachedBytes = std::int64_t{16} << 20;

// A stack: scopes nest, so a repeated call gets each block at the size that it needed before.
struct BlockCache {
  std::array<Scratch::Block, 4> blocks;
  std::size_t count = 0;
};
thread_local BlockCache block_cache;

}  // namespace

void require_memory(std::int64_t bytes, std::string_view what) {
  if (bytes <= kMaxCachedBytes) return;
  if (const std::int64_t available_bytes = get_available_bytes(); bytes > available_bytes) {
    fail("{} needs {} bytes, but this process may use only {} more; use a smaller problem", what,
         bytes, available_bytes);
  }
}

void FreeMemory::operator()(std::byte* /*memory*/) const { std::free(block); }

Memory allocate(std::int64_t bytes, std::string_view what) {
  require_memory(bytes, what);
  const bool huge = bytes >= 2 * kHugePageBytes;
  const std::int64_t alignment = huge ? kHugePageBytes : kCacheLineBytes;
  const auto rounded =
      static_cast<std::size_t>(align_up(std::max<std::int64_t>(bytes, 1), alignment));
  // glibc maps fresh pages for each large `aligned_alloc`, but learns to reuse those of `malloc`.
  std::size_t capacity = rounded + static_cast<std::size_t>(alignment);
  void* const block = std::malloc(capacity);
  if (block == nullptr) {
    fail("{} needs {} bytes, but memory has run out; use a smaller problem", what, bytes);
  }
  void* memory = block;
  std::align(static_cast<std::size_t>(alignment), rounded, memory, capacity);
#ifdef MADV_HUGEPAGE
  // Faulting in small pages would cost more than computing what goes in them.
  if (huge) madvise(memory, rounded, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(memory), FreeMemory{block}};
}

Scratch::Scratch(std::int64_t bytes) {
  if (block_cache.count > 0) block_ = std::move(block_cache.blocks[--block_cache.count]);
  if (block_.bytes < bytes) block_ = {allocate(bytes, "working memory"), bytes};
}

Scratch::~Scratch() {
  if (block_cache.count < block_cache.blocks.size() && block_.bytes <= kMaxCachedBytes) {
    block_cache.blocks[block_cache.count++] = std::move(block_);
  }
}

}  // namespace npuref
