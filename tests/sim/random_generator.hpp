#pragma once

#include <cstdint>

#include "simd/random.hpp"

namespace npuref::test {

/// The same random bits on every run.
class RandomGenerator {
 public:
  std::uint64_t operator()() { return RandomStream{.seed = 1}.bits(draw_count_++); }

 private:
  std::uint64_t draw_count_ = 0;
};

}  // namespace npuref::test
