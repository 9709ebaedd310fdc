#pragma once

#include <cstdint>

namespace npuref::simd {

/// A few rows that a kernel takes at a time.
struct Block {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// Asks for a line to be brought into the second-level cache. Any address will do, which is why it
/// is no pointer.
[[gnu::always_inline]] inline void fetch(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave a tensor
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

}  // namespace npuref::simd
