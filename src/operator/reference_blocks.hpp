#pragma once

#include <cstddef>
#include <cstdint>

#include "core/parallel.hpp"
#include "core/partition.hpp"
#include "operator/reference.hpp"

namespace npuref {

/// Calls `body(rows, block)` in parallel for blocks of whole rows of an output, which have `width`
/// elements each. The block has only its place filled in.
template <class Body>
void for_each_reference_block(std::size_t output, std::int64_t rows, std::int64_t width,
                              std::int64_t work_bytes, const Body& body) {
  constexpr std::int64_t kBlockElements = 16384;
  if (width == 0) return;
  const Partition blocks = Partition::by_size(rows, ceil_div(kBlockElements, width));
  parallel_for(blocks.chunk_count, work_bytes, [&](std::int64_t piece) {
    const IndexRange span = blocks[piece];
    body(span, ReferenceBlock{
                   .output = output, .first = span.begin * width, .count = span.count * width});
  });
}

}  // namespace npuref
