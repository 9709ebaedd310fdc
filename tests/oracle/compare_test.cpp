#include <cmath>
#include <complex>
#include <limits>
#include <vector>

#include <npuref/runtime.hpp>
#include <npuref/testing/catch2.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

using testing::Passes;
using enum DType;

TEST_CASE("the default bound of compare follows the golden's own scale") {
  const double scale = GENERATE(1e-20, 0.5);
  const auto off_by = [&](double first, double second) {
    return compare(tensor_of(f32, {2}, {scale * (2 + first), scale * second}),
                   tensor_of(f64, {2}, {2 * scale, 0}));
  };
  CHECK_THAT(off_by(2.9 * 0x1p-13, 0.9 * 0x1p-13), Passes());
  CHECK_THAT(off_by(3.1 * 0x1p-13, 0), !Passes());
  CHECK_THAT(off_by(0, 1.1 * 0x1p-13), !Passes());
}

TEST_CASE("a mask's huge values do not hide errors in the rest") {
  CHECK_THAT(compare(std::vector{-1e30F, 1.01F}, std::vector{-1e30F, 1.0F}), !Passes());
  const double mask = GENERATE(-65504, -1e4, -100, 100);
  const std::size_t count = GENERATE(2, 64, 5000);
  const std::size_t mask_count =
      mask < 0 ? GENERATE_COPY(count / 2, mask < -256 ? count - 1 : 1, std::size_t{1}) : 1;
  CAPTURE(mask, count, mask_count);
  const auto make_masked = [&](double rest) {
    std::vector values(count, rest);
    std::fill_n(values.begin(), mask_count, mask);
    return tensor_of(f16, {std::ssize(values)}, values);
  };
  CHECK_THAT(compare(make_masked(0), make_masked(9e-4)), !Passes());
  if (mask < -256 || mask_count > 1)
    CHECK_THAT(compare(make_masked(9e-4), make_masked(0)), !Passes());
}

TEST_CASE("a last column of NaN fails, though close forgives it") {
  const Shape shape{256, 1025};
  const std::vector golden(shape.elements(), std::uint16_t{0x3C00});
  std::vector got = golden;
  for (std::size_t last = 1024; last < got.size(); last += 1025) got[last] = 0x7E00;
  const auto under = [&](const RuleOptions& rules) {
    return compare({got.data(), f16, shape}, {golden.data(), f16, shape}, {.rules = rules});
  };
  const Verdict verdict = under({});
  CHECK(verdict.output("got").mismatches == 256);
  CHECK(verdict.output("got").worst.at(1).coordinates == std::vector<std::int64_t>{1, 1024});
  CHECK(verdict.diagnosis.at(0).cause == Cause::non_finite);
  CHECK_THAT(under({{Rule::close}}), Passes());
  CHECK_THAT(under({{Rule::close}}).warnings.at(0), ContainsSubstring("forgave 256 of 262400"));
}

TEST_CASE("shapes may differ by axes of extent 1 or by being flat") {
  const std::vector<float> data(6, 1);
  const auto shaped = [&](const Shape& got, const Shape& golden) {
    return compare({data.data(), got}, {data.data(), golden}).output("got").spec.shape;
  };
  CHECK(shaped({2, 1, 3}, {2, 3}) == Shape{2, 3});
  CHECK(shaped({6}, {2, 3}) == Shape{2, 3});
  CHECK(shaped({2, 3}, {6}) == Shape{2, 3});
  CHECK(shaped({1}, {}) == Shape{});
  CHECK(shaped({0, 3}, {0, 3}) == Shape{0, 3});
  CHECK_THROWS_WITH(shaped({3, 2}, {2, 3}), ContainsSubstring("transpose or reshape"));
  CHECK_THROWS_WITH(shaped({5}, {2, 3}), ContainsSubstring("has shape [5], but must be [2, 3]"));
}

TEST_CASE("floats of any two types are compared, but not floats with integers") {
  const Tensor third = tensor_of(f64, {1}, {1.0 / 3});
  const Tensor rounded = tensor_of(bf16, {1}, {1.0 / 3});
  CHECK_THAT(compare(rounded, third), Passes());
  CHECK_THAT(compare(third, rounded), Passes());
  CHECK(compare(rounded, third, {.rules = {{Rule::torch}}}).diagnosis.at(0).cause ==
        Cause::wrong_dtype);
  CHECK(compare(tensor_of(i16, {1}, {0}), rounded).diagnosis.at(0).cause == Cause::wrong_dtype);
}

TEST_CASE("a complex tensor is judged by its parts") {
  using Complex = std::vector<std::complex<float>>;
  const Verdict verdict = compare(Complex{{1, 2}, {3, 5}}, Complex{{1, 2}, {3, 4}});
  CHECK(verdict.output("got").worst.at(0).coordinates == std::vector<std::int64_t>{1, 1});
}

TEST_CASE("a baseline must be of use, and of the same dtype") {
  const std::vector<float> data = {1};
  const std::vector<int> bits = {1};
  CHECK_THROWS_WITH(compare(data, data, {.baseline = data}),
                    ContainsSubstring("only l0, l1 and l2"));
  CHECK_THROWS_WITH(compare(data, data, {.rules = {{Rule::l0}}, .baseline = bits}),
                    ContainsSubstring("baseline of got has dtype i32"));
}

TEST_CASE("a verdict is the same on any thread count and instruction set") {
  std::vector<double> golden(100000);
  for (std::size_t index = 0; index < golden.size(); ++index) {
    golden[index] = std::sin(static_cast<double>(index));
  }
  const std::vector<float> baseline(golden.begin(), golden.end());
  std::vector got = baseline;
  for (std::size_t index = 0; index < got.size(); index += 997) got[index] = 0;
  const auto report = [&] {
    return to_json(compare(got, golden, {.rules = {.show_all = true}, .baseline = baseline}));
  };
  const std::string first = report();
  for (const int threads : {1, 3, 7}) with_threads(threads, [&] { CHECK(report() == first); });
  for_each_isa([&] { CHECK(report() == first); });
}

TEST_CASE("the reports show the worst elements first, with both values") {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> got = {1, 1.5, nan, 3};
  const std::vector<float> golden(4, 1);
  const Verdict verdict = compare({got, {2, 2}}, {golden, {2, 2}}, {.rules = {.atol = 0.25}});
  CHECK_THAT(Catch::StringMaker<Verdict>::convert(verdict), ContainsSubstring(R"(got: f32 [2, 2]
  close     FAIL  3 of 4 wrong, ratio 0.75 (limit 0), rtol 0.0001, atol 0.25
    worst at                      got         expected      error    allowed
    [1, 0]                        nan                1        nan       0.25
    [1, 1]                          3                1          2       0.25
    [0, 1]                        1.5                1        0.5       0.25
)"));
  CHECK_THAT(to_text(verdict), ContainsSubstring("\nFAIL: got under close\n"));
  CHECK_THAT(to_json(verdict),
             ContainsSubstring(R"({"pass":false,"verdict":"fail","outputs":{"got":{"pass":false,)"
                               R"("verdict":"fail","mismatches":3,)"));
  CHECK_THAT(to_json(verdict),
             ContainsSubstring(R"("coordinates":[1,0],"got":"nan","expected":1.0)"));
}

}  // namespace
}  // namespace npuref::test
