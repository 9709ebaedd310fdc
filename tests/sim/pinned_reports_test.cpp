#include <fstream>

#include <npuref/runtime.hpp>

#include "sim/report_summaries.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace npuref::test {
namespace {

TEST_CASE("reports have the structured fields of release 0.1.0, on 1, 2 and 64 threads") {
  std::vector<std::string> actual;
  with_threads(GENERATE(1, 2, 64), [&] { actual = summarize_pinned_reports(); });
  std::ifstream file(get_test_data_path("sim/pinned_reports.txt"));
  std::size_t line_index = 0;
  for (std::string expected; std::getline(file, expected); ++line_index) {
    CHECK(actual.at(line_index) == expected);
  }
  CHECK(line_index == actual.size());
}

}  // namespace
}  // namespace npuref::test
