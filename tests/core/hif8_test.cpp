#include <cmath>
#include <cstddef>
#include <limits>

#include "simd/elements.hpp"
#include "support/catch.hpp"

namespace npuref {
namespace {

double value_of(int code) {
  const auto byte = static_cast<std::byte>(code);
  return read_element(DType::hif8, &byte, 0);
}

/// Consecutive codes: `steps` even steps through each of `binades` binades.
struct Run {
  int first_code;
  int first_exponent;
  int direction;
  int binades;
  int steps;
};

}  // namespace

// The runs are what en_dtypes 0.0.4 gives for its hifloat8.
TEST_CASE("every hif8 code has its value") {
  constexpr int kInfinityCode = 0x6F;
  int codes = 0;
  for (const Run& run : {Run{0x01, -22, 1, 7, 1},
                         {0x08, 0, 1, 2, 8},
                         {0x18, -1, -1, 1, 8},
                         {0x20, 2, 1, 2, 8},
                         {0x30, -2, -1, 2, 8},
                         {0x40, 4, 1, 4, 4},
                         {0x50, -4, -1, 4, 4},
                         {0x60, 8, 1, 8, 2},
                         {0x70, -8, -1, 8, 2}}) {
    for (int index = 0; index < run.binades * run.steps; ++index, ++codes) {
      const int code = run.first_code + index;
      const int binade = index / run.steps;
      const double size = code == kInfinityCode
                              ? std::numeric_limits<double>::infinity()
                              : std::ldexp(1 + static_cast<double>(index % run.steps) / run.steps,
                                           run.first_exponent + run.direction * binade);
      CAPTURE(code);
      CHECK(value_of(code) == size);
      CHECK(value_of(code | 0x80) == -size);
    }
  }
  CHECK(codes == 127);
  CHECK(value_of(0x00) == 0);
  CHECK(std::isnan(value_of(0x80)));
}

}  // namespace npuref
