#include <npuref/ops/histc.hpp>

#include <cstdint>
#include <format>
#include <limits>
#include <string>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor to_vector(DType dtype, const Values& values) {
  return test::tensor_of(dtype, {static_cast<std::int64_t>(values.size())}, values);
}

TEST_CASE("histc takes its range as torch.histc does", "[histc]") {
  const auto [description, x, min, max, expected] =
      GENERATE(table<std::string, Values, double, double, Values>({
          {"zeros mean the data's range", {1, 2, 1, 5}, 0, 0, {2, 1, 0, 1}},
          {"so do any equal bounds", {1, 2, 1, 5}, 300.5, 300.5, {2, 1, 0, 1}},
          {"even infinite ones", {1, 2, 1, 5}, kInf, kInf, {2, 1, 0, 1}},
          {"a given range is kept", {1, 2, 1, 5}, 0, 3, {0, 2, 1, 0}},
          {"constant data lie in the middle", {7, 7, 7}, 0, 0, {0, 0, 3, 0}},
          {"no data count nothing", {}, 0, 0, {0, 0, 0, 0}},
      }));
  for (const DType dtype : find_operator("histc").dtypes) {
    CAPTURE(description, to_string(dtype));
    const Tensor data = to_vector(dtype, x);
    const HistcArgs args{.x = data, .bins = 4, .min = min, .max = max};
    CHECK(test::doubles_of(histc(args)) == expected);
    CHECK(test::doubles_of(golden(args)[0]) == expected);
  }
}

TEST_CASE("histc finds the extremes wherever they lie", "[histc]") {
  for (const DType dtype : find_operator("histc").dtypes) {
    const double shift = dtype == DType::u8 ? 0 : -120;
    for (const std::size_t elements : {2, 3, 17, 64, 67, 131}) {
      for (std::size_t index = 0; index < elements; index += 1 + elements / 9) {
        CAPTURE(to_string(dtype), elements, index);
        Values values(elements, 60 + shift);
        values[index] = 10 + shift;
        values[(index + elements - 1) % elements] = 110 + shift;
        const Tensor x = to_vector(dtype, values);
        const Values expected = {1, 0, static_cast<double>(elements - 2), 0, 1};
        const HistcArgs args{.x = x, .bins = 5};
        test::for_each_isa([&] {
          CHECK(test::doubles_of(histc(args)) == expected);
          CHECK(test::doubles_of(golden(args)[0]) == expected);
        });
      }
    }
  }
}

TEST_CASE("threads agree on the range, and none hides a NaN", "[histc]") {
  std::vector<float> x(500000, 1);
  x[123456] = -3;
  x.back() = 5;
  with_threads(3, [&] {
    CHECK(test::doubles_of(histc({.x = x, .bins = 3})) == Values{1, 499998, 1});
    x[400000] = std::numeric_limits<float>::quiet_NaN();
    CHECK_THROWS_WITH(histc({.x = x}), ContainsSubstring("x holds nan"));
  });
}

TEST_CASE("histc rejects a range that is not finite", "[histc]") {
  for (const DType dtype : {DType::f32, DType::f16}) {
    for (const double odd : {kNan, -kNan, kInf, -kInf}) {
      Values values(70, 1);
      values[33] = odd;
      const Tensor x = to_vector(dtype, values);
      test::for_each_isa([&] { CHECK_THROWS_WITH(histc({.x = x}), ContainsSubstring("x holds")); });
      CHECK(test::doubles_of(histc({.x = x, .bins = 1, .max = 2})) == Values{69});
      CHECK_THROWS_WITH(histc({.x = x, .max = odd}), ContainsSubstring("give finite bounds"));
    }
  }
  const std::vector<float> x = {1};
  CHECK_THROWS_WITH(histc({.x = x, .min = 1}), ContainsSubstring("above max"));
  CHECK_THROWS_AS(histc({.x = x, .max = x}), TypeError);
}

TEST_CASE("histc casts its counts, and rejects one that does not fit", "[histc]") {
  const auto [dtype, elements, expected] = GENERATE(table<DType, std::size_t, double>({
      {DType::i8, 127, 127},
      {DType::i8, 128, -1},
      {DType::u8, 255, 255},
      {DType::i16, 32768, -1},
      {DType::i64, 70000, 70000},
      {DType::f16, 2051, 2052},
      {DType::f16, 65519, 65504},
      {DType::f16, 65520, -1},
  }));
  const std::vector<float> x(elements, 1);
  const HistcArgs args{.x = x, .bins = 1, .out_dtype = dtype};
  if (expected < 0) {
    CHECK_THROWS_WITH(histc(args), ContainsSubstring("too many for"));
  } else {
    const Tensor y(dtype, {1});
    histc(args, {.y = y});
    CHECK(test::doubles_of(y) == Values{expected});
  }
}

TEST_CASE("histc plans as histogram, and simulates to the same bits as run", "[histc]") {
  const auto [soc, out_dtype, key] = GENERATE(table<std::string, std::string, std::int64_t>({
      {"ascend910b", "i32", 6},
      {"ascend910b", "f32", 6},
      {"ascend310p", "i64", 6},
      {"ascend950", "i16", 107},
      {"ascend950", "f16", 117},
  }));
  const Call call = generate(describe("histc", {.dtype = DType::f16,
                                                .shape = {70, 71},
                                                .attributes = {{"out_dtype", out_dtype}},
                                                .platform = find_platform(soc)}));
  CHECK(plan(call).tiling.tiling_key == key);
  Outputs outputs = test::guarded_outputs(call);
  const sim::Report report = simulate(call, outputs);
  CHECK_FALSE(report.has_fault());
  CHECK(report.has(sim::FindingKind::vendor_hazard) == (soc == "ascend310p"));
  CHECK(test::same_bits(outputs, run(call)));
}

TEST_CASE("histc has no plan where the vendor's front end launches nothing", "[histc]") {
  const std::vector<Problem> problems = {
      {.shape = {0}},
      {.shape = {1, 1, 1, 1, 1, 1, 1, 1, 2}},
      {.dtype = DType::i32, .shape = {5}, .attributes = {{"out_dtype", "f32"}}},
  };
  for (const Problem& problem : problems) {
    const Call call = generate(describe("histc", problem));
    CHECK_THROWS_AS(plan(call), NoPlanError);
    CHECK(run(call)["y"].elements() == 100);
  }
}

TEST_CASE("histc's golden rejects a non-finite element and a count that overflows", "[histc]") {
  for (const double special : {kNan, kInf, -kInf}) {
    for (const std::size_t index : {0, 1, 700, 1199}) {
      Values values(1200, 1);
      values[index] = special;
      CHECK_THROWS_WITH(golden(HistcArgs{.x = to_vector(DType::f32, values)}),
                        ContainsSubstring(std::format("x holds {}", special)));
    }
  }
  const Tensor x = to_vector(DType::f32, Values(128, 1));
  CHECK_THROWS_WITH(golden(HistcArgs{.x = x, .bins = 1, .out_dtype = DType::i8}),
                    ContainsSubstring("bin 0 holds 128 elements, too many for i8"));
}

}  // namespace
}  // namespace npuref
