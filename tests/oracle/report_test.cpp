#include <string>
#include <vector>

#include <npuref/oracle/check.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/html_report.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"

namespace npuref::test {
namespace {

TEST_CASE("the page shows the verdict, the cause, the worst elements and the map") {
  const Call call = seeded("deep_norm", {DType::f32, {96, 100}});
  const Outputs got = run(call);
  const std::string passed = to_html(check(call, got));
  CHECK_THAT(passed, ContainsSubstring("PASS: deep_norm") && !ContainsSubstring("<svg"));

  for (int column = 96; column < 100; ++column) got["y"].values<float>()[4800 + column] = 0;
  const std::string page = to_html(check(call, got));
  for (const char* part : {"FAIL: deep_norm y", "<strong>tail</strong>", "[48, 99]", ">core 47<",
                           // Row 48 of 96 and columns 96 to 99 of 100, on 800 by 624 at (84, 22).
                           "d=\"M852.0 334.0h32.0v6.5h-32.0z\""}) {
    CHECK_THAT(page, ContainsSubstring(part));
  }
  for (const char* link : {"<script", "src=", "href=", "url("}) {
    CHECK_THAT(page, !ContainsSubstring(link));
  }
}

TEST_CASE("a verdict's text stays text on the page") {
  const std::string text = "<i a=\"b\">&";
  const Mismatch worst{.got_text = text, .expected_text = text};
  const std::string page = to_html(
      {.op = text,
       .passed = false,
       .outputs = {{.name = text, .passed = false, .worst = {worst}, .rules = {{.note = text}}}},
       .unchecked = {text},
       .warnings = {text},
       .diagnosis = {{.output = text, .message = text}}});
  CHECK_THAT(page,
             ContainsSubstring("&#60;i a=&#34;b&#34;&#62;&#38;") && !ContainsSubstring("<i "));
}

TEST_CASE("the page's size is bounded, whatever the tensor's shape") {
  constexpr std::int64_t kElements = 1 << 20;
  const std::int64_t columns = GENERATE_COPY(as<std::int64_t>(), 1, 128, 4096, kElements);
  const Shape shape = {kElements / columns, columns};
  const std::vector<std::int8_t> golden(kElements);
  std::vector<std::int8_t> got(kElements);
  for (std::size_t index = 0; index < got.size(); index += 2) got[index] = 1;
  const std::string page = to_html(compare({got, shape}, {golden, shape}));
  CHECK_THAT(page, ContainsSubstring("class=\"wrong\""));
  CHECK(page.size() < 1'000'000);
}

}  // namespace
}  // namespace npuref::test
