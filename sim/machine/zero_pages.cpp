#include "sim/machine/zero_pages.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>

#include "core/fail.hpp"

namespace npuref::sim {

const std::byte* ZeroPages::map_zeros(std::int64_t bytes) {
  alignas(64) static constexpr std::array<std::byte, 4096> kZeros{};
  if (bytes <= std::ssize(kZeros)) return kZeros.data();
  if (mappings_.empty() || std::ssize(mappings_.back()) < bytes) {
    const std::size_t size = std::bit_ceil(static_cast<std::size_t>(bytes));
    void* const pages =
        mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
      fail("read_global of {} bytes exceeds this process's address space; read smaller ranges",
           bytes);
    }
    mappings_.emplace_back(static_cast<std::byte*>(pages), size);
  }
  return mappings_.back().data();
}

void ZeroPages::release() {
  for (const std::span<std::byte> mapping : mappings_) munmap(mapping.data(), mapping.size());
  mappings_.clear();
}

}  // namespace npuref::sim
