#include <npuref/cases/coverage.hpp>

#include <algorithm>

#include <npuref/cases/derive.hpp>

#include "support/catch.hpp"

namespace npuref {
namespace {

using Keys = std::vector<std::int64_t>;
using Labels = std::vector<std::string>;

Coverage compute_coverage(const std::string& op, const Problem& problem) {
  return coverage(std::vector{Case{.op = op, .problem = problem}}).at(0);
}

TEST_CASE("derived cases miss nothing", "[cases]") {
  for (const OperatorInfo* op : operators()) {
    if (op->planner_only) continue;
    CAPTURE(op->name);
    const Coverage covered = coverage(derive_cases(op->name)).at(0);
    CHECK(covered.missed_keys.empty());
    CAPTURE(covered.missed_boundaries);
    CHECK(covered.missed_boundaries.empty());
    CHECK(covered.reached_boundaries.size() >= 4 * covered.reached_keys.size());
  }
}

TEST_CASE("one case reaches its own key and boundaries", "[cases]") {
  // 49 rows go in twos to 25 cores; 501 floats are the first whole row, and end inside a block.
  const auto [description, shape, gamma_rank] = GENERATE(table<std::string, Shape, std::int64_t>({
      {"a matrix", {49, 501}, 1},
      {"several leading axes", {7, 7, 501}, 1},
      {"several normalised axes", {49, 3, 167}, 2},
  }));
  CAPTURE(description);
  const Coverage covered =
      compute_coverage("DeepNorm", {DType::f32, shape, {{"gamma_rank", gamma_rank}}});
  CHECK(covered.reached_keys == Keys{2});
  CHECK(covered.missed_keys == Keys{0, 1, 4, 5, 6, 12, 13, 14, 16, 17, 18});
  CHECK(covered.reached_boundaries ==
        Labels{"key 2 (whole rows, 4-byte): idle cores",
               "key 2 (whole rows, 4-byte): row length just after short rows",
               "key 2 (whole rows, 4-byte): short last core"});
  CHECK_THAT(to_string(covered), ContainsSubstring("deep_norm on ascend910b: reached 1 of 12"));
  CHECK_THAT(to_string(covered), ContainsSubstring("keys never reached: 0, 1, 4,"));
}

TEST_CASE("an attribute's threshold is a boundary", "[cases]") {
  const auto lies_before_windows = [](const Attributes& attributes) {
    return std::ranges::count(
        compute_coverage("histogram", {DType::f32, {10, 10}, attributes}).reached_boundaries,
        "key 0 (resident, 4-byte): bins just before windowed");
  };
  CHECK(lies_before_windows({{"bins", std::int64_t{16320}}}) == 1);
  CHECK(lies_before_windows({{"bins", std::int64_t{16319}}}) == 0);
  CHECK(lies_before_windows({}) == 0);
}

TEST_CASE("a size that a case leaves out is the one that the operator assumes", "[cases]") {
  CHECK(compute_coverage("dynamic_scatter", {DType::f32, {100, 8}}).reached_keys == Keys{102});
}

TEST_CASE("a sweep over core counts has one entry", "[cases]") {
  const auto make_sweep = [](std::int64_t max_core_count) {
    std::vector<Case> cases;
    for (Platform platform = find_platform("910b"); std::ssize(cases) < max_core_count;) {
      platform.cores = std::ssize(cases) + 1;
      cases.push_back({.op = "deep_norm", .problem = {DType::f32, {49, 501}, {}, platform}});
    }
    return cases;
  };
  CHECK(coverage(make_sweep(4)).size() == 4);
  const std::vector<Coverage> all = coverage(make_sweep(300));
  REQUIRE(all.size() == 1);
  CHECK(all[0].platform_count == 300);
  // 49 rows divide evenly over 7 cores, and leave some of 50 cores idle.
  CHECK(all[0].reached_boundaries ==
        Labels{"key 2 (whole rows, 4-byte): equal shares on all cores",
               "key 2 (whole rows, 4-byte): idle cores",
               "key 2 (whole rows, 4-byte): partial last tile",
               "key 2 (whole rows, 4-byte): row length just after short rows",
               "key 2 (whole rows, 4-byte): short last core"});
  const std::string text = to_string(all[0]);
  CHECK_THAT(text, ContainsSubstring("deep_norm on 300 ascend910b platforms: reached 1 of 12"));
  CHECK(std::ranges::count(text, '\n') == 11);
}

TEST_CASE("skipped, invalid, hazardous and unplanned cases reach nothing", "[cases]") {
  const Problem small{DType::f32, {4, 4}};
  const std::vector<Case> cases = {
      {.op = "histogram", .problem = small, .skip_reason = "disabled"},
      {.op = "softmax", .problem = small},
      {.op = "deep_norm", .problem = {DType::f32, {4, 4}, {}, find_platform("950")}},
      {.op = "histogram", .problem = {DType::f32, {0}}},
      {.op = "histogram", .problem = {DType::bf16, {4}}},
      {.op = "histogram", .problem = {DType::i8, {}, {}, find_platform("950")}},
  };
  const std::vector<Coverage> all = coverage(cases);
  REQUIRE(all.size() == 2);
  CHECK(all[0].reached_keys.empty());
  CHECK(all[0].reached_boundaries.empty());
  CHECK(all[1].platform.name == "ascend950");
  CHECK(all[1].reached_keys == Keys{103});
}

}  // namespace
}  // namespace npuref
