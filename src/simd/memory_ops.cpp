#include "simd/memory_ops.hpp"

#include <algorithm>

#include <hwy/cache_control.h>

#include "core/memory.hpp"
#include "simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/memory_ops.cpp"
#include <hwy/foreach_target.h>

#include "simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::simd::HWY_NAMESPACE {

/// Streams whole cache lines from `source`, or zeros if there is none.
void stream_lines(std::byte* target, const std::byte* source, std::int64_t bytes) {
  auto* lines = reinterpret_cast<std::uint32_t*>(target);
  for (std::int64_t index = 0; index < bytes / 4; index += kLanes) {
    Words values = hn::Zero(WordTag());
    if (source != nullptr) {
      values = hn::LoadU(WordTag(), reinterpret_cast<const std::uint32_t*>(source + 4 * index));
    }
    hn::Stream(values, WordTag(), lines + index);
  }
}

}  // namespace npuref::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::simd {
namespace {

/// The whole cache lines within a range, as offsets into it; none unless it is to be streamed.
struct Lines {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  Lines(const std::byte* start, std::int64_t bytes, bool stream) {
    if (!stream || bytes < 2 * kCacheLineBytes) return;
    begin = -reinterpret_cast<std::intptr_t>(start) & (kCacheLineBytes - 1);
    end = bytes - (bytes - begin) % kCacheLineBytes;
  }
};

}  // namespace

HWY_EXPORT(stream_lines);

bool should_stream(std::int64_t call_bytes) {
  // About the share of a server's last-level cache that one process can count on.
  constexpr std::int64_t kCachedBytes = std::int64_t{24} << 20;
  return call_bytes > kCachedBytes;
}

void zero_bytes(std::byte* target, std::int64_t bytes, bool stream) {
  const Lines lines(target, bytes, stream);
  if (lines.end > 0) {
    std::fill_n(target, lines.begin, std::byte{0});
    NPUREF_DISPATCH(stream_lines)(target + lines.begin, nullptr, lines.end - lines.begin);
  }
  std::fill_n(target + lines.end, bytes - lines.end, std::byte{0});
}

void copy_bytes(std::byte* target, const std::byte* source, std::int64_t bytes, bool stream) {
  const Lines lines(target, bytes, stream);
  if (lines.end > 0) {
    std::copy_n(source, lines.begin, target);
    NPUREF_DISPATCH(stream_lines)(target + lines.begin, source + lines.begin,
                                  lines.end - lines.begin);
  }
  std::copy_n(source + lines.end, bytes - lines.end, target + lines.end);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace npuref::simd
#endif
