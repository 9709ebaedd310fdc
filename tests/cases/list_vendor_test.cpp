#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include <fmt/format.h>

#include <npuref/cases/list.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kHeader =
    "testcase_name,op_name,input_shapes,input_dtypes,attributes,input_data_ranges,soc_series,"
    "is_enabled\n";

Case parse_ttk_row(const std::string& row) { return parse_case_list(kHeader + row, "list").at(0); }

std::string format_atk_input(const char* name, const char* dtype, const std::string& shape,
                             const char* range) {
  return fmt::format(R"({{"name":"{}","type":"{}","dtype":"{}","shape":{},"range_values":{}}})",
                     name, shape == "null" ? "attr" : "tensor", dtype, shape, range);
}

Case parse_atk_entry(const char* op, const Words& inputs, std::uint64_t seed = 0) {
  std::string joined;
  for (const std::string& input : inputs) joined += (joined.empty() ? "" : ",\n") + input;
  const std::string text =
      fmt::format(R"([{{"id":7,"aclnn_name":"{}","inputs":[{}]}}])", op, joined);
  return parse_case_list(text, "list", {.seed = seed}).at(0);
}

TEST_CASE("a TTK row gives its problem, dtypes and ranges", "[cases]") {
  const Case entry = parse_ttk_row(
      R"x(mixed,add_layer_norm,"((6,2,5),(6,2,5),(2,5),(2,5),None)","('float16','float32','float32','float32',None)","{'epsilon': 1e-3,}","((-1,1,float('inf')),(None,9))","('Ascend950',)",True)x");
  CHECK(to_json_line(entry) ==
        R"({"op":"add_layer_norm","dtype":"f16","shape":[6,2,5],)"
        R"("attrs":{"epsilon":0.001,"gamma_rank":2},"name":"mixed","seed":0,"soc":"ascend950",)"
        R"("input_dtypes":{"beta":"f32","gamma":"f32","x2":"f32"},)"
        R"("values":{"beta":{"uniform":[-2.0,2.0],"specials":[-2.0,2.0]},)"
        R"("gamma":{"uniform":[-2.0,2.0],"specials":[-2.0,2.0]},)"
        R"("x1":{"uniform":[-1.0,1.0],"specials":["inf",-1.0,1.0]},)"
        R"("x2":{"uniform":[-2.0,9.0],"specials":[-2.0,9.0]}}})");
}

TEST_CASE("a table reads the same however it was saved", "[cases]") {
  const auto [why, text] = GENERATE(table<std::string, std::string>({
      {"clean", "op_name,input_shapes,input_dtypes\nhistc,\"[[3,4]]\",['int16']\n"},
      {"a mark and CRLF",
       "\xEF\xBB\xBFop_name,input_shapes,input_dtypes\r\nhistc,\"[[3,4]]\",int16"},
      {"semicolons", "op_name;input_shapes;input_dtypes\nhistc;[[3,4]];['int16']\n"},
      {"tabs", "input_dtypes\tremark\top_name\tinput_shapes\nint16\t\thistc\t[[3,4]]\n"},
      {"a title and empty rows",
       "My cases,,\n\nOp Name,Input Shapes,INPUT_DTYPES,,\n,,,,\nhistc,\"[[3,4]]\",int16,,\n,,\n"},
      {"a flat shape", "op_name,input_shapes,input_dtypes\nhistc,\"(3,4)\",(int16)\n"},
      {"a shape without brackets", "op_name;input_shapes;input_dtypes\nhistc;3,4;int16,\n"},
      {"TTK's short dtype", "op_name,input_shapes,input_dtypes\nhistc,3x4,s16\n"},
      {"a shape as text", "op_name,input_shapes,input_dtypes\nhistc,3x4,int16\n"},
      {"a repeated header",
       "op_name,input_shapes,input_dtypes\nhistc,3x4,int16\nop_name,input_shapes,input_dtypes\n"},
      {"blanks", "op_name, input_shapes, input_dtypes\n histc , \"( (3, 4, ), )\" , int16 \n"},
      {"a cell of two lines",
       "remark,op_name,input_shapes,input_dtypes,is_enabled\n\"a\n\"\"b\"\"\",histc,\"[[3,\n4]]\","
       "int16,TRUE\n"},
  }));
  CAPTURE(why);
  const std::vector<Case> cases = parse_case_list(text, "list");
  REQUIRE(cases.size() == 1);
  CHECK(to_json_line(cases[0]) ==
        R"({"op":"histc","dtype":"i16","shape":[3,4],"attrs":{},"name":"histc.0","seed":0,)"
        R"("values":{"x":{"uniform":[-2.0,2.0],"specials":[-2.0,2.0]}}})");
}

TEST_CASE("a table that cannot be split into rows or columns is rejected", "[cases]") {
  const std::string header = kHeader;
  const auto [text, cause] = GENERATE_REF(table<std::string, std::string>({
      {header + R"(a,histc,"[[3,4]],int8)", "line 2: a double quote is never closed"},
      {header + R"(a,histc,"[[3]]"x,int8)", "line 2: cell 3 has a stray double quote"},
      {header + "\xD3\xC3\xC0\xFD,histc,[[3]],int8", "line 2: the encoding is not UTF-8"},
      {header + "\xD3\xC3\xC0\xFD,histc,[[3]],int8", "GBK"},
      {"input_data_range," + header, "'input_data_range' is not known"},
      {"Is Enabeld,op_name,input_shapes,input_dtypes", "'Is Enabeld' is not known"},
      {"op_name,input_shapes,input_dtype", "if you mean input_dtypes"},
  }));
  CHECK_THROWS_WITH(parse_case_list(text, "t.csv"), ContainsSubstring(cause));
}

TEST_CASE("an invalid row is an error of its own case, and hides no other", "[cases]") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>({
      {"a,histc,[[3,4]],int8", "input_shapes: expected ',' or ']' at its end"},
      {"a,histc,[[3]],int8,,,,,more", "the row has 9 cells"},
      {"a,,[[3]],int8", "op_name is empty"},
      {"histc,[[3]],int8", "'[[3]]' is not an operator's name"},
      {"a,deep_nrom,[[3]],int8", "if you mean deep_norm"},
      {"a,HistogamV2,[[3]],int8", "if you mean histogram"},
      {"a,histc,,int8", "input_shapes: it is missing"},
      {"a,histc,[[3]]", "input_dtypes: operand 1: it is missing"},
      {"a,histc,[[3]],int8,{\xE2\x80\x98x\xE2\x80\x99: 3}", "straight quotes"},
      {"a,histc,[[3]],int8,,[['low']]", "input_data_ranges: operand 1: it is \"low\""},
      {"a,histc,[[3]],int8,,,,maybe", "true or false"},
      {"a,histc," + std::string(5000, '('), "brackets are open"},
      {"a,histc,[[-1]],int8", "negative extent"},
      {"a,histc,[[3]],complex128", "not a dtype"},
      {"a,histc,[[[3]]],int8", "list of tensors"},
      {"a,histc,[[3]],int8,{'bims': 3}", "bims"},
      {"a,histc,[[3]],int8,{'bins': [3]}", "bins"},
      {"a,deep_norm,\"[[2,3],[2,3],[4],[4]]\",float32", "has shape [4]"},
  }));
  const auto cases = parse_case_list(
      kHeader + ("\"two\nlines\",histc,[[3]],int8\n" + row + "\nb,histc,[[3]],int8"), "t.csv");
  REQUIRE(cases.size() == 3);
  CHECK_THAT(cases[1].error.value_or(""),
             ContainsSubstring("line 4: ") && ContainsSubstring(cause));
  CHECK_FALSE(cases[1].skip_reason);
  CHECK_FALSE((cases[0].error || cases[2].error || cases[2].skip_reason));
  CHECK(cases[2].inputs.seed == 2);
}

TEST_CASE("only disabled rows and other operators' are skipped, whatever their cells", "[cases]") {
  const auto [row, reason] = GENERATE(table<std::string, std::string>({
      {"a,histc,[[,int8,,,,False", "disables"},
      {"a,concat_d,[[[3]]],int4,{'axes': [0]}", "'concat_d' is not an operator"},
      {"a,matrix_diag_d,[[3]],float32", "not an operator"},
      {"a,histogram_v3,[[3]],float32", "not an operator"},
  }));
  const Case entry = parse_ttk_row(row);
  CHECK_THAT(entry.skip_reason.value_or(""), ContainsSubstring(reason));
  CHECK_FALSE(entry.error);
}

TEST_CASE("a TTK range is in the data with both of its ends", "[cases]") {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const auto [dtype, range, min, max] =
      GENERATE_COPY(table<std::string, std::string, double, double>({
          {"float32", "((0,5),)", 0, 5},
          {"float32", "-1,1", -1, 1},
          {"float32", "(None,9)", -2, 9},
          {"float32", "(5,0)", 0, 5},
          {"float32", "((1,),)", 1, 1},
          {"float32", "7", 7, 7},
          {"float32", "", -2, 2},
          {"float16", "((-1e9,1e9),)", -65504, 65504},
          {"float16", "((-inf,inf),)", -kInf, kInf},
          {"float32", "(-float('inf'),np.inf)", -kInf, kInf},
          {"int32", "((-999999.5,999999.5),)", -999999, 999999},
          {"int16", "((-inf,inf),)", -32768, 32767},
      }));
  CAPTURE(dtype, range);
  const Case entry = parse_ttk_row(fmt::format("a,matrix_diag,1000,{},,\"{}\"", dtype, range));
  REQUIRE_FALSE(entry.error);
  const Call call = generate(describe(entry.op, entry.problem), entry.inputs);
  const auto [actual_min, actual_max] = std::ranges::minmax(test::doubles_of(call.input("x")));
  CHECK(actual_min == min);
  CHECK(actual_max == max);
}

TEST_CASE("a double quote in an unquoted cell is text", "[cases]") {
  const Case entry = parse_ttk_row(R"(5" rows,histc,[[3]],["int8"],{"bins": 4})");
  CHECK(entry.name == "5\" rows");
  CHECK(entry.problem.attributes == Attributes{{"bins", std::int64_t{4}}});
}

TEST_CASE("a column with a value is read or named", "[cases]") {
  const auto [column, cell, adaptations] = GENERATE(table<std::string, std::string, Words>({
      {"remark", "text", {}},
      {"owner", "", {}},
      {"owner", "Li", {"ignored the columns owner"}},
      {"absolute_precision", "1e-3", {"ignored the columns absolute_precision"}},
      {"manual_input_binaries", "()", {}},
      {"manual_input_binaries", "['x.bin']", {"ignored the columns manual_input_binaries"}},
      {"input_formats", "['ND','ND']", {"ignored the surplus items of input_formats"}},
      {"output_shapes", "[[4]]", {}},
      {"output_shapes",
       "[[5]]",
       {"ignored the listed dtype or shape of y, which is not the operator's"}},
      {"soc_series", "Kirin", {"took ascend910b, since npuref knows no SoC that Kirin allows"}},
  }));
  const Case entry = parse_case_list("op_name;input_shapes;input_dtypes;attributes1;" + column +
                                         "\nhistc;[[3]];int8;{'bins': 4};" + cell,
                                     "list")
                         .at(0);
  CHECK(entry.problem.attributes == Attributes{{"bins", std::int64_t{4}}});
  CHECK(entry.adaptations == adaptations);
}

TEST_CASE("soc_series chooses the platform", "[cases]") {
  const auto get_soc_name = [](const std::string& series) {
    const Case entry = parse_ttk_row("a,histc,[[3]],int8,,,\"" + series + '"');
    return entry.problem.platform.value_or(Platform{"default"}).name;
  };
  CHECK(get_soc_name("('Ascend950', 'Ascend910B')") == "default");
  CHECK(get_soc_name("('Kirin', 'Ascend310P')") == "ascend310p");
  CHECK(get_soc_name("('-Ascend910B', '-Ascend310P')") == "ascend950");
}

TEST_CASE("bounds and ranges are clamped to their dtype, and put in order", "[cases]") {
  const Case entry =
      parse_ttk_row(R"x(a,histogram_v2,"[[9],[1],[1]]",uint8,,"((-5,99),(700,700),(2.5,2.5))")x");
  CHECK(entry.problem.attributes ==
        Attributes{{"min", std::int64_t{2}}, {"max", std::int64_t{255}}});
  CHECK(entry.inputs.distributions.at("x").low == 0);
  CHECK(entry.adaptations == Words{"clamped the range of x to u8", "clamped min to u8",
                                   "dropped the fraction of max", "swapped min and max"});
}

TEST_CASE("the ranges of index tensors are ignored", "[cases]") {
  const Case entry = parse_ttk_row(
      R"(a,dynamic_scatter_grad,"[[4,8],[4],[9],[9,1]]","['float32','int32','int32','uint8']",{'reduce_type': 'sum'})");
  CHECK(entry.problem.shape == Shape{9, 8});
  CHECK(entry.problem.attributes ==
        Attributes{{"reduce", std::string("sum")}, {"voxels", std::int64_t{4}}});
  CHECK(entry.inputs.distributions.size() == 1);
  CHECK(entry.adaptations.size() == 3);
}

TEST_CASE("ATK inputs are matched by name, widened, or ignored", "[cases]") {
  const auto parse_with_statistics = [](const std::string& shape) {
    return parse_atk_entry(
        "aclnnDeepNormGrad",
        {format_atk_input("gradOut", "bf16", "[3,8]", "2"),
         format_atk_input("gx", "bf16", "[3,8]", "0"),
         format_atk_input("x", "bf16", "[3,8]", "[1,4]"),
         format_atk_input("beta", "bf16", "[8]", "0"),
         format_atk_input("gamma", "bf16", "[8]", R"(["nan"])"),
         format_atk_input("mean", "bf16", shape, "0"), format_atk_input("rstd", "fp32", shape, "1"),
         format_atk_input("alpha", "double", "null", R"("5e-1")")});
  };
  const Case entry = parse_with_statistics("[3,1]");
  CHECK(entry.name == "aclnnDeepNormGrad.7");
  CHECK(entry.adaptations ==
        Words{"took gradOut as dy", "ignored surplus input beta", "widened mean to f32"});
  CHECK(entry.problem.attributes == Attributes{{"alpha", 0.5}});
  CHECK(entry.problem.input_dtypes.empty());
  CHECK(entry.inputs.distributions.at("x").high == 4);
  CHECK(std::isnan(entry.inputs.distributions.at("gamma").low));
  const Case without_statistics = parse_with_statistics("[0,0]");
  CHECK(without_statistics.problem.shape == Shape{3, 8});
  CHECK(without_statistics.adaptations.back() == "gave rstd, which is empty, a value for each row");
  CHECK_THAT(parse_with_statistics("[2,1]").error.value_or(""), ContainsSubstring("[2, 1]"));
}

TEST_CASE("a ranged attribute is drawn from the seed", "[cases]") {
  const Words inputs = {format_atk_input("self", "fp32", "[5]", "[0,1]"),
                        format_atk_input("bins", "int", "null", "[3,6]")};
  std::set<std::int64_t> drawn;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    drawn.insert(
        std::get<std::int64_t>(parse_atk_entry("Histc", inputs, seed).problem.attributes["bins"]));
  }
  CHECK(drawn == std::set<std::int64_t>{3, 4, 5, 6});
  CHECK(to_json_line(parse_atk_entry("Histc", inputs, 9)) ==
        to_json_line(parse_atk_entry("Histc", inputs, 9)));
  CHECK(parse_atk_entry("Histc", inputs).adaptations == Words{"drew bins from its range"});
}

TEST_CASE("ATK ranges may be booleans, \"default\", \"null\" or a normal distribution", "[cases]") {
  const auto parse_ranges = [](const char* tensor_range, const char* flag_range,
                               std::uint64_t seed = 0) {
    return parse_atk_entry("AddLayerNorm",
                           {format_atk_input("x1", "fp32", "[2,4]", tensor_range),
                            format_atk_input("x2", "fp32", "[2,4]", "[0,1]"),
                            format_atk_input("gamma", "fp32", "[4]", "true"),
                            format_atk_input("beta", "fp32", "[4]", "[true,false]"),
                            format_atk_input("bias", "fp32", "[4]", tensor_range),
                            format_atk_input("additional_output", "attr_bool", "null", flag_range)},
                           seed);
  };
  const Case defaults = parse_ranges(R"("default")", R"(["default"])");
  REQUIRE_FALSE(defaults.error);
  CHECK_FALSE(defaults.inputs.distributions.contains("x1"));
  CHECK_FALSE(defaults.problem.attributes.contains("additional_output"));
  CHECK(defaults.inputs.distributions.at("gamma").low == 1);
  CHECK(defaults.inputs.distributions.at("beta").low == 0);
  CHECK(defaults.inputs.distributions.at("beta").high == 1);

  const Case nulls = parse_ranges(R"(["null"])", R"("null")");
  CHECK(nulls.adaptations == Words{R"(took the range "null" of x1 as the default)",
                                   R"(took the range "null" of bias as absent)"});
  CHECK_FALSE(describe(nulls.op, nulls.problem).input("bias").present());

  const Distribution normal =
      parse_ranges(R"({"name":"nd","mean":[10,20],"std":3})", "true").inputs.distributions.at("x1");
  CHECK(normal.kind == Distribution::Kind::normal);
  CHECK((normal.mean >= 10 && normal.mean <= 20));
  CHECK(normal.deviation == 3);

  std::set<AttributeValue> flags;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    flags.insert(
        parse_ranges("0", "[true,false]", seed).problem.attributes.at("additional_output"));
  }
  CHECK(flags == std::set<AttributeValue>{false, true});
}

TEST_CASE("an invalid ATK entry is an error of its own case, and hides no other", "[cases]") {
  const std::string input = format_atk_input("self", "fp32", "[5]", "[0,1]");
  const auto format_entry = [](const std::string& inputs, const std::string& members = "") {
    return R"({"aclnn_name":"Histc",)" + members + R"("inputs":[)" + inputs + "]}";
  };
  const auto [text, cause] = GENERATE_REF(table<std::string, std::string>({
      {R"({"inputs":[]})", "aclnn_name: it is missing"},
      {R"({"aclnn_nme":"Histc"})", "if you mean aclnn_name"},
      {R"({"aclnn_name":"aclnnHitsc"})", "if you mean histc"},
      {"4", "in braces"},
      {"[{}]", "in braces"},
      {format_entry("[]"), "input 1: it is a list"},
      {format_entry(R"({"name":"self","type":"tensors"})"), "the type 'tensors'"},
      {format_entry(R"({"name":"bins","type":"attr","range_value":3})"), "'range_value'"},
      {format_entry(format_atk_input("self", "fp32", "[5]", "[1,2,3]")), "range_values"},
      {format_entry(format_atk_input("self", "fp32", "[5]", "[null,3]")), "range_values"},
      {format_entry(input + ',' + format_atk_input("bims", "int", "null", "3")), "'bims'"},
  }));
  const auto cases = parse_case_list(
      fmt::format(
          "[{},\n\n{},\n{}]", format_entry(input), text,
          format_entry(input, R"("default_seed":77,"standard":{"acc":"md5"},"outputs":null,)")),
      "list");
  REQUIRE(cases.size() == 3);
  CHECK_THAT(cases[1].error.value_or(""),
             ContainsSubstring("line 3: ") && ContainsSubstring(cause));
  CHECK_FALSE((cases[0].error || cases[2].error));
  CHECK(cases[2].inputs.seed == 77);
  CHECK(cases[2].adaptations == Words{"ignored the keys standard"});
}

TEST_CASE("ATK entries of other operators, and those that expect an error, are skipped",
          "[cases]") {
  const std::string text = GENERATE(R"([{"aclnn_name":"aclnnCat","inputs":[[{}],4]}])",
                                    R"([{"aclnn_name":"Histc","expected_error_msg":"bins"}])");
  CHECK(parse_case_list(text, "list").at(0).skip_reason);
}

TEST_CASE("an ATK list that cannot be split into entries is rejected", "[cases]") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"[\n{\"id\":1,\n}]", "line 3: it is not valid JSON"},
      {"[{\"op\":\"histc\"}]", "one on each line"},
      {"[{\"id\":" + std::string(5000, '['), "brackets are open"},
  }));
  CHECK_THROWS_WITH(parse_case_list(text, "list"), ContainsSubstring(cause));
}

}  // namespace
}  // namespace npuref
