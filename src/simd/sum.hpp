#pragma once

#include <cstdint>

namespace npuref::simd {

/// Every sum along a row is taken in one order, whatever the vector width. Term i is added to
/// partial sum i mod 32, each starting from +0. Then the upper half of the partial sums is added to
/// the lower half until one is left.
inline constexpr int kPartialSums = 32;

[[nodiscard]] double sum(const double* terms, std::int64_t count);
[[nodiscard]] float sum(const float* terms, std::int64_t count);

}  // namespace npuref::simd
