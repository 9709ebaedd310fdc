#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include <npuref/generate.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/runtime.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

using enum DType;
using Cores = std::vector<std::int64_t>;

constexpr std::int64_t kRows = 96;  // Two for each of 48 cores.
constexpr std::int64_t kColumns = 75;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void fill(Values& values, std::int64_t row, std::int64_t column, std::int64_t count, double value) {
  std::fill_n(values.begin() + row * kColumns + column, count, value);
}

/// A right deep_norm, whose y can be damaged.
struct Norm {
  [[nodiscard]] Verdict verdict(const CheckOptions& options = {}) const {
    return check(call, {{"y", tensor_of(f32, {kRows, kColumns}, y)}}, options);
  }

  Call call = seeded("deep_norm", {f32, {kRows, kColumns}});
  Values y = doubles_of(run(call)["y"]);
};

TEST_CASE_METHOD(Norm, "where the wrong elements lie, and what they hold, names the cause") {
  using enum Cause;
  using Damage = std::function<void(Values&)>;
  const auto [damage, cause, cores, evidence] = GENERATE(table<Damage, Cause, Cores, std::string>({
      {[](Values& v) { fill(v, 95, 72, 3, 0); }, tail, {47}, "12 bytes into a 32-byte block"},
      {[](Values& v) { fill(v, 7, 64, 11, kNan); }, tail, {3}, "last 11 elements"},
      {[](Values& v) { fill(v, 4, 0, 5, 0); }, core_boundary, {2}, "5 elements of a core's share"},
      {[](Values& v) { std::copy_n(&v[9 * kColumns], 8, &v[10 * kColumns]); },
       core_boundary,
       {5},
       "repeating the row before"},
      {[](Values& v) { fill(v, 5, 0, 5, 0); }, core_boundary, {2}, "kernel's own tiling"},
      {[](Values& v) { fill(v, 92, 0, 4 * kColumns, -7); }, unwritten, {46, 47}, "holding -7"},
      {[](Values& v) { fill(v, 8, 74, 1, kNan); }, non_finite, {4}, "in row 8"},
      {[](Values& v) { std::for_each_n(&v[kColumns], kColumns, [](double& x) { x *= 1.25; }); },
       whole_rows,
       {0},
       "1.25 times"},
      {[](Values& v) { fill(v, 8, 30, 1, 99); }, unknown, {4}, "1 wrong element in row 8"},
      {[](Values& v) { fill(v, 8, 74, 1, 99); }, unknown, {4}, "holding 99"},
  }));
  CAPTURE(evidence);
  damage(y);
  const Diagnosis first = verdict().diagnosis.at(0);
  CHECK(to_string(first.cause) == to_string(cause));
  CHECK(first.output == "y");
  CHECK(first.cores == cores);
  CHECK_THAT(first.message, ContainsSubstring(evidence));

  // A golden of the user's own shows the same, but for the cores.
  const Diagnosis plain =
      compare(tensor_of(f32, {kRows, kColumns}, y), run(call)["y"]).diagnosis.at(0);
  CHECK(to_string(plain.cause) == to_string(cause));
  CHECK(plain.cores.empty());
}

TEST_CASE_METHOD(Norm, "a mistake of no known kind is unknown, however small") {
  SECTION("one factor") {
    for (double& value : y) value *= 1.002;
  }
  SECTION("one offset") {
    for (double& value : y) value += 1e-3;
  }
  SECTION("other elements") { std::ranges::reverse(y); }
  const Verdict found = verdict();
  REQUIRE(found.diagnosis.size() == 1);
  CHECK(found.diagnosis[0].cause == Cause::unknown);
}

TEST_CASE_METHOD(Norm, "cores are those of the kernel's own tiling, if it can be walked") {
  Call on_six = call;
  Platform six = call.platform();
  six.cores = 6;
  Tiling tiling = plan(on_six.set_platform(six)).tiling;
  fill(y, 32, 0, 5, 0);
  CHECK(verdict().diagnosis.at(0).cores == Cores{16});
  CHECK(verdict({.tiling = tiling}).diagnosis.at(0).cores == Cores{2});

  tiling = plan(describe("deep_norm", {f32, {3, 9}})).tiling;
  const Verdict fallen_back = verdict({.tiling = tiling});
  CHECK(fallen_back.diagnosis.at(0).cores == Cores{16});
  CHECK_THAT(fallen_back.warnings.at(0), ContainsSubstring("the given tiling is unusable"));
}

TEST_CASE_METHOD(Norm, "only a failure is diagnosed, and only if that is wanted") {
  CHECK(verdict().diagnosis.empty());
  CHECK_THAT(verdict({.rules = {{Rule::bitwise}}}).diagnosis.at(0).message,
             ContainsSubstring("passes the default rule"));
  y[0] = 99;
  CHECK(verdict({.diagnose = false}).diagnosis.empty());
}

TEST_CASE_METHOD(Norm, "the map counts each wrong element in its cell, under the plan's lines") {
  fill(y, 4, 0, 5, 0);
  const ErrorMap map = verdict().output("y").map;
  std::vector<std::int64_t> expected(kRows * kColumns);
  std::fill_n(expected.begin() + 4 * kColumns, 5, 1);
  CHECK(map.wrong == expected);
  const auto of_core = std::ranges::find(map.tiles, 2, &ErrorMap::Tile::core);
  REQUIRE(of_core != map.tiles.end());
  CHECK(of_core->row == 4);
}

TEST_CASE("more wrong rows than are sampled give the same diagnosis on any number of threads") {
  const Call call = seeded("deep_norm", {f32, {9000, 20}});
  const Outputs got = run(call);
  const auto y = got["y"].values<float>();
  for (std::size_t end = 20; end <= y.size(); end += 40) std::fill_n(&y[end - 4], 4, 1e3F);
  Verdict alone;
  Verdict together;
  with_threads(1, [&] { alone = check(call, got); });
  with_threads(4, [&] { together = check(call, got); });
  CHECK(to_json(alone) == to_json(together));
  CHECK(alone.diagnosis.at(0).cause == Cause::tail);
  CHECK_THAT(alone.diagnosis[0].message, ContainsSubstring("about 4500 of 9000 rows"));
  const std::vector<std::int64_t>& cells = alone.output("y").map.wrong;
  CHECK(std::reduce(cells.begin(), cells.end()) == 18000);
}

TEST_CASE("a cast that rounds in one direction is told from one to nearest") {
  using Round = double (*)(double);
  const auto [round, name] = GENERATE(table<Round, std::string>({
      {[](double x) { return std::trunc(x); }, "rounds toward zero"},
      {[](double x) { return std::floor(x); }, "rounds down"},
      {[](double x) { return std::ceil(x); }, "rounds up"},
  }));
  const Call call = seeded("deep_norm", {bf16, {40, kColumns}});
  Values y = layer_norm(scaled_sum(0.3F, input(call, "x"), input(call, "gx")), input(call, "gamma"),
                        input(call, "beta"), 1e-6F)
                 .y;
  for (double& value : y) {
    const double gap = std::ldexp(1, std::ilogb(value) - 7);
    value = round(value / gap) * gap;
  }
  const Diagnosis first = check(call, {{"y", tensor_of(bf16, {40, kColumns}, y)}}).diagnosis.at(0);
  CHECK(first.cause == Cause::rounding_mode);
  CHECK_THAT(first.message, ContainsSubstring(name));
}

TEST_CASE_METHOD(Norm, "an f32 result that came through 16 bits is of low precision") {
  y = doubles_of(tensor_of(GENERATE(f16, bf16), {kRows, kColumns}, y));
  CHECK(verdict().diagnosis.at(0).cause == Cause::low_precision);
  CHECK(compare(tensor_of(f32, {kRows, kColumns}, y), run(call)["y"]).diagnosis.at(0).cause ==
        Cause::low_precision);
}

TEST_CASE("a sum that keeps its old contents was not zeroed") {
  const auto [op, output] = GENERATE(table<std::string, std::string>(
      {{"add_layer_norm_grad", "dgamma"}, {"deep_norm_grad", "dbeta"}, {"histogram", "y"}}));
  const bool ran_twice = GENERATE(false, true);
  CAPTURE(op, ran_twice);
  const Call call = seeded(op, {f32, {kRows, kColumns}});
  const Tensor right = run(call)[output];
  Values sums = doubles_of(right);
  for (double& sum : sums) sum += ran_twice ? sum : 5;
  const Verdict verdict = check(call, {{output, tensor_of(right.dtype(), right.shape(), sums)}});
  CHECK(verdict.diagnosis.at(0).cause == Cause::not_zeroed);
}

TEST_CASE("old contents where the answer is zero were not zeroed") {
  const Call call = seeded("matrix_diag", {f32, {3, 20}});
  Values y = doubles_of(run(call)["y"]);
  std::ranges::replace(y, 0, GENERATE(3.0, kNan));
  CHECK(check(call, {{"y", tensor_of(f32, {3, 20, 20}, y)}}).diagnosis.at(0).cause ==
        Cause::not_zeroed);
}

TEST_CASE("a histogram's other ways to find a bin are told apart") {
  constexpr int kBins = 70;
  static constexpr float kMax = 7;
  using ElementLocation = double (*)(float);  // Negative for an element that is not counted.
  const auto [place, name] = GENERATE(table<ElementLocation, std::string>({
      {[](float x) -> double { return x < kMax ? x * kBins / kMax : -1; }, "equal to max"},
      {[](float x) -> double { return x / kMax * kBins; }, "divides by max - min before"},
      {[](float x) { return double{x} * kBins / kMax; }, "float64"},
      {[](float x) -> double { return std::nearbyint(x * kBins / kMax); }, "nearest bin"},
  }));
  CAPTURE(name);
  // Each edge, and its neighbours in f32, a different number of times.
  std::vector<float> x;
  for (int edge = 1; edge <= kBins; ++edge) {
    const auto at = static_cast<float>(edge / 10.0);
    x.insert(x.end(), edge, at);
    x.insert(x.end(), {std::nextafter(at, 0.0F), at - 0.03F});
  }
  std::vector<std::int32_t> counts(kBins);
  for (const float each : x) {
    if (place(each) >= 0) ++counts[std::min(static_cast<int>(place(each)), kBins - 1)];
  }
  Call call(find_operator(GENERATE("histogram", "histc")));
  call.set_input("x", x).set_attribute("bins", std::int64_t{kBins});
  call.set_attribute("min", 0.0).set_attribute("max", double{kMax});
  const Diagnosis first = check(call, {{"y", counts}}).diagnosis.at(0);
  CHECK(first.cause == Cause::bin_edges);
  CHECK_THAT(first.message, ContainsSubstring(name));
}

TEST_CASE("a reference's warnings reach the verdict") {
  const Distribution flat{.low = 1000, .high = 1000.001};
  const Call call = generate(describe("deep_norm", {f32, {4, 500}}),
                             {.distributions = {{"x", flat}, {"gx", flat}}});
  CHECK_THAT(check(call, run(call)).warnings.at(0), ContainsSubstring("ill-conditioned"));
}

}  // namespace
}  // namespace npuref::test
