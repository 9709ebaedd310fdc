#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include <npuref/generate.hpp>
#include <npuref/runtime.hpp>

#include "simd/elements.hpp"
#include "simd/random.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const Distribution kNormal{.kind = Distribution::Kind::normal};

Tensor drawn(DType dtype, std::int64_t count, const Distribution& distribution = {},
             std::uint64_t seed = 1) {
  const Call call = generate(describe("matrix_diag", {.dtype = dtype, .shape = {count}}),
                             {.seed = seed, .distributions = {{"x", distribution}}});
  return Tensor::copy_of(call.input("x"));
}

std::vector<double> numbers(const Tensor& tensor) {
  const DType dtype = real_part_type(tensor.dtype());
  std::vector<double> values(tensor.bytes() / size_bytes(dtype));
  read_elements(dtype, tensor.data(), values.data(), std::ssize(values));
  return values;
}

TEST_CASE("the stream is Philox4x32-10") {
  // The known answer for a zero counter and key, published with Random123.
  std::array<std::uint32_t, kRandomChunkSize> words{};
  draw_words({}, 0, words.data());
  CHECK(std::vector(words.begin(), words.begin() + 4) ==
        std::vector<std::uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(RandomStream{}.bits(0) == 0xe169c58d6627e8d5);
}

TEST_CASE("normal draws follow Box and Muller's formula") {
  std::array<std::uint32_t, kRandomChunkSize> words{};
  std::array<double, kRandomChunkSize> values{};
  draw_words({.seed = 3}, 5, words.data());
  draw_normal({.seed = 3}, 5, values.data());
  for (std::size_t pair = 0; pair < kRandomChunkSize / 2; ++pair) {
    const double radius = std::sqrt(-2 * std::log((words[pair] + 0.5) * 0x1p-32));
    REQUIRE(std::abs(std::hypot(values[pair], values[pair + kRandomChunkSize / 2]) - radius) <
            1e-5);
  }
}

TEST_CASE("a seed's bytes never change") {
  // These digests are a promise to everyone who keeps a seed in place of a file.
  const auto [dtype, normal, digest] = GENERATE(table<DType, bool, std::uint64_t>({
      {DType::f32, false, 0x3b1a50c64661e3c2},
      {DType::f32, true, 0x892cbebc181771eb},
      {DType::f16, false, 0xb249a6437a25d362},
      {DType::bf16, true, 0x7f2abe8ae3331d08},
      {DType::i64, false, 0xf68ae1c798017211},
      {DType::f8e4m3, true, 0x6704cb3047c2968c},
  }));
  Distribution distribution = normal ? kNormal : Distribution{};
  distribution.outliers = normal;
  const auto fnv1a = [](const Tensor& tensor) {
    return std::accumulate(tensor.data(), tensor.data() + tensor.bytes(),
                           std::uint64_t{0xcbf29ce484222325},
                           [](std::uint64_t hash, std::byte byte) {
                             return (hash ^ std::to_integer<unsigned>(byte)) * 0x100000001b3;
                           });
  };
  CAPTURE(to_string(dtype), normal);
  const auto verify = [&, type = dtype, expected = digest] {
    CHECK(fnv1a(drawn(type, 30001, distribution)) == expected);
  };
  for_each_isa(verify);
  with_threads(3, verify);
}

TEST_CASE("another seed gives other values") {
  CHECK_FALSE(same_bits(drawn(DType::f32, 9, {}, 1), drawn(DType::f32, 9, {}, 2)));
  CHECK_FALSE(same_bits(drawn(DType::f32, 9, {}, 1), drawn(DType::f32, 9, {}, 1 + (1ULL << 32U))));
}

TEST_CASE("draws have the distribution that was asked for") {
  const bool normal = GENERATE(false, true);
  std::vector<double> values = numbers(
      drawn(DType::f64, 40000,
            normal ? Distribution{.kind = Distribution::Kind::normal, .mean = 3, .deviation = 2}
                   : Distribution{.low = -1, .high = 7}));
  std::ranges::sort(values);
  double gap = 0;
  for (std::size_t rank = 0; rank < values.size(); ++rank) {
    const double share =
        normal ? std::erfc((3 - values[rank]) / std::sqrt(8.0)) / 2 : (values[rank] + 1) / 8;
    gap = std::max(gap, std::abs(share - static_cast<double>(rank) / 40000));
  }
  CHECK(gap < 1.63 / 200);  // Kolmogorov and Smirnov's test at the 1 % level.
}

TEST_CASE("every dtype is drawn, finite and within the range") {
  for (int code = 0; code <= static_cast<int>(DType::hif8); ++code) {
    const auto dtype = static_cast<DType>(code);
    CAPTURE(to_string(dtype));
    const FiniteRange range = finite_range(real_part_type(dtype));
    const auto [least, most] = std::ranges::minmax(numbers(drawn(dtype, 2000)));
    CHECK(std::round(least) == std::max(-5.0, range.lowest));
    CHECK(std::round(most) == std::min(5.0, range.highest));
    const auto whole_range = numbers(drawn(dtype, 2000, {.low = -kInf, .high = kInf}));
    CHECK(std::ranges::all_of(whole_range, [](double value) { return std::isfinite(value); }));
    CHECK(std::ranges::max(whole_range) > 0.9 * range.highest);
    CHECK(drawn(dtype, 0).bytes() == 0);
  }
}

TEST_CASE("64-bit integers keep their low bits") {
  const Tensor tensor = drawn(DType::i64, 400, {.low = 0x1p60, .high = 0x1p60 + 256});
  const auto values = tensor.values<std::int64_t>();
  CHECK(std::ranges::min(values) >= std::int64_t{1} << 60);
  CHECK(std::ranges::max(values) <= (std::int64_t{1} << 60) + 256);
  CHECK(std::set(values.begin(), values.end()).size() > 150);
}

TEST_CASE("equal ends give a constant") {
  CHECK(numbers(drawn(DType::i32, 2, {.low = 1564714939, .high = 1564714939}))[1] == 1564714939);
  CHECK(numbers(drawn(DType::f16, 2, {.low = -kInf, .high = -kInf}))[1] == -kInf);
  CHECK(std::isnan(numbers(drawn(DType::bf16, 2, {.low = kNan, .high = kNan}))[1]));
}

TEST_CASE("outliers and special values each take elements of their own") {
  const auto [count, outliers] = GENERATE(table<int, int>({{3, 1}, {1999, 1}, {5500, 5}}));
  const auto values = numbers(drawn(DType::f32, count, {.low = 1, .high = 1, .outliers = true}));
  CHECK(std::ranges::count(values, 1000) == outliers);
  CHECK(std::ranges::count(values, 1) == count - outliers);
  const auto special = numbers(drawn(DType::f16, count, {.specials = {kInf, -kInf, 77}}));
  for (const double value : {kInf, -kInf, 77.0}) CHECK(std::ranges::count(special, value) == 1);
}

TEST_CASE("8-bit floats decode as their standards say, and encode back") {
  const auto [dtype, code, value] = GENERATE(table<DType, int, double>({
      {DType::f8e4m3, 0x7E, 448},
      {DType::f8e4m3, 0x81, -0x1p-9},
      {DType::f8e5m2, 0x3C, 1},
      {DType::f8e5m2, 0xFC, -kInf},
      {DType::hif8, 0x08, 1},
      {DType::hif8, 0x6E, 0x1p15},
      {DType::hif8, 0x01, 0x1p-22},
  }));
  const auto byte = static_cast<std::byte>(code);
  CHECK(read_element(dtype, &byte, 0) == value);
  for (int each = 0; each < 256; ++each) {
    auto stored = static_cast<std::byte>(each);
    const double number = read_element(dtype, &stored, 0);
    write_elements(&number, dtype, &stored, 1);
    if (!std::isnan(number)) REQUIRE(std::to_integer<int>(stored) == each);
  }
}

TEST_CASE("an impossible distribution is refused") {
  CHECK_THROWS_WITH(drawn(DType::f32, 4, {.low = 2, .high = 1}), ContainsSubstring("[2, 1]"));
  CHECK_THROWS_WITH(drawn(DType::i8, 4, {.low = 0.2, .high = 0.8}), ContainsSubstring("no i8"));
  CHECK_THROWS_WITH(drawn(DType::i8, 4, {.specials = {kNan}}), ContainsSubstring("NaN"));
  CHECK_THROWS_WITH(drawn(DType::f32, 4, {.kind = Distribution::Kind::normal, .deviation = -1}),
                    ContainsSubstring("deviation -1"));
  CHECK_THROWS_WITH(
      generate(describe("matrix_diag", {.shape = {4}}), {.distributions = {{"z", {}}}}),
      ContainsSubstring("no input named 'z'"));
}

TEST_CASE("ten consecutive seeds have the standards' shares") {
  const auto [mix, wide, narrow, outliers, most_deviation] =
      GENERATE(table<InputMix, int, int, int, double>({{InputMix::single_benchmark, 5, 0, 0, 2},
                                                       {InputMix::l0, 5, 0, 0, 25},
                                                       {InputMix::l1_l2, 3, 1, 2, 25}}));
  std::vector<Distribution> uniform;
  std::vector<Distribution> normal;
  for (std::uint64_t seed = 37; seed < 47; ++seed) {
    const Distribution each = standard_distribution(mix, seed);
    (each.kind == Distribution::Kind::uniform ? uniform : normal).push_back(each);
  }
  CHECK(std::ranges::count(uniform, 5.0, &Distribution::high) == wide);
  CHECK(std::ranges::count(uniform, 0.001, &Distribution::high) == narrow);
  CHECK(std::ssize(normal) == 10 - wide - narrow);
  CHECK(std::ranges::count(normal, true, &Distribution::outliers) == outliers);
  CHECK(std::ranges::max(normal, {}, &Distribution::deviation).deviation <= most_deviation);
}

}  // namespace
}  // namespace npuref::test
