#include "ops/matrix_diag/reference.hpp"

#include <algorithm>
#include <cstring>

#include "core/memory.hpp"
#include "core/tasks.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::ops::matrix_diag {
namespace {

/// y[matrix, row, column] = row == column ? x[matrix, row] : 0, for a range of the flattened `y`.
template <std::size_t kElementBytes>
void compute_elements(const std::byte* x, std::int64_t side, IndexRange range, std::byte* y) {
  std::memset(y, 0, range.count * kElementBytes);
  std::int64_t column = range.begin / side % side;
  for (std::int64_t row = range.begin / side; row * side < range.end(); ++row) {
    const std::int64_t index = row * side + column - range.begin;
    if (index >= 0 && index < range.count) {
      std::memcpy(y + index * kElementBytes, x + row * kElementBytes, kElementBytes);
    }
    if (++column == side) column = 0;
  }
}

class DiagReference final : public Reference {
 public:
  DiagReference(const TensorView& x, std::int64_t side)
      : x_(x), side_(side), element_bytes_(size_bytes(x.dtype())) {}

  void stream(const ReferenceOptions& /*options*/,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    constexpr std::int64_t kBytesPerBlock = 256 << 10;
    const Partition blocks =
        Partition::by_size(x_.elements() * side_, kBytesPerBlock / element_bytes_);
    parallel_for(blocks.chunk_count, x_.bytes() * side_, [&](std::int64_t index) {
      const IndexRange block = blocks[index];
      const Scratch memory(block.count * element_bytes_);
      compute(block, memory.data());
      sink({.first = block.begin, .count = block.count, .bytes = memory.data()});
    });
  }

  [[nodiscard]] bool write_whole(const Outputs& outputs) const override {
    const Tensor& y = outputs[0];
    const bool bypasses_cache = simd::should_stream(y.bytes());
    // A chunk stays in the first-level cache between its zeros and its diagonal.
    const std::int64_t chunk_bytes = bypasses_cache ? 4096 : 16384;
    const std::int64_t chunk_size = chunk_bytes / element_bytes_;
    const auto write = [&](IndexRange task) {
      const Scratch buffer(chunk_bytes);
      for (std::int64_t first = task.begin; first < task.end(); first += chunk_size) {
        const std::int64_t count = std::min(chunk_size, task.end() - first);
        std::byte* const target = y.data() + first * element_bytes_;
        compute({first, count}, bypasses_cache ? buffer.data() : target);
        if (bypasses_cache) simd::copy_bytes(target, buffer.data(), count * element_bytes_, true);
      }
      if (bypasses_cache) simd::finish_streaming();
    };
    for_each_task(y.elements(), y.bytes(), write, chunk_size);
    return true;
  }

 private:
  void compute(IndexRange range, std::byte* y) const {
    if (element_bytes_ == 1) return compute_elements<1>(x_.data(), side_, range, y);
    if (element_bytes_ == 2) return compute_elements<2>(x_.data(), side_, range, y);
    if (element_bytes_ == 4) return compute_elements<4>(x_.data(), side_, range, y);
    compute_elements<8>(x_.data(), side_, range, y);
  }

  TensorView x_;
  std::int64_t side_;
  std::int64_t element_bytes_;
};

}  // namespace

std::unique_ptr<Reference> make_reference(const TensorView& x, std::int64_t side) {
  return std::make_unique<DiagReference>(x, side);
}

}  // namespace npuref::ops::matrix_diag
