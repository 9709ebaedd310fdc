#include "simd/random.hpp"

#include <cmath>
#include <numbers>

#include <Random123/philox.h>

#include "simd/dispatch.hpp"

#ifndef HWY_TARGET_INCLUDE  // Highway includes this file again for each target.
namespace npuref {
namespace {

[[gnu::always_inline]] inline philox4x32_ctr_t philox(const RandomStream& stream,
                                                      std::uint64_t counter) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  return philox4x32_R(
      10,
      {{low(counter), low(counter >> 32U), stream.tensor, static_cast<unsigned>(stream.purpose)}},
      {{low(stream.seed), low(stream.seed >> 32U)}});
}

}  // namespace
}  // namespace npuref
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/random.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Plain loops without branches, which the compiler vectorizes for each target.
HWY_BEFORE_NAMESPACE();
namespace npuref::HWY_NAMESPACE {

void words_of_piece(const RandomStream& stream, std::int64_t piece,
                    std::uint32_t* HWY_RESTRICT words) {
  constexpr std::int64_t kCounters = kRandomChunkSize / 4;
  for (std::int64_t index = 0; index < kCounters; ++index) {
    const philox4x32_ctr_t drawn = philox(stream, piece * kCounters + index);
    for (int word = 0; word < 4; ++word) words[4 * index + word] = drawn.v[word];
  }
}

void uniform_piece(const RandomStream& stream, std::int64_t piece, double* values) {
  HWY_ALIGN std::uint32_t words[kRandomChunkSize];
  words_of_piece(stream, piece, words);
  for (std::int64_t index = 0; index < kRandomChunkSize; ++index) {
    values[index] = words[index] * (1.0 / 0xFFFFFFFFU);
  }
}

HWY_INLINE std::uint32_t bits_of(float value) { return __builtin_bit_cast(std::uint32_t, value); }
HWY_INLINE float from_bits(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }

/// ln x = e ln 2 + 2 atanh((m - 1) / (m + 1)), for x = m 2^e with m between 0.707 and 1.414.
HWY_INLINE float logarithm(float x) {
  const auto exponent = static_cast<std::int32_t>(bits_of(x) - bits_of(0.70710677F)) >> 23;
  const float m = from_bits(bits_of(x) - (static_cast<std::uint32_t>(exponent) << 23U));
  const float t = (m - 1) / (m + 1);
  const float s = t * t;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         t * (2 + s * (2.0F / 3 + s * (2.0F / 5 + s * (2.0F / 7))));
}

void normal_piece(const RandomStream& stream, std::int64_t piece, double* values) {
  HWY_ALIGN std::uint32_t words[kRandomChunkSize];
  words_of_piece(stream, piece, words);
  constexpr std::int64_t kPairs = kRandomChunkSize / 2;
  for (std::int64_t index = 0; index < kPairs; ++index) {
    const auto steps = static_cast<float>(static_cast<std::int32_t>(words[index] >> 1U));
    const float radius = std::sqrt(-2 * logarithm((steps + 0.5F) * 0x1p-31F));
    // An angle within an eighth of a turn of zero; two more bits carry it to any quadrant.
    const std::uint32_t turn = words[kPairs + index];
    const float angle = static_cast<float>(static_cast<std::int32_t>(turn) >> 2) *
                        (std::numbers::pi_v<float> * 0x1p-31F);
    const float s = angle * angle;
    const float sine = angle * (1 - s * (1.0F / 6 - s * (1.0F / 120 - s * (1.0F / 5040))));
    const float cosine = 1 - s * (0.5F - s * (1.0F / 24 - s * (1.0F / 720 - s * (1.0F / 40320))));
    const std::uint32_t along = bits_of(radius * cosine) ^ (turn << 31U);
    const std::uint32_t across = bits_of(radius * sine);
    const std::uint32_t swap = (along ^ across) & (0U - ((turn >> 1U) & 1U));
    values[index] = from_bits(along ^ swap);
    values[kPairs + index] = from_bits(across ^ swap);
  }
}

}  // namespace npuref::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref {

HWY_EXPORT(words_of_piece);
HWY_EXPORT(uniform_piece);
HWY_EXPORT(normal_piece);

std::uint64_t RandomStream::bits(std::uint64_t counter) const {
  const philox4x32_ctr_t drawn = philox(*this, counter);
  return (std::uint64_t{drawn.v[1]} << 32U) | drawn.v[0];
}

void draw_words(const RandomStream& stream, std::int64_t piece, std::uint32_t* words) {
  NPUREF_DISPATCH(words_of_piece)(stream, piece, words);
}

void draw_uniform(const RandomStream& stream, std::int64_t piece, double* values) {
  NPUREF_DISPATCH(uniform_piece)(stream, piece, values);
}

void draw_normal(const RandomStream& stream, std::int64_t piece, double* values) {
  NPUREF_DISPATCH(normal_piece)(stream, piece, values);
}

}  // namespace npuref
#endif
