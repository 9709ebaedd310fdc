#include "testing/runner/shrink.hpp"

#include <functional>
#include <set>
#include <string>

#include "support/catch.hpp"

namespace npuref::testing {
namespace {

using Predicate = std::function<bool(const Shape&)>;

std::int64_t width(const Shape& shape) { return shape[shape.rank() - 1]; }
std::int64_t rows(const Shape& shape) { return shape.elements() / width(shape); }

Case case_of(const Shape& shape) { return {.op = "deep_norm", .problem = {.shape = shape}}; }

TEST_CASE("a failure shrinks to the smallest shape with its cause") {
  const auto [why, start, fails, expected] = GENERATE(table<std::string, Shape, Predicate, Shape>({
      {"everything fails", {7, 300, 4099}, [](const Shape&) { return true; }, {1}},
      {"a tail after whole blocks",
       {512, 4099},
       [](const Shape& s) { return width(s) > 16 && width(s) % 16 != 0; },
       {17}},
      {"one remainder only", {96, 1037}, [](const Shape& s) { return width(s) % 64 == 13; }, {13}},
      {"whole blocks only", {96, 7168}, [](const Shape& s) { return width(s) % 32 == 0; }, {32}},
      {"a threshold", {100, 30001}, [](const Shape& s) { return width(s) > 15360; }, {15361}},
      {"more rows than cores, over several axes",
       {5, 6, 7, 100},
       [](const Shape& s) { return rows(s) > 48; },
       {49, 1}},
      {"this shape alone", {33, 65}, [](const Shape& s) { return s == Shape{33, 65}; }, {33, 65}},
      {"an empty axis stays", {0, 65}, [](const Shape& s) { return s.rank() == 2; }, {0, 1}},
      {"a scalar", Shape(), [](const Shape&) { return true; }, Shape()},
  }));
  CAPTURE(why);
  std::set<std::string> tried;
  const Case smallest = shrink(case_of(start), 200, [&, &fails = fails](const Case& smaller) {
    REQUIRE(tried.insert(to_string(smaller.problem.shape)).second);
    return Probe{.fails = fails(smaller.problem.shape)};
  });
  CHECK(to_string(smallest.problem.shape) == to_string(expected));
}

TEST_CASE("shrinking stops when its budget is spent") {
  const auto [cost, expected_probes] = GENERATE(table<int, int>({{1, 10}, {4, 3}, {50, 1}}));
  int probes = 0;
  const Case smallest = shrink(case_of({100000, 100000}), 10, [&, cost = cost](const Case&) {
    ++probes;
    return Probe{.cost = cost};
  });
  CHECK(probes == expected_probes);
  CHECK(smallest.problem.shape == Shape{100000, 100000});
}

TEST_CASE("counts that describe the problem shrink, and other attributes stay") {
  Case failing = case_of({4, 5, 6, 7});
  failing.problem.attributes = {{"gamma_rank", std::int64_t{3}}, {"alpha", 7.0}};
  const Case smallest = shrink(failing, 200, [](const Case&) { return Probe{.fails = true}; });
  CHECK(smallest.problem.attributes == Attributes{{"gamma_rank", std::int64_t{1}}, {"alpha", 7.0}});
}

}  // namespace
}  // namespace npuref::testing
