#include "ops/matrix_diag/kernel.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <hwy/cache_control.h>

#include "core/memory.hpp"
#include "simd/dispatch.hpp"
#include "simd/memory_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/matrix_diag/kernel.cpp"
#include <hwy/foreach_target.h>

#include "simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::ops::matrix_diag::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

/// Steps from one diagonal element to the next.
struct Cursor {
  std::int64_t side;
  std::int64_t row;  ///< In all matrices, so also the element's index in `x`.
  std::int64_t column;
  std::int64_t position;  ///< In the flattened matrices.

  /// At the first one that is not before `start`.
  Cursor(const Diagonals& x, std::int64_t start)
      : side(x.side), row(start / side), column(row % side), position(row * side + column) {
    if (position < start) advance();
  }

  void advance() {
    ++row;
    const bool next_matrix = ++column == side;
    position += next_matrix ? 1 : side + 1;
    column = next_matrix ? 0 : column;
  }
};

/// The elements from `target` up to the next cache line.
std::int64_t count_elements_to_line(const std::byte* target, std::int64_t element_bytes) {
  return (-reinterpret_cast<std::intptr_t>(target) & (kCacheLineBytes - 1)) / element_bytes;
}

/// Zeroes a segment that fits the first-level cache, then writes the diagonal elements into it.
/// To stream, it does so in a buffer, which it copies out and clears.
template <std::int64_t kBytes>
void scatter_diagonal_as(const Diagonals& x, IndexRange elements, std::byte* target, bool stream) {
  constexpr std::int64_t kStagedBytes = 4096;
  alignas(kCacheLineBytes) std::array<std::byte, kStagedBytes> staged;
  // `memset` is slow to start, so it gets longer segments.
  const std::int64_t length = (stream ? kStagedBytes : 16384) / kBytes;
  if (stream) staged.fill({});
  const std::byte* const source = x.data;
  Cursor next(x, elements.begin);
  // Segments end on cache lines, so that no line is written twice.
  std::int64_t end =
      elements.begin + length - kCacheLineBytes / kBytes + count_elements_to_line(target, kBytes);
  for (std::int64_t begin = elements.begin; begin < elements.end(); begin = end, end += length) {
    end = std::min(end, elements.end());
    std::byte* const out = target + (begin - elements.begin) * kBytes;
    std::byte* const segment = stream ? staged.data() : out;
    if (!stream) std::memset(out, 0, (end - begin) * kBytes);
    Cursor first = next;
    for (; next.position < end; next.advance()) {
      std::memcpy(segment + (next.position - begin) * kBytes, source + next.row * kBytes, kBytes);
    }
    if (!stream) continue;
    simd::copy_bytes(out, segment, (end - begin) * kBytes, true);
    for (; first.position < end; first.advance()) {
      std::memset(segment + (first.position - begin) * kBytes, 0, kBytes);
    }
  }
}

void scatter_diagonal(const Diagonals& x, IndexRange elements, std::byte* target, bool stream) {
  switch (x.element_bytes) {
    case 1:
      return scatter_diagonal_as<1>(x, elements, target, stream);
    case 2:
      return scatter_diagonal_as<2>(x, elements, target, stream);
    case 4:
      return scatter_diagonal_as<4>(x, elements, target, stream);
    default:
      return scatter_diagonal_as<8>(x, elements, target, stream);
  }
}

#if HWY_TARGET != HWY_SCALAR

constexpr std::int64_t kVectorBytes = 4 * kLanes;
constexpr std::int64_t kLaneGroupBytes = 16;
constexpr std::int64_t kPrefetchBytes = 2048;
constexpr std::uint8_t kZeroByte = 0x80;  ///< In a byte shuffle.

/// Short rows put several elements in each vector of the output, in a pattern that soon repeats.
/// Each vector is then one load from `x` and two shuffles: words go to the 16-byte group that needs
/// them, and bytes to their offsets within it, since byte shuffles cannot cross groups.
class Pattern {
 public:
  static constexpr std::int64_t kMaxVectors = 256;

  /// The vectors after which the pattern repeats: enough for a loop over them to run well.
  static std::int64_t period(const Diagonals& x) {
    const std::int64_t matrix_bytes = x.side * x.side * x.element_bytes;
    const std::int64_t min_vector_count = matrix_bytes / std::gcd(matrix_bytes, kVectorBytes);
    return align_up(8, min_vector_count);
  }

  /// For the output from element `start` on.
  Pattern(const Diagonals& x, std::int64_t start)
      : vectors_(period(x)), source_step_bytes_(vectors_ * kVectorBytes / x.side) {
    Cursor next(x, start);
    first_source_byte_ = next.row * x.element_bytes;
    const auto source_byte = [&] { return next.row * x.element_bytes - first_source_byte_; };
    const auto target_byte = [&] { return (next.position - start) * x.element_bytes; };
    std::fill_n(bytes_, vectors_ * kVectorBytes, kZeroByte);
    for (std::int64_t group = 0; group < vectors_ * kVectorBytes; group += kLaneGroupBytes) {
      std::int32_t& loaded_from = sources_[group / kVectorBytes];
      if (group % kVectorBytes == 0) loaded_from = static_cast<std::int32_t>(source_byte());
      const auto word = static_cast<std::int32_t>((source_byte() - loaded_from) / 4);
      std::iota(words_ + group / 4, words_ + (group + kLaneGroupBytes) / 4, word);
      for (; target_byte() < group + kLaneGroupBytes; next.advance()) {
        std::iota(bytes_ + target_byte(), bytes_ + target_byte() + x.element_bytes,
                  static_cast<std::uint8_t>(source_byte() - loaded_from - std::int64_t{4} * word));
      }
    }
  }

  /// Writes as many periods as fit both `target_bytes` and the first `source_bytes` of `x`, and
  /// returns the bytes written.
  template <bool kStream>
  std::int64_t repeat(const std::byte* x, std::int64_t source_bytes, std::byte* target,
                      std::int64_t target_bytes) const {
    const hn::ScalableTag<std::uint8_t> byte_tag;
    const std::int64_t vectors = vectors_;
    const std::int64_t last_source = source_bytes - sources_[vectors - 1] - kVectorBytes;
    auto* out = reinterpret_cast<std::uint8_t*>(target);
    std::int64_t written = 0;
    for (std::int64_t source = first_source_byte_;
         source <= last_source && written + vectors * kVectorBytes <= target_bytes;
         source += source_step_bytes_) {
      const auto* in = reinterpret_cast<const std::uint8_t*>(x + source);
      const std::int64_t prefetch_offset = std::min(kPrefetchBytes, last_source - source);
      for (std::int64_t vector = 0; vector < vectors; ++vector, written += kVectorBytes) {
        hwy::Prefetch(in + prefetch_offset + sources_[vector]);
        Words loaded = hn::BitCast(WordTag(), hn::LoadU(byte_tag, in + sources_[vector]));
        if constexpr (kVectorBytes > kLaneGroupBytes) {
          loaded = hn::TableLookupLanes(loaded,
                                        hn::SetTableIndices(WordTag(), words_ + vector * kLanes));
        }
        const auto shuffled = hn::TableLookupBytesOr0(
            hn::BitCast(byte_tag, loaded), hn::Load(byte_tag, bytes_ + vector * kVectorBytes));
        store_vector<kStream>(shuffled, byte_tag, out + written);
      }
    }
    return written;
  }

 private:
  HWY_ALIGN std::int32_t words_[kMaxVectors * kLanes];
  HWY_ALIGN std::uint8_t bytes_[kMaxVectors * kVectorBytes];
  std::int32_t sources_[kMaxVectors];
  std::int64_t vectors_;
  std::int64_t source_step_bytes_;
  std::int64_t first_source_byte_;
};

/// For sides whose pattern is too long, such as odd ones: a table of one matrix, along which the
/// vectors slide. Each vector takes no more than one 16-byte group of `x`.
class Stencil {
 public:
  static bool is_applicable(const Diagonals& x) {
    static_assert(kVectorBytes <= 64, "a wider vector holds more diagonal elements");
    return x.side >= 8 && x.side <= kLongestSide && x.side * x.side * x.element_bytes <= kMaxBytes;
  }

  Stencil(const Diagonals& x, std::int64_t start)
      : size_(x.element_bytes), side_(x.side), start_(start) {
    const std::int64_t end = side_ * side_ + kVectorBytes / size_;
    std::fill_n(bytes_, end * size_, kZeroByte);
    std::int64_t filled = 0;
    for (Cursor next(x, 0); filled < end; next.advance()) {
      const std::int64_t source = next.row * size_;
      const std::int64_t limit = std::min(next.position + 1, end);
      std::fill(sources_ + filled, sources_ + limit, static_cast<std::uint16_t>(source));
      filled = limit;
      if (next.position >= end) break;
      std::iota(bytes_ + next.position * size_, bytes_ + limit * size_,
                static_cast<std::uint8_t>(source % kLaneGroupBytes));
    }
  }

  /// As `Pattern::repeat`, by full vectors.
  template <bool kStream>
  std::int64_t repeat(const std::byte* x, std::int64_t source_bytes, std::byte* target,
                      std::int64_t target_bytes) const {
    const hn::ScalableTag<std::uint8_t> tag;
    const auto meaningful_bits = hn::Set(tag, kZeroByte | (kLaneGroupBytes - 1));
    const std::int64_t size = size_;
    const std::int64_t step = kVectorBytes / size;
    const std::int64_t matrix_elements = side_ * side_;
    const std::int64_t diagonal_bytes = side_ * size;
    const auto* const in = reinterpret_cast<const std::uint8_t*>(x);
    auto* const out = reinterpret_cast<std::uint8_t*>(target);
    const std::int64_t last_diagonal = source_bytes - diagonal_bytes - kLaneGroupBytes;
    std::int64_t position = start_ % matrix_elements;
    std::int64_t written = 0;
    for (std::int64_t diagonal = start_ / matrix_elements * diagonal_bytes;
         diagonal <= last_diagonal &&
         written + matrix_elements * size + kVectorBytes <= target_bytes;
         diagonal += diagonal_bytes, position -= matrix_elements) {
      const std::int64_t prefetch_offset = std::min(diagonal + kPrefetchBytes, last_diagonal);
      for (; position < matrix_elements; position += step, written += kVectorBytes) {
        const std::uint16_t source = sources_[position];
        hwy::Prefetch(in + prefetch_offset + source);
        const auto shift = hn::Set(tag, static_cast<std::uint8_t>(-source & (kLaneGroupBytes - 1)));
        const auto indices = hn::Add(hn::LoadU(tag, bytes_ + position * size), shift);
        store_vector<kStream>(hn::TableLookupBytesOr0(hn::LoadDup128(tag, in + diagonal + source),
                                                      hn::And(indices, meaningful_bits)),
                              tag, out + written);
      }
    }
    return written;
  }

 private:
  static constexpr std::int64_t kMaxBytes = 16384;
  static constexpr std::int64_t kLongestSide = 96;

  /// For each byte, its offset in the diagonal modulo 16, or `kZeroByte`.
  std::uint8_t bytes_[kMaxBytes + kVectorBytes];
  /// For each element, the first byte of the diagonal that lies at it or after it.
  std::uint16_t sources_[kLongestSide * kLongestSide + kVectorBytes];
  std::int64_t size_;
  std::int64_t side_;
  std::int64_t start_;
};

template <class Table>
std::int64_t shuffle_by(const Diagonals& x, IndexRange elements, std::byte* target, bool stream) {
  const std::int64_t size = x.element_bytes;
  const std::int64_t head = count_elements_to_line(target, size);
  scatter_diagonal(x, {elements.begin, head}, target, false);
  const Table table(x, elements.begin + head);
  std::byte* const lines = target + head * size;
  const std::int64_t source_bytes = elements.end() / x.side * size;
  const std::int64_t target_bytes = (elements.count - head) * size;
  // A complex element may straddle the start of a line.
  const bool aligned = reinterpret_cast<std::intptr_t>(lines) % kCacheLineBytes == 0;
  const std::int64_t written =
      stream && aligned ? table.template repeat<true>(x.data, source_bytes, lines, target_bytes)
                        : table.template repeat<false>(x.data, source_bytes, lines, target_bytes);
  return head + written / size;
}

/// Writes the start of a range by a table, if that pays, and returns the elements written.
std::int64_t shuffle(const Diagonals& x, IndexRange elements, std::byte* target, bool stream) {
  constexpr std::int64_t kMinRepeats = 12;
  const std::int64_t size = x.element_bytes;
  const std::int64_t row_bytes = x.side * size;
  // In the cache, zeros and then single elements are as quick unless those lie close together.
  if (row_bytes > (stream ? 256 : 127)) return 0;
  // The longer the rows, the less each use of a pattern saves towards building it.
  const std::int64_t period = Pattern::period(x);
  if (period <= Pattern::kMaxVectors &&
      elements.count * size >= (kMinRepeats + row_bytes) * period * kVectorBytes) {
    return shuffle_by<Pattern>(x, elements, target, stream);
  }
  if (Stencil::is_applicable(x) && elements.count >= kMinRepeats * x.side * x.side &&
      (stream || 4 * row_bytes <= 3 * kVectorBytes)) {
    return shuffle_by<Stencil>(x, elements, target, stream);
  }
  return 0;
}

#else

std::int64_t shuffle(const Diagonals& /*x*/, IndexRange /*elements*/, std::byte* /*target*/,
                     bool /*stream*/) {
  return 0;
}

#endif

void write_range(const Diagonals& x, IndexRange elements, std::byte* target, bool stream) {
  const std::int64_t size = x.element_bytes;
  if (x.side == 1) {
    return simd::copy_bytes(target, x.data + elements.begin * size, elements.count * size, stream);
  }
  const std::int64_t done = shuffle(x, elements, target, stream);
  scatter_diagonal(x, {elements.begin + done, elements.count - done}, target + done * size, stream);
}

}  // namespace

const Kernels* select_kernels() {
  static constexpr Kernels kKernels{.write_range = &write_range};
  return &kKernels;
}

}  // namespace npuref::ops::matrix_diag::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::ops::matrix_diag {

HWY_EXPORT(select_kernels);

const Kernels& get_kernels() { return *NPUREF_DISPATCH(select_kernels)(); }

}  // namespace npuref::ops::matrix_diag
#endif
