#include <npuref/cases/list.hpp>

#include <cmath>
#include <limits>

#include <npuref/error.hpp>

#include "support/catch.hpp"

namespace npuref {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr const char* kLine = R"({"op":"histc","dtype":"f32","shape":[4],"attrs":{}})";

TEST_CASE("a case survives its line of JSON", "[cases]") {
  const Platform custom{"lab board", SocFamily::ascend950, 3, 65536};
  const Case entry{
      .name = "a \"name\"\n",
      .op = "histogram",
      .problem = {.dtype = DType::i64,
                  .shape = {3, 0},
                  .attributes = {{"min", std::int64_t{-9007199254740993}},
                                 {"max", kInf},
                                 {"alpha", 0.1 + 0.2},
                                 {"whole", 2.0},
                                 {"deterministic", true},
                                 {"out_dtype", std::string("f32")}},
                  .platform = GENERATE_REF(custom, find_platform("910b4")),
                  .input_dtypes = {{"min", DType::bf16}}},
      .inputs = {.seed = std::numeric_limits<std::uint64_t>::max(),
                 .distributions = {{"x", {.low = -0.0, .high = kInf, .specials = {NAN, -kInf}}},
                                   {"max",
                                    {.kind = Distribution::Kind::normal,
                                     .mean = 1.0 / 3,
                                     .deviation = 5e-324,
                                     .outliers = true}}}},
      .adaptations = {"swapped min and max"},
      .skip_reason = "disabled",
      .error = "invalid"};
  const Case read = parse_case(to_json_line(entry));
  CHECK(to_json_line(read) == to_json_line(entry));
  CHECK(to_json_line(entry).find('\n') == std::string::npos);
  CHECK(read.name == entry.name);
  CHECK(read.problem.shape == entry.problem.shape);
  CHECK(read.problem.attributes == entry.problem.attributes);
  CHECK(read.problem.platform == entry.problem.platform);
  CHECK(read.problem.input_dtypes == entry.problem.input_dtypes);
  CHECK(read.inputs.seed == entry.inputs.seed);
  const Distribution& x = read.inputs.distributions.at("x");
  CHECK(std::signbit(x.low));
  CHECK(x.high == kInf);
  CHECK(std::isnan(x.specials.at(0)));
  CHECK(x.specials.at(1) == -kInf);
  const Distribution& max = read.inputs.distributions.at("max");
  CHECK(max.kind == Distribution::Kind::normal);
  CHECK(max.mean == 1.0 / 3);
  CHECK(max.deviation == 5e-324);
  CHECK(max.outliers);
  CHECK(read.adaptations == entry.adaptations);
  CHECK(read.skip_reason == entry.skip_reason);
  CHECK(read.error == entry.error);
}

TEST_CASE("JSON Lines take comments, blank lines and any line end", "[cases]") {
  const std::string end = GENERATE("\n", "\r\n", "\r");
  const std::string typed = R"( {"shape": "2x3", "dtype": "float16", "op": "histc", "seed": 5.0} )";
  const auto cases = parse_case_list("\xEF\xBB\xBF# mine" + end + typed + end + end + kLine, "list",
                                     {.seed = 100});
  REQUIRE(cases.size() == 2);
  CHECK(to_json_line(cases[0]) ==
        R"({"op":"histc","dtype":"f16","shape":[2,3],"attrs":{},"name":"histc.0","seed":5})");
  CHECK(cases[1].inputs.seed == 101);
  CHECK(parse_case_list(end + "# nothing" + end, "list").empty());
}

TEST_CASE("a malformed or invalid line is named, with its cause", "[cases]") {
  const auto with = [](const std::string& more) {
    return R"({"op":"histc","dtype":"f32","shape":[4],)" + more + "}";
  };
  const auto [line, cause] = GENERATE_REF(table<std::string, std::string>({
      {R"({"op":"histc","dtype":"f32")", "not valid JSON"},
      {R"({"op":"histc","dtype":"f32"})", "shape: it is missing"},
      {R"({"op":"histc","dtype":"f33","shape":[4]})", "dtype: 'f33' is not a dtype"},
      {R"({"op":"histc","dtype":"f32","shape":[4.5]})", "shape: it is 4.5"},
      {R"({"op":"histc","dtype":"f32","shape":[18446744073709551615]})", "64-bit whole number"},
      {"[1]", "in braces"},
      {with(R"("atrs":{})"), "'atrs' is not a known key"},
      {with(R"("dtype":"f16")"), "\"dtype\" is given twice"},
      {with(R"("seed":-1)"), "seed: it is -1"},
      {with(R"("soc":"910z")"), "not a known SoC"},
      {with(R"("values":{"x":{"uniform":[1]}})"), "values: x: uniform: it is [1]"},
      {with(R"("attrs":)" + std::string(5000, '[')), "brackets are open"},
      {with(R"("name":")" + std::string(limits::kListEntryBytes, 'n') + '"'), "at most 65536"},
      {R"({"op":"deep_nrom","dtype":"f32","shape":[4]})", "'deep_nrom' is not an operator"},
      {R"({"op":"deep_norm","dtype":"f32","shape":[2,4],"attrs":{"epsilom":1}})", "'epsilom'"},
      {R"({"op":"deep_norm","dtype":"i32","shape":[4]})", "i32"},
      {with(R"("attrs":{"bins":0})"), "bins is 0"},
      {with(R"("values":{"z":{}})"), "no input named 'z'"},
      {with(R"("values":{"x":{},"self":{}})"), "self and x are the same"},
      {R"({"op":"dynamic_scatter","dtype":"f32","shape":[4,2],)"
       R"("attrs":{"reduce":"max","reduce_type":"sum"}})",
       "reduce and reduce_type are the same"},
      {R"({"op":"histc","dtype":"i8","shape":[4],"values":{"x":{"specials":["nan"]}}})", "NaN"},
      {with("\"name\":\"\xD3\xC3\xC0\xFD\""), "not UTF-8"},
  }));
  CHECK_THROWS_WITH(parse_case_list(kLine + ("\n\n" + line), "mine.jsonl"),
                    ContainsSubstring("mine.jsonl: line 3: ") && ContainsSubstring(cause));
}

TEST_CASE("-0 keeps its sign", "[cases]") {
  const Case entry = parse_case(R"({"op":"deep_norm","dtype":"f32","shape":[2,4],)"
                                R"("attrs":{"alpha":-0},"values":{"x":{"specials":[-0,0,-0.0]}}})");
  const std::vector<double>& specials = entry.inputs.distributions.at("x").specials;
  CHECK(std::signbit(specials.at(0)));
  CHECK_FALSE(std::signbit(specials.at(1)));
  CHECK(std::signbit(specials.at(2)));
  CHECK(std::signbit(describe(entry.op, entry.problem).real(0)));
}

TEST_CASE("what is not a list is rejected", "[cases]") {
  CHECK_THROWS_WITH(parse_case_list(std::string("\xFF\xFE{\0", 4), "list"),
                    ContainsSubstring("UTF-8"));
  CHECK_THROWS_WITH(parse_case_list("a,b\n1,2\n", "list"), ContainsSubstring("input_shapes"));
  CHECK_THROWS_WITH(read_case_list("no/such.csv"), ContainsSubstring("no/such.csv"));
  CHECK_THROWS_WITH(read_case_list("."), ContainsSubstring("'.'"));
}

}  // namespace
}  // namespace npuref
