#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <npuref/dtype.hpp>

#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/bitmap_set.hpp"

namespace npuref::sim {

/// The atomic updates whose order cannot change the result: integer add, which wraps, and max.
/// Among floats, max takes a NaN as the greatest value and +0 as greater than -0.
void update_atomically(AccessKind kind, DType dtype, std::byte* target, const std::byte* source,
                       std::int64_t bytes);

/// One core's float additions to one tensor. They start from zero and are rounded to the tensor's
/// type at each step; the cores' sums reach the tensor in core order, so the bits are repeatable.
class PartialSums {
 public:
  PartialSums(DType dtype, std::int64_t tensor_bytes);

  void add(ByteRange range, const std::byte* terms);
  /// Adds the sums within `range` to the tensor, and resets them.
  void fold(ByteRange range, std::byte* tensor);

 private:
  struct alignas(64) Page {
    std::array<std::byte, kPageBytes> bytes{};
  };

  DType dtype_;
  BitmapSet touched_;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace npuref::sim
