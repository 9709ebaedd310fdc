#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include <npuref/half.hpp>

#include "simd/convert.hpp"
#include "simd/memory_ops.hpp"
#include "simd/sum.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

constexpr std::size_t kPatterns = 1 << 16;

template <class Wide>
std::vector<std::uint16_t> narrowed(const std::vector<Wide>& values, DType dtype) {
  std::vector<std::uint16_t> bits(values.size());
  simd::narrow(values.data(), dtype, reinterpret_cast<std::byte*>(bits.data()), std::ssize(values));
  return bits;
}

template <class T>
float value_of(std::size_t pattern) {
  return static_cast<float>(Eigen::numext::bit_cast<T>(static_cast<std::uint16_t>(pattern)));
}

}  // namespace

TEMPLATE_TEST_CASE("every 16-bit pattern widens as Eigen's scalars do", "", half, bfloat16) {
  std::vector<std::uint16_t> patterns(kPatterns);
  std::iota(patterns.begin(), patterns.end(), std::uint16_t{0});
  test::for_each_isa([&] {
    std::vector<double> wide(kPatterns);
    simd::widen(dtype_of<TestType>(), TensorView(patterns).data(), wide.data(), kPatterns);
    const auto differs = [&](std::uint16_t pattern) {
      const double expected = value_of<TestType>(pattern);
      return std::isnan(expected) ? !std::isnan(wide[pattern])
                                  : std::bit_cast<std::uint64_t>(expected) !=
                                        std::bit_cast<std::uint64_t>(wide[pattern]);
    };
    CHECK(std::ranges::count_if(patterns, differs) == 0);
  });
}

TEMPLATE_TEST_CASE("narrowing rounds once to nearest even around every tie", "", half, bfloat16) {
  const std::size_t infinity = std::is_same_v<TestType, half> ? 0x7C00 : 0x7F80;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::uint16_t> expected;
  for (std::size_t low = 0; low < infinity; ++low) {
    const double value = value_of<TestType>(low);
    const double step = low + 1 < infinity ? value_of<TestType>(low + 1) - value
                                           : value - value_of<TestType>(low - 1);
    const double sign = low % 3 == 0 ? -1 : 1;
    const double tie = sign * (value + step / 2);
    const auto tie32 = static_cast<float>(tie);
    floats.insert(floats.end(),
                  {std::nextafter(tie32, 0.0F), tie32, std::nextafter(tie32, 2 * tie32)});
    doubles.insert(doubles.end(), {std::nextafter(tie, 0.0), tie, std::nextafter(tie, 2 * tie)});
    for (const std::size_t pattern : {low, low + low % 2, low + 1}) {
      expected.push_back(static_cast<std::uint16_t>(pattern | (sign < 0 ? 0x8000 : 0)));
    }
  }
  test::for_each_isa([&] {
    CHECK((narrowed(floats, dtype_of<TestType>()) == expected));
    CHECK((narrowed(doubles, dtype_of<TestType>()) == expected));
  });
}

TEST_CASE("narrowing keeps infinities, overflows to them, and has one NaN") {
  using Bits = std::vector<std::uint16_t>;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<double> values = {2049, 2051, -kInfinity, 1e300, -std::nan("7"), -1e-300};
  test::for_each_isa([&] {
    CHECK(narrowed(values, DType::f16) == Bits{0x6800, 0x6802, 0xFC00, 0x7C00, 0x7E00, 0x8000});
    CHECK(narrowed(values, DType::bf16) == Bits{0x4500, 0x4500, 0xFF80, 0x7F80, 0x7FC0, 0x8000});
    std::array<std::uint32_t, 3> bits{};
    simd::narrow(&values[3], DType::f32, MutableTensorView(bits).data(), 3);
    CHECK(bits == std::array<std::uint32_t, 3>{0x7F800000, 0x7FC00000, 0x80000000});
  });
}

TEMPLATE_TEST_CASE("a sum has one order at every length and vector width", "", float, double) {
  for (std::int64_t count = 0; count <= 100; ++count) {
    const Tensor tensor = test::guarded({dtype_of<TestType>(), {count}});
    const auto terms = tensor.values<TestType>();
    std::array<TestType, simd::kPartialSums> partials{};
    for (std::size_t index = 0; index < terms.size(); ++index) {
      terms[index] = static_cast<TestType>(std::tan(static_cast<double>(index + count)));
      partials[index % partials.size()] += terms[index];
    }
    for (std::size_t rest = partials.size() / 2; rest > 0; rest /= 2) {
      for (std::size_t index = 0; index < rest; ++index) partials[index] += partials[index + rest];
    }
    test::for_each_isa([&] { CHECK(simd::sum(terms.data(), count) == partials[0]); });
  }
}

TEST_CASE("streamed fills and copies touch exactly their range") {
  const std::int64_t offset = GENERATE(0, 1, 63);
  const std::int64_t bytes = GENERATE(0, 127, 128, 321);
  std::vector<std::uint8_t> source(400);
  std::iota(source.begin(), source.end(), std::uint8_t{1});
  test::for_each_isa([&] {
    std::vector<std::uint8_t> got(400, 0xEE);
    std::vector<std::uint8_t> expected = got;
    simd::copy_bytes(MutableTensorView(got).data() + offset, TensorView(source).data(), bytes,
                     true);
    std::copy_n(source.begin(), bytes, expected.begin() + offset);
    CHECK(got == expected);
    simd::zero_bytes(MutableTensorView(got).data() + offset, bytes, true);
    std::fill_n(expected.begin() + offset, bytes, 0);
    CHECK(got == expected);
  });
}

}  // namespace npuref
