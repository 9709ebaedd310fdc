#include <algorithm>
#include <sstream>

#include <nlohmann/json.hpp>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/list.hpp>

#include "cli/cli.hpp"
#include "support/catch.hpp"

namespace npuref {
namespace {

using Words = std::vector<std::string>;

struct Printed {
  int status = 0;
  std::string out;
  std::string err;
};

Printed cases_with(Words words) {
  words.insert(words.begin(), "cases");
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::main(words, out, err);
  return {status, out.str(), err.str()};
}

TEST_CASE("cases prints the list that its options describe", "[cli]") {
  Platform platform = find_platform("950");
  platform.cores = 4;
  std::string expected;
  for (const Case& entry : derive_cases("histogram", {.platform = platform,
                                                      .dtypes = {DType::f16, DType::i8},
                                                      .attributes = {{"bins", std::int64_t{9}}},
                                                      .random_cases = 5,
                                                      .mix = InputMix::l0,
                                                      .seed = 3})) {
    expected += to_json_line(entry) + '\n';
  }
  const Printed printed =
      cases_with({"HistogramV2", "--soc", "950", "--cores", "4", "--dtype", "f16", "--dtype", "i8",
                  "--attr", "bins=9", "--random", "5", "--mix", "L0", "--seed", "3"});
  CHECK(printed.status == 0);
  CHECK(printed.out == expected);
  CHECK(std::ranges::none_of(parse_case_list(printed.out, "out"),
                             [](const Case& entry) { return entry.skip_reason.has_value(); }));
}

TEST_CASE("cases names the keys that a bound leaves out", "[cli]") {
  const Printed printed = cases_with({"matrix_diag", "--max-elements", "1000", "--json"});
  CHECK(printed.status == 0);
  CHECK(nlohmann::json::parse(printed.out).at("cases").at(0).at("op") == "matrix_diag");
  CHECK_THAT(printed.err, ContainsSubstring("keys 100, 101, 104"));
}

TEST_CASE("cases refuses bad options and prints nothing", "[cli]") {
  const auto [words, cause] = GENERATE(table<Words, std::string>({
      {{"histc", "--mix", "l9"}, "l1_l2"},
      {{"histc", "--mix", "l0"}, "add --random"},
      {{"histc", "--hazards", "--random", "3"}, "give one"},
      {{"deep_norm", "--soc", "950"}, "no tiling is specified"},
      {{"deep_norm", "--ub-bytes", "64"}, "larger Unified Buffer"},
  }));
  const Printed printed = cases_with(words);
  CHECK(printed.status == 2);
  CHECK(printed.out.empty());
  CHECK_THAT(printed.err, ContainsSubstring(cause));
}

}  // namespace
}  // namespace npuref
