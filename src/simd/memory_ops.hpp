#pragma once

#include <cstddef>
#include <cstdint>

namespace npuref::simd {

/// Whether a call that reads and writes this much should write past the cache. Its outputs would
/// be evicted before anyone read them, and a streaming store does not first read the line.
[[nodiscard]] bool should_stream(std::int64_t call_bytes);

/// Zeroes or copies any range, at any alignment. With `stream`, whole cache lines bypass the cache.
void zero_bytes(std::byte* target, std::int64_t bytes, bool stream);
void copy_bytes(std::byte* target, const std::byte* source, std::int64_t bytes, bool stream);

/// Makes this thread's streaming stores visible. A task that streamed calls it before it ends.
void finish_streaming();

}  // namespace npuref::simd
