#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <string>
#include <vector>

#include <npuref/oracle/compare.hpp>

#include "simd/elements.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

using enum DType;
constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// Multiples of a threshold, just within it and just past it.
constexpr double kUnder = 0.99;
constexpr double kOver = 1.01;

/// `count` copies of a value, after `some` of another.
std::vector<double> filled(std::int64_t count, double value, std::int64_t some = 0,
                           double other = 0) {
  std::vector values(count, value);
  std::fill_n(values.begin(), some, other);
  return values;
}

Tensor flat(DType dtype, const std::vector<double>& values) {
  const Tensor tensor = guarded({dtype, {std::ssize(values)}});
  write_elements(values.data(), dtype, tensor.data(), tensor.elements());
  return tensor;
}

/// The golden is f64, so that errors can be placed finely whatever `dtype` is.
bool passes(const RuleOptions& rules, DType dtype, const std::vector<double>& got,
            const std::vector<double>& golden) {
  return compare(flat(dtype, got), flat(f64, golden), {.rules = rules}).passed;
}

TEST_CASE("close: each threshold") {
  const auto [dtype, rtol] =
      GENERATE(table<DType, double>({{f16, 1e-3}, {bf16, 1e-3}, {f32, 1e-4}, {f64, 1e-4}}));
  CAPTURE(to_string(dtype));
  const RuleOptions close{{Rule::close}};
  CHECK(passes(close, dtype, {1}, {1 + kUnder * rtol}));
  CHECK_FALSE(passes(close, dtype, {1}, {1 + kOver * rtol}));
  CHECK(passes(close, dtype, {0}, {kUnder * 1e-8}));
  CHECK_FALSE(passes(close, dtype, {0}, {kOver * 1e-8}));
  const std::int64_t count = std::llround(1 / rtol);
  CHECK(passes(close, dtype, filled(count + 1, 1, 1, kNan), filled(count + 1, 1)));
  // TTK tests 1 - matched / count > ratio in float64: 1 - 0.999 > 0.001, but 1 - 0.9999 < 0.0001.
  CHECK(passes(close, dtype, filled(count, 1, 1, 2), filled(count, 1)) == (count == 10000));
  CHECK(passes({.ratio = rtol}, dtype, filled(count, 1, 1, 2), filled(count, 1)));
  CHECK_FALSE(passes(close, dtype, filled(count - 1, 1, 1, 2), filled(count - 1, 1)));
}

TEST_CASE("the user's figures replace a rule's, and an error equal to the tolerance is good") {
  const RuleOptions own{.required = {GENERATE(Rule::close, Rule::mixed, Rule::torch)},
                        .rtol = 0x1p-8,
                        .atol = 0x1p-9};
  CHECK(passes(own, f64, {1 + 0x3p-9}, {1}));
  CHECK_FALSE(passes(own, f64, {1 + 0x3p-9 + 1e-12}, {1}));
  const RuleOptions half{.required = {GENERATE(Rule::close, Rule::mixed)}, .ratio = 0.5};
  CHECK(passes(half, f32, {1, 1.005}, {1, 1}));
  CHECK_FALSE(passes(half, f32, {1, 1.005, 1.005}, {1, 1, 1}));
}

TEST_CASE("figures without a rule mean close with nothing forgiven") {
  CHECK(passes({.atol = 0.5}, f16, {1.5}, {1}));
  CHECK_FALSE(passes({.atol = 0.5}, f16, filled(5000, 1, 1, 2), filled(5000, 1)));
}

TEST_CASE("mere_mare: each threshold") {
  const auto [dtype, threshold] = GENERATE(table<DType, double>({{f16, 0x1p-10},
                                                                 {bf16, 0x1p-7},
                                                                 {f32, 0x1p-13},
                                                                 {f64, 0x1p-13},
                                                                 {f8e4m3, 0x1p-3},
                                                                 {f8e5m2, 0x1p-2}}));
  CAPTURE(to_string(dtype));
  const RuleOptions rule{{Rule::mere_mare}};
  const auto off_by = [](double relative) { return 1 / (1 + relative); };
  CHECK(passes(rule, dtype, {1}, {off_by(kUnder * threshold)}));
  CHECK_FALSE(passes(rule, dtype, {1}, {off_by(kOver * threshold)}));
  CHECK(passes(rule, dtype, filled(20, 1), filled(20, 1, 1, off_by(10 * kUnder * threshold))));
  CHECK_FALSE(passes(rule, dtype, filled(20, 1), filled(20, 1, 1, off_by(10 * kOver * threshold))));
}

TEST_CASE("mere_mare: both limits are strict, and a golden of zero counts as 1e-7") {
  const RuleOptions rule{{Rule::mere_mare}};
  const double at_limit = 1e-7 * 0x1p-13;
  CHECK(passes(rule, f64, {kUnder * at_limit}, {0}));
  CHECK_FALSE(passes(rule, f64, {at_limit}, {0}));
  // Beside 2^40 the 1e-7 is lost, so the relative error is exactly 10 T.
  CHECK_FALSE(passes(rule, f64, filled(20, 0x1p40, 1, 0x1p40 + 10 * 0x1p27), filled(20, 0x1p40)));
}

TEST_CASE("mixed: each threshold") {
  const auto [dtype, rtol, atol, limit] = GENERATE(table<DType, double, double, double>({
      {f16, 0x1p-9, 0x1p-9, 0.1},
      {bf16, 0x1p-6, 0x1p-6, 1},
      {f32, 0x1p-10, 0x1p-16, 0.01},
      {f8e4m3, 0x1p-2, 0x1p-4, 4},
      {f8e5m2, 0x1p-1, 0x1p-3, 8},
  }));
  CAPTURE(to_string(dtype));
  const RuleOptions mixed{{Rule::mixed}};
  for (const double got : {0.0, 4.0}) {
    const double reach = (atol + rtol * got) / (1 - rtol);
    CHECK(passes(mixed, dtype, {got}, {got + kUnder * reach}));
    CHECK_FALSE(passes(mixed, dtype, {got}, {got + kOver * reach}));
  }
  CHECK(passes(mixed, dtype, filled(100, 0), filled(100, 0, 1, limit)));
  CHECK_FALSE(passes(mixed, dtype, filled(99, 0), filled(99, 0, 1, limit)));
  CHECK_FALSE(passes(mixed, dtype, filled(100, 0), filled(100, 0, 1, kOver * limit)));
}

TEST_CASE("mixed: the hard limit fails even a correctly rounded f16") {
  const Verdict verdict =
      compare(flat(f16, {300}), flat(f64, {300.12}), {.rules = {{Rule::mixed}}});
  CHECK_FALSE(verdict.passed);
  CHECK(verdict.output("got").worst.at(0).allowed == 0.1);
}

TEST_CASE("torch: each threshold") {
  const auto [dtype, golden, good, bad] = GENERATE(table<DType, double, double, double>({
      {f16, 1000, 1001, 1001.5},
      {f16, 999, 999.5, 1000},
      {f16, 0, 0.99e-5, 1.01e-5},
      {bf16, 250, 254, 255},
      {bf16, 249, 252, 253},
      {bf16, 0, 0.99e-5, 1.01e-5},
      {f32, 1e6, 1e6 + 1.25, 1e6 + 1.3125},
      {f32, 0, 0.99e-5, 1.01e-5},
      {f64, 1e7, 1e7 + 0.99, 1e7 + 1.01},
      {f64, 0, 0.99e-7, 1.01e-7},
  }));
  CAPTURE(to_string(dtype), golden);
  const CompareOptions torch{.rules = {{Rule::torch}}};
  CHECK(compare(flat(dtype, {good}), flat(dtype, {golden}), torch).passed);
  CHECK_FALSE(
      compare(flat(dtype, filled(20000, golden, 1, bad)), flat(dtype, filled(20000, golden)), torch)
          .passed);
}

bool level_passes(Rule level, DType dtype, const std::vector<double>& got,
                  const std::vector<double>& baseline, const std::vector<double>& golden) {
  const Tensor second = flat(dtype, baseline);
  return compare(flat(dtype, got), flat(f64, golden), {.rules = {{level}}, .baseline = second})
      .passed;
}

TEST_CASE("levels: each ratio, with the others held within their limits") {
  const auto [level, mare, mean] = GENERATE(
      table<Rule, double, double>({{Rule::l0, 10, 2}, {Rule::l1, 5, 1.5}, {Rule::l2, 2, 1.2}}));
  const double side = GENERATE(kUnder, kOver);
  const bool expected = side < 1;
  CAPTURE(to_string(level), side);
  CHECK(level_passes(level, f32, filled(1000, 1.01, 1, 1 + 0.01 * mare * side), filled(1000, 1.01),
                     filled(1000, 1)) == expected);
  // The larger element settles the RMSE and the MARE, and the smaller then moves only the MERE.
  CHECK(level_passes(level, f32, {1010, 1 + 0.01 * (mean * side - 1)}, {1010, 1}, {1000, 1}) ==
        expected);
  CHECK(level_passes(level, f32, {1000 + 10 * mean * side, 1.5}, {1010, 1.5}, {1000, 1}) ==
        expected);
}

TEST_CASE("levels: small values are counted, and a perfect baseline counts as erring by S") {
  const auto [dtype, small, error] = GENERATE(table<DType, double, double>(
      {{f16, 0x1p-11, 0x1p-16}, {bf16, 0x1p-8, 0x1p-16}, {f32, 0x1p-14, 0x1p-30}}));
  CAPTURE(to_string(dtype));
  const auto l0 = [type = dtype](const auto& got, const auto& baseline, const auto& golden) {
    return level_passes(Rule::l0, type, got, baseline, golden);
  };
  const auto zeros = filled(9, 0);
  const auto with_errors = [size = error * kOver](int count) { return filled(9, 0, count, size); };
  CHECK(l0(filled(9, error), zeros, zeros));
  CHECK(l0(with_errors(2), zeros, zeros));
  CHECK_FALSE(l0(with_errors(3), zeros, zeros));
  CHECK(l0(with_errors(6), with_errors(3), zeros));
  CHECK_FALSE(l0(with_errors(7), with_errors(3), zeros));
  CHECK(l0(filled(1, 0), filled(1, small), filled(1, kUnder * small)));
  CHECK_FALSE(l0(filled(1, 0), filled(1, small), filled(1, small)));
  const auto ones = filled(1, 1);
  CHECK(l0(filled(1, 1 + 2 * small), ones, ones));
  CHECK_FALSE(l0(filled(1, 1 + 4 * small), ones, ones));
}

TEST_CASE("levels: a NaN or infinity must match the baseline's or the golden's") {
  CHECK(level_passes(Rule::l1, f16, {kInf}, {kInf}, {70000}));
  CHECK(level_passes(Rule::l1, f16, {kNan, 1}, {1, 1}, {kNan, 1}));
  CHECK_FALSE(level_passes(Rule::l1, f16, {kNan}, {1}, {1}));
  CHECK_FALSE(level_passes(Rule::l1, f16, {1}, {kInf}, {kNan}));
  CHECK_FALSE(level_passes(Rule::l1, f32, {1, 1000}, {1, kNan}, {1, 2}));
  CHECK_FALSE(level_passes(Rule::l1, f32, {1, 1000}, {1, 2}, {1, kNan}));
  CHECK(level_passes(Rule::l1, f32, {1, 2}, {1, 2}, {1, kNan}));
}

TEST_CASE("levels: a pass names the worst element that it exempted") {
  const auto check_level = [](const std::vector<float>& actual,
                              const std::vector<float>& baseline) {
    return compare(actual, std::vector<float>{1, 0, 0},
                   {.rules = {{Rule::l2}}, .baseline = baseline});
  };
  const Verdict verdict = check_level({1, 1e30F, 2e30F}, {1, 0, 0});
  CHECK(verdict.passed);
  CHECK(verdict.output("got").worst.at(0).index == 2);
  CHECK_THAT(verdict.warnings.at(0), ContainsSubstring("e+30 where 0"));
  const std::vector nans(3, static_cast<float>(kNan));
  CHECK(check_level(nans, nans).inconclusive);
}

TEST_CASE("in TTK's rules, a golden beyond the dtype's range is an infinity") {
  const RuleOptions rule{{GENERATE(Rule::close, Rule::mere_mare, Rule::mixed)}};
  CHECK(passes(rule, f16, {1, kInf, -kInf}, {1, 70000, -70000}));
  CHECK_FALSE(passes(rule, f16, {1, kInf}, {1, -70000}));
  CHECK_FALSE(passes(rule, f16, {1, kInf}, {1, 65504}));
}

TEST_CASE("close and torch test a complex element by its modulus") {
  using Complex = std::vector<std::complex<float>>;
  const CompareOptions options{
      .rules = {.required = {GENERATE(Rule::close, Rule::torch)}, .rtol = 0.01, .atol = 0}};
  CHECK(compare(Complex{{100, 0.9F}}, Complex{{100, 0}}, options).passed);
  CHECK_FALSE(compare(Complex{{100.8F, 0.8F}}, Complex{{100, 0}}, options).passed);
}

TEST_CASE("integers obey the caller's figures") {
  CHECK(compare(flat(i8, {127, -128}), flat(i8, {126, -127}), {.rules = {.atol = 1}}).passed);
  CHECK_FALSE(compare(flat(i8, {127}), flat(i8, {-128}), {.rules = {.atol = 1}}).passed);
  CHECK_FALSE(compare(flat(i32, {1e6 + 2}), flat(i32, {1e6}), {.rules = {.atol = 1}}).passed);
  CHECK(compare(flat(i32, {101}), flat(i64, {100}), {.rules = {.rtol = 0.01}}).passed);
  CHECK(compare(flat(u8, {1, 9}), flat(u8, {1, 2}), {.rules = {.ratio = 0.5}}).passed);
  const std::vector large = {std::int64_t{1} << 60};
  CHECK_FALSE(compare(std::vector{large[0] + 2}, large, {.rules = {.atol = 1}}).passed);
}

TEST_CASE("quant allows one step of an 8-bit integer") {
  const CompareOptions quant{.rules = {{Rule::quant}}};
  CHECK(compare(flat(i8, {4, -6}), flat(i8, {5, -5}), quant).passed);
  CHECK_FALSE(compare(flat(u8, filled(5000, 5, 1, 7)), flat(u8, filled(5000, 5)), quant).passed);
  CHECK_THROWS_WITH(compare(flat(i32, {1}), flat(i32, {1}), quant), ContainsSubstring("i8 and u8"));
}

TEST_CASE("each rule's view of NaN and infinity among many good elements") {
  const auto [rule, nan_for_nan, one_mismatch] = GENERATE(table<Rule, bool, bool>({
      {Rule::bound, true, false},
      {Rule::close, true, true},
      {Rule::mere_mare, true, false},
      {Rule::mixed, true, false},
      {Rule::torch, false, false},
      {Rule::bitwise, true, false},
      {Rule::binary, true, false},
  }));
  CAPTURE(to_string(rule));
  const auto verdict = [options = RuleOptions{{rule}}](double got, double golden) {
    return passes(options, f64, filled(10000, 1, 1, got), filled(10000, 1, 1, golden));
  };
  CHECK(verdict(kInf, kInf));
  CHECK(verdict(kNan, kNan) == nan_for_nan);
  CHECK(verdict(kInf, -kInf) == one_mismatch);
  CHECK(verdict(kNan, 1) == one_mismatch);
  CHECK(verdict(1, kInf) == one_mismatch);
}

TEST_CASE("bitwise and binary differ in NaN payloads and integer widths only") {
  const Rule rule = GENERATE(Rule::bitwise, Rule::binary);
  const CompareOptions options{.rules = {{rule}}};
  const std::vector<std::uint16_t> bits = {0x7E00, 0, 0xFE01, 0};
  CHECK(compare({bits.data(), f16, {2}}, {&bits[2], f16, {2}}, options).passed ==
        (rule == Rule::binary));
  CHECK(compare(flat(i8, {-3}), flat(i64, {-3}), options).passed == (rule == Rule::binary));
  CHECK_FALSE(compare(flat(f32, {-0.0}), flat(f32, {0.0}), options).passed);
  CHECK_FALSE(compare(flat(f32, {1 + 0x1p-23}), flat(f32, {1}), options).passed);
}

TEST_CASE("integers are exact under every rule but quant") {
  std::vector<std::int64_t> golden(20000, std::int64_t{1} << 60);
  std::vector got = golden;
  ++got[7];
  for (const Rule rule : all_rules()) {
    if (rule == Rule::quant) continue;
    CAPTURE(to_string(rule));
    CHECK(compare(golden, golden, {.rules = {{rule}}}).passed);
    const OutputVerdict output = compare(got, golden, {.rules = {{rule}}}).output("got");
    CHECK_FALSE(output.passed);
    CHECK(output.worst.at(0).got_text == "1152921504606846977");
  }
  CHECK_FALSE(compare(std::vector<std::int64_t>{-1}, std::vector{~std::uint64_t{0}}).passed);
}

TEST_CASE("rules are named as npuref and the vendor name them") {
  for (const Rule rule : all_rules()) CHECK(parse_rule(to_string(rule)) == rule);
  CHECK(parse_rule("MERE/MARE") == Rule::mere_mare);
  CHECK(parse_rule("stat_rel_err") == Rule::mere_mare);
  CHECK(parse_rule("cross-check") == Rule::l1);
  CHECK_THROWS_WITH(parse_rule("cosine"), ContainsSubstring("use one of bound, close"));
}

TEST_CASE("options that cannot take effect are refused") {
  const auto [rules, message] = GENERATE(table<RuleOptions, std::string>({
      {{.required = {Rule::bound}, .rtol = 0.1}, "no figure of bound"},
      {{.required = {Rule::torch}, .ratio = 0.1}, "no figure of torch"},
      {{.atol = -1}, "atol is -1"},
      {{.rtol = kNan}, "rtol is nan"},
      {{.ratio = 5}, "from 0 to 1"},
      {{.required = {Rule::l2}}, "give a baseline"},
  }));
  CHECK_THROWS_WITH(passes(rules, f32, {1}, {1}), ContainsSubstring(message));
}

}  // namespace
}  // namespace npuref::test
