#include "sim/machine/atomics.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include <oneapi/tbb/spin_mutex.h>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "simd/convert.hpp"

namespace npuref::sim {
namespace {

constexpr std::int64_t kLockCount = 64;

template <class T>
T load_unaligned(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return value;
}

/// The greater of two floats given by their bits, where `infinity` is the type's.
template <class Int>
Int compute_float_max(Int a, Int b, Int infinity) {
  constexpr Int kMagnitudeMask = std::numeric_limits<Int>::max();
  if ((a & kMagnitudeMask) > infinity || (b & kMagnitudeMask) > infinity) {
    return static_cast<Int>(infinity | (infinity >> 1));
  }
  return a < 0 && b < 0 ? std::min(a, b) : std::max(a, b);
}

/// `infinity` is 0 for an integer type.
template <class Int>
void update_unlocked(AccessKind kind, Int* target, const std::byte* source, std::int64_t count,
                     Int infinity) {
  using Bits = std::make_unsigned_t<Int>;
  const auto combine = [&](const auto& operation) {
    for (std::int64_t index = 0; index < count; ++index) {
      target[index] = operation(target[index], load_unaligned<Int>(source + index * sizeof(Int)));
    }
  };
  if (kind == AccessKind::add) {
    combine([](Bits a, Bits b) { return static_cast<Int>(a + b); });
  } else {
    combine([&](Int a, Int b) {
      return infinity == 0 ? std::max(a, b) : compute_float_max(a, b, infinity);
    });
  }
}

/// Pages of the host's memory share a few locks.
tbb::spin_mutex& get_page_lock(std::int64_t page) {
  struct alignas(kCacheLineBytes) Lock {
    tbb::spin_mutex mutex;
  };
  static std::array<Lock, kLockCount> locks;
  return locks[page % kLockCount].mutex;
}

/// A lock for each page is far cheaper than an atomic instruction for each element.
template <class Int>
void update_locked(AccessKind kind, std::byte* target, const std::byte* source, std::int64_t bytes,
                   Int infinity = 0) {
  const std::int64_t start =
      reinterpret_cast<std::intptr_t>(target) & (kLockCount * kPageBytes - 1);
  for_each_page({start, start + bytes}, [&](std::int64_t page, ByteRange part) {
    const tbb::spin_mutex::scoped_lock lock(get_page_lock(page));
    update_unlocked(kind, reinterpret_cast<Int*>(target), source, part.size() / sizeof(Int),
                    infinity);
    target += part.size();
    source += part.size();
  });
}

/// Adds at most a page of floats, rounding once; a NaN becomes the type's positive quiet one.
void add_floats(DType dtype, std::byte* target, const std::byte* source, std::int64_t bytes) {
  std::array<float, kPageBytes / 2> sums;
  std::array<float, kPageBytes / 2> terms;
  const std::int64_t count = bytes / size_bytes(dtype);
  simd::widen(dtype, target, sums.data(), count);
  simd::widen(dtype, source, terms.data(), count);
  for (std::int64_t index = 0; index < count; ++index) sums[index] += terms[index];
  simd::narrow(sums.data(), dtype, target, count);
}

}  // namespace

void update_atomically(AccessKind kind, DType dtype, std::byte* target, const std::byte* source,
                       std::int64_t bytes) {
  switch (dtype) {
    case DType::i8:
      return update_locked<std::int8_t>(kind, target, source, bytes);
    case DType::i16:
      return update_locked<std::int16_t>(kind, target, source, bytes);
    case DType::f16:
      return update_locked<std::int16_t>(kind, target, source, bytes, 0x7C00);
    case DType::bf16:
      return update_locked<std::int16_t>(kind, target, source, bytes, 0x7F80);
    case DType::f32:
      return update_locked<std::int32_t>(kind, target, source, bytes, 0x7F800000);
    default:
      return update_locked<std::int32_t>(kind, target, source, bytes);
  }
}

PartialSums::PartialSums(DType dtype, std::int64_t tensor_bytes)
    : dtype_(dtype), touched_(tensor_bytes), pages_(ceil_div(tensor_bytes, kPageBytes)) {}

void PartialSums::add(ByteRange range, const std::byte* terms) {
  touched_.insert(range);
  for_each_page(range, [&](std::int64_t page, ByteRange part) {
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    std::byte* const sums = pages_[page]->bytes.data() + part.begin;
    if (dtype_ == DType::f32) {
      // Which NaN this leaves does not matter, since folding replaces it.
      for (std::int64_t index = 0; index < part.size() / 4; ++index) {
        reinterpret_cast<float*>(sums)[index] += load_unaligned<float>(terms + 4 * index);
      }
    } else {
      add_floats(dtype_, sums, terms, part.size());
    }
    terms += part.size();
  });
}

void PartialSums::fold(ByteRange range, std::byte* tensor) {
  const std::int64_t element_bytes = size_bytes(dtype_);
  const ByteRange elements{range.begin & -element_bytes, align_up(range.end, element_bytes)};
  const auto fold_part = [&](std::int64_t page, ByteRange part) {
    std::byte* const sums = pages_[page]->bytes.data() + part.begin;
    add_floats(dtype_, tensor + page * kPageBytes + part.begin, sums, part.size());
    std::memset(sums, 0, part.size());
  };
  touched_.for_each_run(elements, true, [&](ByteRange run) {
    constexpr std::int64_t kChunkBytes = 16 * kPageBytes;
    parallel_for(ceil_div(run.size(), kChunkBytes), 4 * run.size(), [&](std::int64_t chunk) {
      const std::int64_t begin = run.begin + chunk * kChunkBytes;
      for_each_page({begin, std::min(begin + kChunkBytes, run.end)}, fold_part);
    });
    touched_.erase(run);
  });
}

}  // namespace npuref::sim
