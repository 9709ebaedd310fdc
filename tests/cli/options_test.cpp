// No option is ignored, and none takes another as its value.
#include "cli/command.hpp"
#include "support/command_fixture.hpp"

namespace npuref {

using test::CommandFixture;

TEST_CASE_METHOD(CommandFixture, "every option rejects an empty value, and an option as a value") {
  for (const cli::Command& command : cli::commands()) {
    for (const cli::Option& option : command.options) {
      if (!option.name.starts_with("--") || option.value.empty()) continue;
      for (const char* suffix :
           {"", "=", " ''", "= --json", " --json", " --threads=1", "=--help"}) {
        CHECK(npuref(fmt::format("{} a {}{}", command.name, option.name, suffix)) == 2);
        CHECK(err.starts_with(fmt::format("npuref: {} has ", option.name)));
      }
    }
  }
}

TEST_CASE_METHOD(CommandFixture, "an unset shell variable is an error") {
  directory.write("list.jsonl", R"({"op": "matrix_diag", "dtype": "f32", "shape": [2]})");
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {"test @list.jsonl --junit= --exec=false", "--junit has an empty value"},
      {"test @list.jsonl --junit --exec=false", "'--exec=false' is an option"},
      {"test @list.jsonl --exec ''", "--exec has an empty value"},
      {"list ''", "argument 2 is empty"},
      {"plan deep_norm --shape 2,2 --attr alpha=", "--attr gives alpha an empty value"},
      {"list --json=", "--json takes no value"},
  }));
  CHECK(npuref(line) == 2);
  CHECK_THAT(err, ContainsSubstring(message));
}

TEST_CASE_METHOD(CommandFixture, "an option that would have no effect is an error") {
  REQUIRE(npuref("golden deep_norm --shape 2,3 --out @g") == 0);
  const std::string check = "check @g --got y=@g/golden/y.npy ";
  const std::string compare = "compare @g/golden/y.npy @g/golden/y.npy ";
  const std::string scatter = "plan dynamic_scatter --shape 9,3 ";
  const auto [line, message] = GENERATE_COPY(table<std::string, std::string>({
      {check + "--dtype nosuch=f16", "'nosuch', which is no tensor of deep_norm"},
      {check + "--dtype y=f16", "y is f16, but"},
      {check + "--dtype mean=f16", "these inputs make it f32"},
      {check + "--rule l1 --baseline mean=@g/golden/mean.npy", "mean, which is not checked"},
      {check + "--rule close --intermediates f16", "only widens the rule bound"},
      {compare + "--dtype nosuch=f16", "names 'nosuch'"},
      {compare + "--dtype baseline=f16", "names 'baseline'"},
      {compare + "--dtype got=f16", "got is f16, but"},
      {compare + "--dtype f16", "--dtype is f16, but the files hold f32"},
      {compare + "--shape 7", "--shape is [7], but"},
      {compare + "--format csv", "npy or bin"},
      {compare + "--cores many", "--cores is 'many'"},
      {"list --soc nosuch", "not a known SoC"},
      {"run deep_norm --from @g --dtype nosuch=f16 --out @o", "'nosuch'"},
      {"run deep_norm --shape 2,3 --dtype y=f16 --out @o", "these inputs make it f32"},
      {"run deep_norm --shape 1,2 --special x=1,2,3 --out @o", "only 2 elements"},
      {"run histogram --shape 9 --range x=0,1 --range self=1,2 --out @o", "gives x twice"},
      {"plan histogram --shape 9 --dtype x=f16 --dtype self=f32", "gives x twice"},
      {"plan matrix_diag --shape 9 --dtype f32 --dtype x=f16", "the inputs are f16"},
      {"plan add_layer_norm --shape 2,3 --dtype x=f32", "does not produce it"},
      {scatter + "--attr reduce=sum --attr reduce_type=max", "gives reduce twice"},
  }));
  CHECK(npuref(line) == 2);
  CHECK_THAT(err, ContainsSubstring(message));
}

TEST_CASE_METHOD(CommandFixture, "options that are redundant or shared are accepted") {
  const std::string shared =
      " --soc 910b3 --cores 3 --ub-bytes 65536 --attr epsilon=1e-5 --format npy";
  const std::string mixed =
      " --shape 2,3 --dtype f16 --dtype x1=f32 --dtype gamma=f32 --dtype beta=f32 --dtype y=f32";
  REQUIRE(npuref("golden add_layer_norm --out @g" + mixed + shared) == 0);
  CHECK(npuref("check @g --got y=@g/golden/y.npy" + mixed + shared) == 0);
  CHECK(npuref("compare @g/golden/y.npy @g/golden/y.npy --dtype f32 --shape 2,3" + shared) == 0);
  CHECK(npuref("run add_layer_norm --from @g --seed 1 --out @o") == 0);
  CHECK_THAT(err, ContainsSubstring("--seed has no effect"));
  CHECK(npuref("golden histc --shape 9 --with-float64 --out @h") == 0);
  CHECK_THAT(err, ContainsSubstring("--with-float64 has no effect"));
}

TEST_CASE_METHOD(CommandFixture, "no edit of the JSON of plan is ignored") {
  const std::string problem = " deep_norm --shape 4,8";
  REQUIRE(npuref("plan --json" + problem) == 0);
  io::Json tiling = json();
  std::string message;
  SECTION("a field, which is a fault although hex and words are stale") {
    tiling["fields"]["updated_last_dim"] = 8;
  }
  SECTION("a misspelt key") {
    tiling["blockdim"] = 1;
    message = "the key \"blockdim\" is unknown";
  }
  SECTION("another operator") {
    tiling["op"] = "histc";
    message = "is for histc";
  }
  SECTION("the words alone") {
    tiling["words"] = "1" + tiling["words"].get<std::string>();
    message = "only \"words\" was edited";
  }
  directory.write("tiling.json", tiling.dump());
  CHECK(npuref("sim --tiling @tiling.json" + problem) == (message.empty() ? 1 : 2));
  CHECK_THAT(err, ContainsSubstring(message));
}

}  // namespace npuref
