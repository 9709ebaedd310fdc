#include <npuref/cases/derive.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/error.hpp>
#include <npuref/run.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"
#include "support/tiling_keys.hpp"

namespace npuref {
namespace {

using Keys = std::set<std::int64_t>;

Plan make_plan(const Case& entry) { return plan(describe(entry)); }

Keys collect_keys(const std::vector<Case>& cases) {
  Keys keys;
  for (const Case& entry : cases) keys.insert(make_plan(entry).tiling.tiling_key);
  return keys;
}

Keys collect_row_lengths(const std::vector<Case>& cases) {
  Keys lengths;
  for (const Case& entry : cases) lengths.insert(entry.problem.shape.extents().back());
  return lengths;
}

std::vector<std::string> format_lines(const std::vector<Case>& cases) {
  std::vector<std::string> lines;
  std::ranges::transform(cases, std::back_inserter(lines), to_json_line);
  return lines;
}

TEST_CASE("derived cases reach every key of each operator and SoC", "[cases]") {
  const auto [op, soc, keys] = GENERATE(from_range(test::tiling_keys()));
  CAPTURE(op, soc);
  const std::vector<Case> cases = derive_cases(op, {.platform = find_platform(soc)});
  CHECK(collect_keys(cases) == keys);
  CHECK(cases.size() < 900);
  CHECK(std::ranges::none_of(cases, [](const Case& each) { return !!make_plan(each).hazard; }));
  std::set<std::string> names;
  for (const Case& entry : cases) names.insert(entry.name);
  CHECK(names.size() == cases.size());
}

TEST_CASE("both sides of each threshold and block are derived", "[cases]") {
  const auto [dtype, expected] = GENERATE(table<DType, Keys>({
      {DType::f32, {1, 7, 8, 9, 500, 501, 4096, 4097, 8192, 8193}},
      {DType::f16, {1, 15, 16, 17, 500, 501, 4096, 4097, 15360, 15361}},
  }));
  const Keys lengths = collect_row_lengths(derive_cases("deep_norm", {.dtypes = {dtype}}));
  CAPTURE(lengths);
  CHECK(std::ranges::includes(lengths, expected));
}

TEST_CASE("a key is reached at the smallest size that reaches it", "[cases]") {
  // 64 cores of 1024 threads take 65536 rows; a row of over 128 or 256 bytes changes the key again.
  const auto [key, shape] = GENERATE(table<std::int64_t, Shape>({
      {100, {32769, 2}},
      {101, {1986, 33}},
      {102, {1, 2}},
      {103, {1, 1}},
      {104, {1009, 65}},
  }));
  const std::vector<Case> cases = derive_cases("matrix_diag", {.dtypes = {DType::f32}});
  const auto first = std::ranges::find(
      cases, key, [](const Case& entry) { return make_plan(entry).tiling.tiling_key; });
  REQUIRE(first != cases.end());
  CHECK(to_string(first->problem.shape) == to_string(shape));
}

TEST_CASE("cores are left idle and short, and last tiles full and partial", "[cases]") {
  std::set<std::string> seen;
  for (const Case& entry : derive_cases("add_layer_norm_grad", {.dtypes = {DType::f16}})) {
    const std::int64_t rows = entry.problem.shape[0];
    const std::int64_t rows_per_core = (rows + 47) / 48;
    const std::int64_t tile = make_plan(entry).cuts.front().size;
    if ((rows + rows_per_core - 1) / rows_per_core < 48) seen.insert("idle");
    if (rows % rows_per_core != 0) seen.insert("short");
    if (rows % 48 == 0) seen.insert("even");
    if (tile > 1 && rows_per_core > tile)
      seen.insert(rows_per_core % tile == 0 ? "full" : "partial");
  }
  CHECK(seen == std::set<std::string>{"even", "full", "idle", "partial", "short"});
}

TEST_CASE("small derived cases run, and some hold NaN and infinities", "[cases]") {
  for (const OperatorInfo* op : operators()) {
    if (op->planner_only) continue;
    CAPTURE(op->name);
    std::set<std::string> specials;
    for (const Case& entry : derive_cases(op->name, {.max_elements = 2000, .random_cases = 20})) {
      CAPTURE(to_json_line(entry));
      const Call call = generate(describe(entry), entry.inputs);
      CHECK(std::max(call.input(0).elements(), run(call)[0].elements()) <= 2000);
      if (call.input(0).dtype() != DType::f32) continue;
      for (const float value : call.input(0).values<float>()) {
        if (!std::isfinite(value))
          specials.insert(std::isnan(value) ? "nan" : std::to_string(value));
      }
    }
    CHECK(specials == std::set<std::string>{"-inf", "inf", "nan"});
  }
}

TEST_CASE("the cases of release 0.1.0 keep their names, problems and seeds", "[cases]") {
  // FNV-1a of the lines that the release prints for `cases OP --random 40`, and the count of the
  // lines before the random ones.
  const auto [op, count, expected_hash] = GENERATE(table<std::string, std::size_t, std::uint64_t>({
      {"deep_norm", 120, 0x36E5E40185C7E081},
      {"deep_norm_grad", 52, 0x92F889ACF5E0509F},
      {"add_layer_norm", 54, 0x76E3F60F80AC41F1},
      {"add_layer_norm_grad", 223, 0x81E1E1942E116930},
      {"histogram", 152, 0x25B9056BDF361340},
      {"histc", 164, 0x7F73F1554D49E440},
      {"dynamic_scatter", 37, 0xDC37F81875606EDE},
      {"dynamic_scatter_grad", 29, 0x37DDD88BC29A11EA},
      {"matrix_diag", 230, 0x41A6DCDFB90EC098},
  }));
  CAPTURE(op);
  std::vector<Case> cases = derive_cases(op, {.random_cases = 40});
  cases.erase(cases.begin() + static_cast<std::ptrdiff_t>(count), cases.end() - 40);
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const std::string& line : format_lines(cases)) {
    for (const unsigned char byte : line) hash = (hash ^ byte) * 0x100000001B3;
  }
  CHECK(hash == expected_hash);
}

TEST_CASE("derived cases keep their inputs through JSON Lines", "[cases]") {
  for (const Operator* op : operators()) {
    if (op->planner_only) continue;
    for (const Case& entry : derive_cases(*op, {.max_elements = 500})) {
      CAPTURE(to_json_line(entry));
      const Case parsed = parse_case(to_json_line(entry));
      const Call original = generate(describe(entry), entry.inputs);
      const Call reread = generate(describe(parsed), parsed.inputs);
      bool are_equal = test::same_bits(run(original), run(reread));
      for (std::size_t index = 0; index < op->inputs.size(); ++index) {
        are_equal &= test::same_bits(original.input(index), reread.input(index));
      }
      CHECK(are_equal);
    }
  }
}

TEST_CASE("derived data reaches the vendor kernels' data hazards", "[cases]") {
  using Messages = std::vector<std::string>;
  const auto [op, soc, expected] = GENERATE(table<std::string, std::string, Messages>({
      {"histogram",
       "910b",
       {"divides 0 by 0", "f32 arithmetic overflows", "past the last bin", "range wraps in int32",
        "range wraps in int64", "number of bins wraps in int64"}},
      {"histogram", "950", {"counts in f32"}},
      {"histc", "910b", {"within 1e-6"}},
      {"dynamic_scatter",
       "910b",
       {"index buffer", "row buffer", "below -3.4e38", "past its grid", "every point is dropped",
        "loses the first voxel", "no empty tensor"}},
      {"dynamic_scatter_grad", "910b", {"index buffer"}},
  }));
  std::string warnings;
  for (const Case& entry : derive_cases(op, {.platform = find_platform(soc)})) {
    if (!entry.name.contains("vendor_hazard")) continue;
    const Call call = generate(describe(entry), entry.inputs);
    Outputs outputs(call.op());
    for (const sim::Finding& finding : simulate(call, outputs).findings)
      warnings += finding.message + '\n';
  }
  for (const std::string& message : expected) CHECK_THAT(warnings, ContainsSubstring(message));
}

TEST_CASE("held attributes and dtypes never leave an invalid case", "[cases]") {
  const AttributeValue zero = std::int64_t{0};
  const auto [op, held] = GENERATE_COPY(table<std::string, Attributes>({
      {"histc", {{"min", zero}, {"max", zero}}},
      {"histogram", {{"min", std::int64_t{10}}, {"max", std::int64_t{20}}}},
      {"dynamic_scatter", {{"out_of_grid", std::string("error")}, {"voxels", std::int64_t{70}}}},
      {"dynamic_scatter_grad", {{"voxels", std::int64_t{1}}}},
      {"deep_norm", {{"alpha", 0.0}, {"gamma_rank", std::int64_t{2}}}},
      {"deep_norm_grad", {{"alpha", 1000.0}}},
      {"add_layer_norm", {{"bias_shape", std::string("x1")}}},
  }));
  CAPTURE(op);
  const auto cases =
      derive_cases(op, {.dtypes = {DType::f32}, .attributes = held, .max_elements = 2000});
  CHECK(test_cases(cases, {.coverage = false}).passed == std::ssize(cases));
  for (const Case& entry : cases) {
    CHECK(entry.problem.input_dtypes.empty());
    for (const auto& [name, value] : held) CHECK(entry.problem.attributes.at(name) == value);
  }
}

TEST_CASE("held attributes stay as they are given", "[cases]") {
  const auto cases = derive_cases("histogram", {.attributes = {{"bins", std::string("7")}}});
  CHECK(std::ranges::all_of(cases, [](const Case& entry) {
    return entry.problem.attributes.at("bins") == AttributeValue(std::int64_t{7});
  }));
  CHECK(collect_keys(derive_cases(
            "deep_norm", {.dtypes = {DType::f32},
                          .attributes = {{"gamma_rank", std::int64_t{2}}}})) == Keys{2, 6, 14, 18});
}

TEST_CASE("random cases follow the standard and their seed", "[cases]") {
  DeriveOptions options{.dtypes = {DType::f16}, .max_elements = 4096, .random_cases = 200};
  const std::vector<Case> all = derive_cases("deep_norm", options);
  CHECK(format_lines(all) == format_lines(derive_cases("deep_norm", options)));
  const std::vector<Case> random_cases(all.end() - 200, all.end());
  std::set<std::size_t> ranks;
  int normal = 0;
  for (const Case& entry : random_cases) {
    ranks.insert(entry.problem.shape.rank());
    normal += entry.inputs.distributions.at("gx").kind == Distribution::Kind::normal ? 1 : 0;
    CHECK(std::ranges::all_of(entry.problem.shape.extents(), [](std::uint64_t extent) {
      return std::has_single_bit(extent) || std::has_single_bit(extent + 1);
    }));
  }
  CHECK(ranks == std::set<std::size_t>{2, 3, 4, 5, 6, 7, 8});
  CHECK(normal == 100);
  options.seed = 1000;
  CHECK(to_json_line(derive_cases("deep_norm", options).back()) != to_json_line(all.back()));
}

TEST_CASE("hazards are found at their first shape", "[cases]") {
  const std::vector<Case> hazards = derive_hazards("matrix_diag", {.dtypes = {DType::f32}});
  CHECK(std::ranges::all_of(hazards, [](const Case& each) { return !!make_plan(each).hazard; }));
  // Four tiles, each rounded up to a block, pass the Unified Buffer here.
  CHECK(std::ranges::any_of(
      hazards, [](const Case& entry) { return entry.problem.shape == Shape{332956, 2}; }));
  CHECK(std::ranges::any_of(derive_hazards("histogram"),
                            [](const Case& entry) { return entry.problem.shape == Shape{0}; }));
}

TEST_CASE("options that leave no case are rejected", "[cases]") {
  CHECK_THROWS_AS(derive_cases("matrix_diag", {.platform = find_platform("910b")}), NoPlanError);
  CHECK_THROWS_WITH(derive_cases("deep_norm", {.dtypes = {DType::i8}}), ContainsSubstring("i8"));
  CHECK_THROWS_WITH(derive_cases("deep_norm_block"), ContainsSubstring("use plan"));
  CHECK_THROWS_WITH(derive_cases("histc", {.max_elements = 0}), ContainsSubstring("1 or more"));
  CHECK_THROWS_WITH(derive_cases("histc", {.random_cases = -1}), ContainsSubstring("ask for 0"));
  CHECK_THROWS_WITH(derive_cases("histc", {.attributes = {{"bims", true}}}),
                    ContainsSubstring("bims"));
}

}  // namespace
}  // namespace npuref
