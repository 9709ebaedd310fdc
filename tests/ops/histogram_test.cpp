#include <npuref/ops/histogram.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/run.hpp>
#include <npuref/runtime.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Counts = std::vector<std::int32_t>;
__extension__ using Int128 = __int128;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kMinInt64 = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMaxInt64 = std::numeric_limits<std::int64_t>::max();

Counts to_counts(const Tensor& y) {
  const auto values = y.values<std::int32_t>();
  return {values.begin(), values.end()};
}

Counts count_floats(const TensorView& x, float min, float max, std::int64_t bins) {
  Counts counts(bins);
  for (const double element : test::doubles_of(x)) {
    const auto value = static_cast<float>(element);
    if (value < min || value > max || std::isnan(value)) continue;
    const float position = (value - min) * static_cast<float>(bins) / (max - min);
    ++counts[std::min(static_cast<std::int64_t>(position), bins - 1)];
  }
  return counts;
}

Counts count_integers(const std::vector<std::int64_t>& x, Int128 min, Int128 max,
                      std::int64_t bins) {
  Counts counts(bins);
  for (const std::int64_t value : x) {
    if (value < min || value > max) continue;
    ++counts[value == max ? bins - 1
                          : static_cast<std::size_t>((value - min) * bins / (max - min))];
  }
  return counts;
}

/// A generated call's counts, for data that doubles hold exactly.
Counts compute_expected_counts(const Call& call) {
  const double min = test::doubles_of(call.input("min"))[0];
  const double max = test::doubles_of(call.input("max"))[0];
  const std::int64_t bins = call.integer(call.op().attribute_index("bins"));
  const TensorView& x = call.input("x");
  if (is_float(x.dtype())) {
    return count_floats(x, static_cast<float>(min), static_cast<float>(max), bins);
  }
  const std::vector<double> values = test::doubles_of(x);
  return count_integers({values.begin(), values.end()}, static_cast<Int128>(min),
                        static_cast<Int128>(max), bins);
}

Call seeded(DType dtype, std::int64_t elements, std::int64_t bins) {
  return generate(
      describe("histogram", {.dtype = dtype, .shape = {elements}, .attributes = {{"bins", bins}}}),
      {.seed = static_cast<std::uint64_t>(elements)});
}

/// Whether both `run` and `golden` give the expected counts.
bool gives_counts(const Call& call, const Counts& expected) {
  const Call guarded = test::with_guarded_inputs(call);
  Outputs outputs = test::guarded_outputs(call);
  run(guarded, outputs);
  return std::ranges::equal(outputs["y"].values<std::int32_t>(), expected) &&
         test::same_bits(golden(guarded), outputs);
}

/// The bin of `x`, all of whose elements are equal, or -1. Both vector and scalar code see them.
std::int64_t find_only_bin(const HistogramArgs& args) {
  const Tensor y = histogram(args);
  CHECK(test::same_bits(golden(args)[0], y));
  const auto counts = y.values<std::int32_t>();
  const auto found = std::ranges::find_if(counts, [](std::int32_t count) { return count != 0; });
  if (found == counts.end()) return -1;
  CHECK(*found == args.x.elements());
  return found - counts.begin();
}

TEST_CASE("histogram puts a float in the precomputed bin", "[histogram]") {
  const auto [description, dtype, value, min, max, bins, bin] =
      GENERATE(table<std::string, DType, double, double, double, std::int64_t, std::int64_t>({
          {"dividing first would give 12", DType::f32, 13, 0, 22, 22, 13},
          {"a precomputed scale would give 12", DType::f32, 11, 0, 22, 26, 13},
          {"the subtraction rounds to f32", DType::f32, -1e-9, -1, 1, 2, 1},
          {"f16 is binned in f32", DType::f16, 0.1, 0, 1, 10, 0},
          {"bf16 is binned in f32", DType::bf16, 0x1.98p-4, 0, 1, 10, 0},
          {"min is in the first bin", DType::f32, -3, -3, 5, 8, 0},
          {"max is in the last bin", DType::f16, 5, -3, 5, 8, 7},
          {"just above max", DType::f32, 5.000001, -3, 5, 8, -1},
          {"NaN never counts", DType::f16, kNan, -3, 5, 8, -1},
          {"infinity is outside a finite range", DType::f16, kInf, -65504, 65504, 8, -1},
          {"equal bounds move apart", DType::f32, 7.5, 7, 7, 4, 3},
          {"the two zeros are equal", DType::f32, -1, 0.0, -0.0, 4, 0},
          {"f32 absorbs the move", DType::f32, 0x1p25, 0x1p25, 0x1p25, 7, 3},
          {"the product would overflow", DType::f32, 0x1.8p122, 0, 0x1p123, 6000, 4500},
          {"the width would overflow", DType::f32, -0x1p126, -0x1p127, 0x1p127, 8, 2},
          {"a range of subnormals", DType::f32, 0x3p-149, 0, 0x8p-149, 4, 1},
          {"a finite element under an infinite max", DType::f32, 3e38, 0, kInf, 9, 0},
          {"an infinite max is in the last bin", DType::f32, kInf, 0, kInf, 9, 8},
          {"nothing lies above NaN", DType::f32, 1, kNan, 2, 9, -1},
          {"nothing lies below NaN", DType::f16, 1, 0, kNan, 9, -1},
      }));
  CAPTURE(description);
  const Tensor x = test::tensor_of(dtype, {19}, std::vector(19, value));
  const HistogramArgs args{.x = x, .min = min, .max = max, .bins = bins};
  test::for_each_isa([&args, expected = bin] { CHECK(find_only_bin(args) == expected); });
}

TEST_CASE("rounding never carries an element past the last bin", "[histogram]") {
  const std::vector<float> x(19, 3);
  const Tensor y = histogram({.x = x, .min = 0, .max = 3, .bins = 12000002});
  CHECK(y.values<std::int32_t>().back() == 19);
}

TEST_CASE("histogram bins an integer exactly", "[histogram]") {
  constexpr std::int64_t k53 = std::int64_t{1} << 53;
  constexpr std::int64_t k62 = std::int64_t{1} << 62;
  const auto [description, value, min, max, bins, bin] = GENERATE_COPY(
      table<std::string, std::int64_t, std::int64_t, std::int64_t, std::int64_t, std::int64_t>({
          {"a bound that f32 would round", 1564714939, 0, 1564714939, 10, 9},
          {"one below such a bound", 1564714938, 1564714939, 1564714949, 10, -1},
          {"a width past int32", -1000000000, -1500000000, 1500000000, 6, 1},
          {"equal bounds at the end of int32", INT32_MAX, INT32_MAX, INT32_MAX, 4, 2},
          {"nothing wraps into that range", INT32_MIN, INT32_MAX, INT32_MAX, 4, -1},
          {"past what a double holds", k53 + 1, k53, k53 + 4, 4, 1},
          {"a product past int64", k62, 0, k62, 4, 3},
          {"just below the middle of int64", -1, kMinInt64, kMaxInt64, 2, 0},
          {"just above it", 0, kMinInt64, kMaxInt64, 2, 1},
          {"equal bounds at the start of int64", kMinInt64, kMinInt64, kMinInt64, 4, 2},
          {"nothing wraps down into that range", kMaxInt64, kMinInt64, kMinInt64, 4, -1},
          {"nor up into one at the end", kMinInt64, kMaxInt64, kMaxInt64, 4, -1},
      }));
  CAPTURE(description);
  const std::vector<std::int64_t> wide(19, value);
  const std::vector<std::int32_t> narrow(19, static_cast<std::int32_t>(value));
  std::vector<HistogramArgs> calls = {{.x = wide, .min = min, .max = max, .bins = bins}};
  if (min >= INT32_MIN && max <= INT32_MAX && narrow[0] == value) {
    calls.push_back({.x = narrow, .min = min, .max = max, .bins = bins});
  }
  test::for_each_isa([&calls, expected = bin] {
    for (const HistogramArgs& args : calls) CHECK(find_only_bin(args) == expected);
  });
}

TEST_CASE("integers on both sides of bin edges agree with 128-bit division", "[histogram]") {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a repeatable test
  for (unsigned trial = 0; trial < 256; ++trial) {
    const std::uint64_t width = (random() >> (trial % 64)) | 1U;
    const Int128 min = kMinInt64 + Int128{random()} % ((Int128{1} << 64U) - width);
    const auto bins = static_cast<std::int64_t>(1 + random() % (trial % 3 == 0 ? 5000 : 70));
    std::vector<std::int64_t> x;
    for (int edge = 0; edge < 40; ++edge) {
      const Int128 value = min + Int128{width} * (random() % (bins + 1)) / bins;
      for (const int step : {-1, 0, 1}) x.push_back(static_cast<std::int64_t>(value + step));
    }
    // Far from any edge, where vector code decides alone.
    for (int more = 0; more < 40; ++more)
      x.push_back(static_cast<std::int64_t>(min + random() % width));
    CAPTURE(trial);
    const Counts expected = count_integers(x, min, min + width, bins);
    const HistogramArgs args{.x = x,
                             .min = static_cast<std::int64_t>(min),
                             .max = static_cast<std::int64_t>(min + width),
                             .bins = bins};
    test::for_each_isa([&] { CHECK(gives_counts(args, expected)); });
  }
}

/// Puts each value among 63 fillers, so that no neighbour decides how its vectors are binned.
template <class T>
std::vector<T> interleave_filler(const std::vector<T>& values, T filler) {
  std::vector<T> x(64 * values.size(), filler);
  for (std::size_t index = 0; index < values.size(); ++index) {
    x[64 * index + index % 64] = values[index];
  }
  return x;
}

TEST_CASE("floats at any distance from a bin edge follow the rule", "[histogram]") {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed): a repeatable test
  const auto fraction = [&] { return std::ldexp(static_cast<float>(random() >> 40U), -24); };
  for (const std::int64_t bins : {1, 2, 3, 63, 64, 100, 127, 128, 255, 1000, 2047, 2048}) {
    for (const int exponent : {-140, -120, -9, 0, 0, 0, 30, 110}) {
      const float min = std::ldexp(fraction() - 0.7F, exponent);
      const float max = min + std::ldexp(0.1F + fraction(), exponent);
      const double step = (double{max} - min) / static_cast<double>(bins);
      std::vector<float> near;
      for (const std::int64_t edge : {std::int64_t{0}, bins / 3, bins - 1, bins}) {
        for (int away = -60; away <= 60; ++away) {
          near.push_back(static_cast<float>(min + step * static_cast<double>(edge) +
                                            std::ldexp(double{max} - min, -24) * away));
        }
      }
      CAPTURE(bins, min, max);
      const std::vector<float> x = interleave_filler(near, static_cast<float>(min + step / 2));
      const Counts expected = count_floats(x, min, max, bins);
      const HistogramArgs args{.x = x, .min = min, .max = max, .bins = bins};
      test::for_each_isa([&] { CHECK(gives_counts(args, expected)); });
    }
  }
}

TEST_CASE("i32 elements beside bin edges and far outside are binned exactly", "[histogram]") {
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed): a repeatable test
  for (unsigned trial = 0; trial < 256; ++trial) {
    const auto few = static_cast<std::int64_t>(1 + random() % (trial % 3 == 0 ? 3000 : 130));
    const std::int64_t bins = trial % 32 == 1 ? (1 << 20) + 1 - few % 3 : few;
    // Every fourth width is the last that f32 bins without a correction.
    const auto width = trial % 4 == 0
                           ? (1 << 21) / bins
                           : static_cast<std::int64_t>((random() >> (32 + trial % 31)) | 1U);
    const auto min = INT32_MIN + static_cast<std::int64_t>(random() % (0x100000000 - width));
    std::vector<std::int32_t> near = {INT32_MIN, INT32_MAX};
    for (std::int64_t edge = bins; edge >= 0; edge -= 1 + edge / 4) {
      for (const int step : {-1, 0, 1}) {
        near.push_back(static_cast<std::int32_t>(min + width * edge / bins + step));
      }
    }
    CAPTURE(bins, min, width);
    const auto x = interleave_filler(near, static_cast<std::int32_t>(min + width / bins / 2));
    const Counts expected = count_integers({x.begin(), x.end()}, min, min + width, bins);
    const HistogramArgs args{.x = x, .min = min, .max = min + width, .bins = bins};
    test::for_each_isa([&] { CHECK(gives_counts(args, expected)); });
  }
}

TEST_CASE("one other element anywhere in constant data is counted", "[histogram]") {
  for (const std::int16_t filler : {std::int16_t{1}, std::int16_t{9}}) {
    for (const std::size_t index : {0, 1, 28, 300, 510, 511, 512, 1535}) {
      std::vector<std::int16_t> x(1536, filler);
      x[index] = 2;
      const HistogramArgs args{.x = x, .min = 0, .max = 3, .bins = 3};
      CHECK(gives_counts(args, {0, filler == 1 ? 1535 : 0, 1}));
    }
  }
}

TEST_CASE("one pair of bins may come more often than 16 bits can count", "[histogram]") {
  // Elements that are 16 apart differ, and those that are 32 apart are equal.
  std::vector<float> x(1 << 20, 0.5F);
  for (std::size_t index = 0; index < x.size(); index += 32) std::fill_n(&x[index], 16, 2.5F);
  const HistogramArgs args{.x = x, .min = 0, .max = 3, .bins = 3};
  with_threads(1, [&] { CHECK(gives_counts(args, {1 << 19, 0, 1 << 19})); });
}

TEST_CASE("a golden of many bins, which is counted in windows, equals run", "[histogram]") {
  Call call = seeded(DType::f32, 100000, GENERATE(9000001, 17000001));
  call.set_attribute("out_dtype", std::string(GENERATE("i32", "f32")));
  const Outputs outputs = run(call);
  CHECK(test::same_bits(golden(call), outputs));
}

TEST_CASE("the whole range of i32 is binned exactly, however many the bins", "[histogram]") {
  for (const std::int64_t bins : {65535, 65536, 65537, 300007}) {
    std::vector<std::int32_t> x;
    for (std::int64_t edge = 1; edge < bins; edge += 37) {
      const std::int64_t value = INT32_MIN + edge * UINT32_MAX / bins;
      for (const int step : {-1, 0, 1}) x.push_back(static_cast<std::int32_t>(value + step));
    }
    const Counts expected = count_integers({x.begin(), x.end()}, INT32_MIN, INT32_MAX, bins);
    const HistogramArgs args{.x = x, .min = INT32_MIN, .max = INT32_MAX, .bins = bins};
    test::for_each_isa([&] { CHECK(gives_counts(args, expected)); });
  }
}

TEST_CASE("every dtype and tail agrees with a plain loop", "[histogram]") {
  for (const DType dtype : find_operator("histogram").dtypes) {
    for (const std::int64_t elements :
         {0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 511, 512, 513, 4095, 4096, 4129}) {
      for (const std::int64_t bins : {1, 7, 100, 3000}) {
        CAPTURE(to_string(dtype), elements, bins);
        const Call call = seeded(dtype, elements, bins);
        const Counts expected = compute_expected_counts(call);
        test::for_each_isa([&] { CHECK(gives_counts(call, expected)); });
      }
    }
  }
}

TEST_CASE("every schedule and thread count gives the same counts", "[histogram]") {
  const auto [description, dtype, elements, bins] =
      GENERATE(table<std::string, DType, std::int64_t, std::int64_t>({
          {"pairs of few counters", DType::f32, 300001, 100},
          {"copies of more counters", DType::f32, 300001, 700},
          {"one set of counters for each thread", DType::i32, 300001, 20000},
          {"slices and windows", DType::f32, 600001, 140000},
          {"windows only", DType::i64, 100001, 500000},
          {"a table of 8-bit values", DType::i8, 300001, 177},
          {"a table of 16-bit integers", DType::i16, 1100001, 1000},
          {"a table of 16-bit floats", DType::f16, 1100001, 70000},
      }));
  CAPTURE(description);
  const Call call = seeded(dtype, elements, bins);
  const Counts expected = compute_expected_counts(call);
  for (const std::int64_t threads : {1, 2, 7}) {
    with_threads(threads, [&] { CHECK(gives_counts(call, expected)); });
  }
  test::for_each_isa([&] { CHECK(gives_counts(call, expected)); });
}

TEST_CASE("any platform's cores partition x over the tasks", "[histogram]") {
  Platform platform = find_platform(GENERATE("ascend910b", "ascend950"));
  platform.cores = GENERATE(1, 7, 4096);
  const Call call = seeded(DType::f32, 100003, GENERATE(100, 200000)).set_platform(platform);
  with_threads(5, [&] { CHECK(gives_counts(call, compute_expected_counts(call))); });
}

TEST_CASE("only plan and sim reject bf16", "[histogram]") {
  const Call call = seeded(DType::bf16, 100, 10);
  CHECK(gives_counts(call, compute_expected_counts(call)));
  CHECK_THROWS_AS(plan(call), NoPlanError);
  Outputs outputs(call.op());
  CHECK_THROWS_WITH(simulate(call, outputs), ContainsSubstring("x has dtype bf16"));
}

TEST_CASE("sorted data, whose runs are counted at once, agrees with a plain loop", "[histogram]") {
  std::vector<float> x(20000);
  std::iota(x.begin(), x.end(), -1000.0F);
  for (const std::int64_t bins : {3, 500, 15000}) {
    const Counts expected = count_floats(x, 0, 17000, bins);
    const HistogramArgs args{.x = x, .min = 0, .max = 17000, .bins = bins};
    test::for_each_isa([&] { CHECK(gives_counts(args, expected)); });
  }
}

TEST_CASE("counts are kept in 64 bits and rounded once", "[histogram]") {
  // Pages that are only read all share the system's page of zeros.
  constexpr std::int64_t kElements = (std::int64_t{1} << 32) + 512;
  void* zeros = mmap(nullptr, kElements, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(zeros != MAP_FAILED);
#ifdef MADV_HUGEPAGE
  madvise(zeros, kElements, MADV_HUGEPAGE);
#endif
  const auto count = [&](DType dtype, std::int64_t elements, DType out_dtype) {
    return test::doubles_of(histogram({.x = TensorView(zeros, dtype, {elements}),
                                       .min = 0,
                                       .max = 1,
                                       .bins = 1,
                                       .out_dtype = out_dtype}))[0];
  };
  CHECK(count(DType::f32, 16777218, DType::f32) == 16777218);
  CHECK(count(DType::f32, 16777219, DType::f32) == 16777220);
  CHECK(count(DType::f16, 16777219, DType::i32) == 16777219);
  CHECK(count(DType::u8, kElements, DType::f32) == kElements);
  CHECK_THROWS_WITH(count(DType::u8, std::int64_t{1} << 31, DType::i32),
                    ContainsSubstring("bin 0 holds 2147483648 elements, too many for i32"));

  const Call wraps = HistogramArgs{.x = TensorView(zeros, DType::f16, {std::int64_t{1} << 31}),
                                   .min = 0,
                                   .max = 1,
                                   .bins = 1,
                                   .out_dtype = DType::f32,
                                   .deterministic = true,
                                   .platform = find_platform("ascend950")};
  Outputs outputs(wraps.op());
  const sim::Report report = simulate(wraps, outputs);
  REQUIRE(report.findings.size() == 1);
  CHECK_THAT(report.findings[0].message, ContainsSubstring("bin 0 holds 2147483648 elements"));
  CHECK(test::doubles_of(outputs[0])[0] == 0x1p31);
  munmap(zeros, kElements);
}

TEST_CASE("bounds may be tensors, and y the caller's memory", "[histogram]") {
  const std::vector<std::int16_t> x = {1, 2, 2, 9};
  const std::int16_t min = 0;
  const std::vector<std::int16_t> max = {4};
  Counts y(2, -1);
  histogram({.x = x, .min = TensorView(&min, {}), .max = max, .bins = 2}, {.y = y});
  CHECK(y == Counts{1, 2});
  CHECK(to_counts(histogram({.x = x, .min = 0.0, .max = max, .bins = 2})) == y);
}

TEST_CASE("generated bounds are tensors that follow what was asked for", "[histogram]") {
  const auto bounds = [](const Attributes& attributes, const GenerateOptions& options) {
    const Call call = generate(
        describe("histogram", {.dtype = DType::i32, .shape = {999}, .attributes = attributes}),
        options);
    const Counts counts = to_counts(run(call)["y"]);
    CHECK(std::reduce(counts.begin(), counts.end()) > 500);
    return std::pair(call.input("min").values<std::int32_t>()[0],
                     call.input("max").values<std::int32_t>()[0]);
  };
  CHECK(bounds({}, {}) == std::pair(-10000, 10000));
  CHECK(bounds({{"min", "1564714000"}, {"max", "1564714939"}}, {}) ==
        std::pair(1564714000, 1564714939));
  CHECK(bounds({}, {.distributions = {{"x", {.low = 3, .high = 9}}}}) == std::pair(3, 9));
  CHECK(bounds({}, {.distributions = {{"min", {.low = 2, .high = 2}},
                                      {"max", {.low = 80, .high = 80}}}}) == std::pair(2, 80));
}

TEST_CASE("histogram rejects bad input and leaves y unchanged", "[histogram]") {
  const std::vector<float> reals = {1, 2};
  const std::vector<double> doubles = {1};
  const std::vector<std::uint8_t> bytes = {1};
  const std::vector<std::int64_t> longs = {1};
  const Tensor halves = test::tensor_of(DType::f16, {1}, {1});
  const std::vector<std::pair<HistogramArgs, std::string>> cases = {
      {{.x = reals, .min = 0, .max = 1, .bins = 0}, "bins is 0"},
      {{.x = doubles, .min = 0, .max = 1}, "x has dtype f64"},
      {{.x = reals, .min = 0, .max = 1, .out_dtype = DType::i64}, "out_dtype is i64"},
      {{.x = reals, .min = 0}, "max was not given"},
      {{.x = reals, .min = 2, .max = 1}, "min is 2, which is above max, 1"},
      {{.x = longs, .min = kMaxInt64, .max = kMaxInt64 - 1}, "above max"},
      {{.x = reals, .min = -kInf, .max = 1}, "give a finite min"},
      {{.x = reals, .min = 0, .max = 1e39}, "overflows f32"},
      {{.x = halves, .min = 0, .max = 65520}, "overflows f16"},
      {{.x = halves, .min = 2048, .max = 2049}, "holds both as 2048"},
      {{.x = bytes, .min = 0, .max = 256}, "from 0 to 255"},
      {{.x = bytes, .min = -1, .max = 5}, "min is -1, which u8"},
      {{.x = longs, .min = 0.5, .max = 5}, "min is 0.5, which i64"},
      {{.x = longs, .min = 0, .max = UINT64_MAX}, "cannot hold"},
      {{.x = reals, .min = bytes, .max = 5}, "min has dtype u8"},
      {{.x = reals, .min = 0, .max = reals}, "max has shape [2]"},
  };
  Counts y(100, -1);
  for (const auto& [args, message] : cases) {
    CHECK_THROWS_WITH(histogram(args, {.y = y}), ContainsSubstring(message));
  }
  CHECK(y == Counts(100, -1));

  Call both = HistogramArgs{.x = bytes, .min = bytes, .max = 5};
  CHECK_THROWS_WITH(run(both.set_attribute("min", "0")), ContainsSubstring("give only one"));
  CHECK_THROWS_AS(histogram({.x = reals, .min = 0, .max = 1, .bins = std::int64_t{1} << 50}),
                  Error);
}

}  // namespace
}  // namespace npuref
