#include "oracle/acceptance.hpp"

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "simd/elements.hpp"
#include "simd/random.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double stored_as(DType dtype, double value) {
  alignas(double) std::array<std::byte, 8> element{};
  write_elements(&value, dtype, element.data(), 1);
  return read_element(dtype, element.data(), 0);
}

TEST_CASE("an f16 element is admitted if a bounded error and one rounding explain it") {
  const auto [why, actual, value, bound, admitted] =
      GENERATE(table<std::string, double, double, double, bool>({
          {"the nearest value", 2048, 2048.9, 0, true},
          {"the second nearest", 2050, 2048.9, 0, false},
          {"the bound crosses the midpoint", 2050, 2048.9, 0.2, true},
          {"a tie goes to even", 2052, 2051, 0, true},
          {"and not to odd", 2050, 2051, 0, false},
          {"gaps halve below a power of two", 2047, 2048, 0.4, false},
          {"overflow of the output type", kInf, 65520, 0, true},
          {"saturation is not rounding", 65504, 70000, 1, false},
          {"either side of overflow", 65504, 65521, 2, true},
          {"short of overflow", kInf, 65510, 2, false},
          {"overflow keeps its sign", -kInf, 1e300, 1, false},
          {"a subnormal flushed", 0, 6e-5, 0, true},
          {"a normal value flushed", 0, 6.2e-5, 0, false},
          {"NaN for NaN", kNan, kNan, 0, true},
          {"a number for NaN", 1, kNan, 0, false},
          {"NaN for a number", kNan, 1, 1e30, false},
          {"the same infinity", -kInf, -kInf, 0, true},
          {"the other infinity", kInf, -kInf, 0, false},
          {"no bound at all", kNan, 1, kInf, true},
      }));
  CAPTURE(why);
  const Acceptance acceptance(DType::f16);
  CHECK(acceptance.admits(actual, value, bound) == admitted);
  if (!admitted) CHECK_FALSE(acceptance.sweep(&actual, &value, &bound, 1).all_admitted);
}

TEST_CASE("the vector sweep clears nearly all that is admitted, and nothing else") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const Acceptance acceptance(dtype);
  for_each_isa([&] {
    std::uint64_t counter = 0;
    const auto unit = [&] { return static_cast<double>(RandomStream{}.bits(counter++)) * 0x1p-64; };
    int wrongly_cleared = 0;
    int misrounded = 0;
    int admitted = 0;
    int cleared = 0;
    for (int trial = 0; trial < 20000; ++trial) {
      // Near powers of two, where gaps change, from below f16's subnormals to past its overflow.
      const double power = std::ldexp(trial % 2 == 0 ? 1 : -1, static_cast<int>(45 * unit()) - 27);
      const double gap = 2 * acceptance.get_half_ulp(power);
      const double value = power + gap * (6 * unit() - 3);
      const double bound = gap * unit();
      const double actual = stored_as(dtype, value + gap * (4 * unit() - 2));
      const bool admits = acceptance.admits(actual, value, bound);
      const bool clear = acceptance.sweep(&actual, &value, &bound, 1).all_admitted;
      misrounded += acceptance.round_to_output(value) != stored_as(dtype, value) ? 1 : 0;
      wrongly_cleared += clear && !admits ? 1 : 0;
      admitted += admits ? 1 : 0;
      cleared += clear ? 1 : 0;
    }
    CHECK(misrounded == 0);
    CHECK(wrongly_cleared == 0);
    CHECK(cleared > 0.75 * admitted);
  });
}

TEST_CASE("the sweep sees one bad element at any place in any length") {
  const Acceptance acceptance(DType::f32);
  for_each_isa([&] {
    for (std::int64_t count = 1; count < 75; ++count) {
      const std::vector values(count, 1.0);
      const std::vector bounds(count, 0.5);
      std::vector actual(count, 1.25);
      const auto sweep = [&] {
        return acceptance.sweep(actual.data(), values.data(), bounds.data(), count);
      };
      REQUIRE(sweep().all_admitted);
      REQUIRE(sweep().max_error == 0.25);
      for (double& element : actual) {
        element = count % 2 == 0 ? 2 : kNan;
        REQUIRE_FALSE(sweep().all_admitted);
        element = 1;
      }
    }
  });
}

}  // namespace
}  // namespace npuref::test
