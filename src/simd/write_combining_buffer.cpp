#include "simd/write_combining_buffer.hpp"

#include <algorithm>

namespace npuref::simd {

void WriteCombiningBuffer::write_head(void* row) {
  std::copy(place_of(row), line() + kCacheLineBytes, static_cast<std::byte*>(row));
}

void WriteCombiningBuffer::release() {
  std::copy_backward(line(), place_of(end_), end_);
  end_ = nullptr;
}

}  // namespace npuref::simd
