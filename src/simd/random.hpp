#pragma once

#include <cstdint>

// Counter-based random numbers. Each is a pure function of its stream and position, made without
// `<random>` or libm, so generated inputs are the same bytes on every machine and in every release.
namespace npuref {

/// The stream from which case lists draw attributes. Seeded cases depend on its number.
inline constexpr std::uint32_t kAttributeStream = 8;

[[nodiscard]] constexpr std::uint32_t get_input_stream(std::size_t input_index) {
  return static_cast<std::uint32_t>(input_index) + (input_index >= kAttributeStream ? 1 : 0);
}

/// One of many independent sequences of 32-bit words. Words 4c to 4c + 3 are Philox4x32-10 of the
/// counter (c low, c high, tensor, purpose) under the key (seed low, seed high).
struct RandomStream {
  enum class Purpose : std::uint8_t { values, outliers, specials, structure, mix };

  std::uint64_t seed = 0;
  std::uint32_t tensor = 0;
  Purpose purpose = Purpose::values;

  /// The first two words of a counter.
  [[nodiscard]] std::uint64_t bits(std::uint64_t counter) const;
};

/// The draws below come in pieces of this many; piece p starts at word p * kRandomPiece.
inline constexpr std::int64_t kRandomChunkSize = 512;

void draw_words(const RandomStream& stream, std::int64_t piece, std::uint32_t* words);

/// Uniform in [0, 1], one word each.
void draw_uniform(const RandomStream& stream, std::int64_t piece, double* values);

/// Standard normal, by Box and Muller's method from pairs of words; none exceeds 6.7 in size.
void draw_normal(const RandomStream& stream, std::int64_t piece, double* values);

/// Maps 64 random bits to [0, count).
[[nodiscard]] inline std::uint64_t below(std::uint64_t count, std::uint64_t bits) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>((Wide{count} * bits) >> 64U);
}

}  // namespace npuref
