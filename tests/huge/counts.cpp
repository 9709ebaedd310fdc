#include <algorithm>
#include <vector>

#include <npuref/generate.hpp>

#include "huge/engines.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

constexpr std::int64_t kPeriod = std::int64_t{101} << 16;

/// The numbers 1 to 101, over and over.
Tensor cycle(DType dtype, const Shape& shape) {
  std::vector<double> values(kPeriod);
  for (std::int64_t at = 0; at < kPeriod; ++at) values[at] = static_cast<double>(1 + at % 101);
  return periodic(tensor_of(dtype, {kPeriod}, values), shape);
}

void expect_counts(const Call& call, const std::vector<double>& counts) {
  verify_each_engine(call,
                     [&](const Outputs& outputs) { CHECK(doubles_of(outputs["y"]) == counts); });
}

TEST_CASE("histogram past 2^31 elements") {
  constexpr std::int64_t kCycles = kPast31Bits / 101;
  const DType dtype = GENERATE(DType::u8, DType::f16);
  CAPTURE(to_string(dtype));
  Call call("histogram");
  call.set_input("x", cycle(dtype, {101 * kCycles + 2}));
  call.set_attributes({{"min", 1}, {"max", 97}, {"bins", 3}});
  // 1 to 32, with the two left over; 33 to 64; 65 to 97.
  expect_counts(call, {32.0 * kCycles + 2, 32.0 * kCycles, 33.0 * kCycles});
}

TEST_CASE("histc past 2^32 elements, whose greatest is the last") {
  constexpr std::int64_t kCycles = std::int64_t{3} << 24;
  const Tensor x = cycle(DType::u8, {101 * kCycles + 1});
  x.values<std::uint8_t>().back() = 255;
  Call call("histc");
  call.set_input("x", x).set_attributes({{"bins", 254}, {"out_dtype", "i64"}});
  std::vector<double> counts(101, kCycles);
  counts.resize(254);
  counts.back() = 1;
  expect_counts(call, counts);

  // A count past 2^32, which no device's counter holds.
  call.set_attribute("bins", 2);
  CHECK(doubles_of(run(call)["y"]) == std::vector<double>{101.0 * kCycles, 1});
}

TEST_CASE("generation past 2^31 elements") {
  const Call call = generate(describe("histc", {DType::u8, {kPast31Bits}}),
                             {.distributions = {{"x", {.low = 1, .high = 3}}}});
  const auto x = call.input("x").values<std::uint8_t>();
  const auto tail = x.subspan(std::size_t{1} << 31);
  CHECK(std::ranges::all_of(x, [](std::uint8_t value) { return value >= 1 && value <= 3; }));
  CHECK(std::ranges::count(tail, 2) / (std::ssize(tail) / 100) == 33);
  CHECK_FALSE(std::ranges::equal(tail, x.first(tail.size())));
}

TEST_CASE("matrix_diag past 2^32 elements") {
  // One matrix that is past it by itself, then many, then very many.
  const std::int64_t n = GENERATE(66'601, 1021, 5);
  CAPTURE(n);
  const std::int64_t matrices = std::max<std::int64_t>(1, 2 * kPast31Bits / (n * n));
  Call call("matrix_diag");
  call.set_input("x", cycle(DType::u8, {matrices, n}));
  const auto x = call.input("x").values<std::uint8_t>();
  verify_each_engine(call, [&](const Outputs& outputs) {
    const auto y = outputs["y"].values<std::uint8_t>();
    REQUIRE(std::ssize(y) > std::int64_t{1} << 32);
    std::int64_t right = 0;
    for (std::int64_t first = 0; first < std::ssize(x); first += n) {
      for (std::int64_t at = 0; at < n; ++at)
        right += y[(first + at) * n + at] == x[first + at] ? 1 : 0;
    }
    CHECK(right == std::ssize(x));
    CHECK(std::ranges::count(y, 0) == std::ssize(y) - std::ssize(x));
  });
}

}  // namespace
}  // namespace npuref::test
