#include <npuref/io/tensor_file.hpp>

#include "cli/command.hpp"
#include "io/json.hpp"
#include "support/catch.hpp"
#include "support/command_fixture.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;
using io::Json;

}  // namespace

TEST_CASE_METHOD(CommandFixture,
                 "every command's help has an example, and list has every operator") {
  for (const cli::Command& command : cli::commands()) {
    CHECK(npuref(std::string(command.name) + " --help") == 0);
    CHECK_THAT(out, ContainsSubstring("Example:\n  npuref "));
  }
  CHECK(npuref("list --json") == 0);
  CHECK(json()["operators"].size() == operators().size());
  CHECK(npuref("list DeepNorm --attr alpha=2 --soc 910b --cores 3 --format bin") == 0);
  CHECK_THAT(out, ContainsSubstring("gamma_rank=1"));
}

TEST_CASE_METHOD(CommandFixture, "run reads a file and writes its outputs") {
  write_tensor(directory / "x.npy", tensor_of(DType::i32, {2}, {1564714939, -2}));
  REQUIRE(npuref("run matrix_diag --in x=@x.npy --out @out --threads 3 --json") == 0);
  CHECK(json()["threads"] == 3);
  CHECK(doubles_of(read_npy(json()["outputs"][0])) == std::vector<double>{1564714939, 0, 0, -2});
}

TEST_CASE_METHOD(CommandFixture, "raw files take their describing attributes from their sizes") {
  const auto [op, attributes, shape, inputs, output] =
      GENERATE(table<std::string, std::string, std::string, std::vector<std::string>, std::string>({
          {"add_layer_norm_grad",
           "--attr has_dsum=true --attr gamma_rank=2",
           "4,3,5",
           {"dy", "x1", "x2", "rstd", "mean", "gamma", "dsum"},
           "dx"},
          {"dynamic_scatter_grad",
           "--attr voxels=9",
           "[40,3]",
           {"grad_voxel_feats", "prefix_sum_point_per_voxel", "argsort_coor", "compare_mask"},
           "grad_feats"},
      }));
  const std::string problem = op + " --dtype float32 --format bin --shape " + shape + " ";
  REQUIRE(npuref("golden " + problem + attributes + " --out @g --with-baseline") == 0);
  std::string line = "run " + problem + "--out @out";
  for (const std::string& name : inputs) line += fmt::format(" --in {0}=@g/input/{0}.bin", name);
  REQUIRE(npuref(line) == 0);
  CHECK(directory.read("out/" + output + ".bin") ==
        directory.read("g/baseline/" + output + ".bin"));
  CHECK(npuref(fmt::format("check @g --got {0}=@out/{0}.bin", output)) == 0);
}

TEST_CASE_METHOD(CommandFixture, "plan explains, and sim takes what it printed") {
  const std::string problem = " deep_norm --dtype f16 --shape 4,128,1024";
  REQUIRE(npuref("plan" + problem) == 0);
  CHECK_THAT(out, ContainsSubstring("strategy: whole rows") &&
                      ContainsSubstring("core 46: 6 rows in 1 tile"));
  CHECK(npuref("plan add_layer_norm --shape 8,8") == 0);
  CHECK_THAT(out, ContainsSubstring("npuref's own"));
  CHECK(npuref("plan" + problem + " --ub-bytes 4096 --json") == 1);
  CHECK(json().contains("hazard"));

  REQUIRE(npuref("plan" + problem + " --cores 7 --json") == 0);
  Json record = json();
  directory.write("sound.json", record.dump());
  record["fields"]["l_firstdim_per_core"] = 1;
  directory.write("short.json", record.dump());
  CHECK(npuref("sim" + problem + " --tiling @short.json --out @lost --json") == 1);
  CHECK(json()["findings"][0]["severity"] == "fault");
  CHECK_FALSE(directory.listing().contains("lost"));
  CHECK(npuref("sim" + problem + " --tiling @sound.json --out @sim --json") == 0);
  CHECK(json()["cores"].size() == 7);
  REQUIRE(npuref("run" + problem + " --out @run") == 0);
  CHECK((directory.read("sim/y.npy") == directory.read("run/y.npy")));
}

TEST_CASE_METHOD(CommandFixture, "check and compare verify files") {
  REQUIRE(npuref("golden deep_norm --dtype bf16 --shape 9,33 --seed 4 --range x=-1,1 --out @g") ==
          0);
  const Json manifest = Json::parse(directory.read("g/manifest.json"));
  CHECK(manifest["seed"] == 4);
  CHECK_THAT(manifest["command"].get<std::string>(), ContainsSubstring("--range x=-1,1 --out '"));
  REQUIRE(npuref("run deep_norm --from @g --out @right") == 0);
  REQUIRE(npuref("run deep_norm --from @g --attr alpha=1 --out @wrong --format bin") == 0);
  CHECK(npuref("check @g --got y=@right/y.npy --got rstd=@right/rstd.npy --rule all") == 0);
  CHECK(npuref("check @g --got y=@wrong/y.bin --json") == 1);
  CHECK(json()["outputs"]["y"]["mismatches"] > 0);
  CHECK(npuref("compare @right/y.npy @g/golden/y.npy") == 0);
  CHECK(npuref("compare @wrong/y.bin @g/golden/y.npy") == 1);
  CHECK(npuref("compare @wrong/y.bin @wrong/y.bin --dtype bf16 --rule bitwise") == 0);

  const Tensor y = read_npy(directory / "right/y.npy");
  write_tensor(directory / "bits.npy", {y.data(), DType::u16, y.shape()});
  CHECK(npuref("check @g --got y=@bits.npy") == 1);
  CHECK(npuref("check @g --got y=@bits.npy --dtype y=bf16") == 0);
}

TEST_CASE_METHOD(CommandFixture, "check passes a golden of each type that .npy has no code for") {
  const std::string dtype = GENERATE("bf16", "f8e4m3", "f8e5m2", "hif8");
  REQUIRE(npuref("golden matrix_diag --shape 2,3 --out @g --dtype " + dtype) == 0);
  CHECK(npuref("check @g --got y=@g/golden/y.npy") == 0);
  REQUIRE(npuref("run matrix_diag --from @g --out @out") == 0);
  CHECK(npuref("compare @out/y.npy @g/golden/y.npy") == 0);
}

TEST_CASE_METHOD(CommandFixture,
                 "options may repeat what a golden directory says, but not change it") {
  const std::string problem = " --dtype f16 --shape 9,33 --attr alpha=0.7 --attr epsilon=1e-6";
  REQUIRE(npuref("golden deep_norm --out @g" + problem) == 0);
  const std::string line = "check @g --got y=@g/golden/y.npy";
  CHECK(npuref(line + problem) == 0);
  const std::string change =
      GENERATE("--shape 9,32", "--dtype bf16", "--attr alpha=0.3", "--seed 2");
  CHECK(npuref(line + " " + change) == 2);
  CHECK_THAT(err, ContainsSubstring(change.substr(0, 6)) && ContainsSubstring("; omit"));
  REQUIRE(npuref("golden histogram --shape 40 --attr min=0 --attr max=1 --out @h") == 0);
  CHECK(npuref("check @h --got y=@h/golden/y.npy --attr min=0.0") == 0);
  CHECK(npuref("check mistyped --got y=@g/golden/y.npy") == 2);
  CHECK_THAT(err, ContainsSubstring("'mistyped' is neither a directory nor an operator"));
}

TEST_CASE_METHOD(CommandFixture, "--report writes a page, and never over a tensor") {
  REQUIRE(npuref("golden deep_norm --shape 9,33 --out @g") == 0);
  const std::string line =
      GENERATE("check @g --got y=@g/input/x.npy", "compare @g/input/x.npy @g/golden/y.npy");
  CHECK(npuref(line + " --report @page.html") == 1);
  CHECK(npuref(line + " --report @page.html") == 1);  // Its own report is replaced.
  CHECK_THAT(directory.read("page.html"), ContainsSubstring("FAIL") && ContainsSubstring("<svg"));
  CHECK(npuref(line + " --report @g/input/gx.npy") == 2);
  CHECK_THAT(err, ContainsSubstring("ends in .html"));
  directory.write("x.html", directory.read("g/input/x.npy"));
  CHECK(npuref("compare @x.html @g/golden/y.npy --report @x.html") == 2);
  CHECK(directory.read("x.html") == directory.read("g/input/x.npy"));
}

TEST_CASE_METHOD(CommandFixture, "a backward operator takes its inputs from the forward's golden") {
  const auto [op, options, gradient,
              output] = GENERATE(table<std::string, std::string, std::string, std::string>({
      {"deep_norm", "--dtype f16 --attr alpha=2 --attr gamma_rank=2 --shape 6,4,5", "dy", "dgx"},
      {"add_layer_norm", "--shape 6,20", "dy", "dx"},
      {"dynamic_scatter", "--shape 90,5 --attr reduce=mean", "grad_voxel_feats", "grad_feats"},
  }));
  const std::string backward = op + "_grad --from @forward ";
  REQUIRE(npuref("golden " + op + " " + options + " --out @forward") == 0);
  CHECK(npuref("run " + backward + "--out @none") == 2);
  CHECK_THAT(err, ContainsSubstring("--in " + gradient + "=FILE"));
  REQUIRE(npuref("golden " + backward + "--seed 3 --with-baseline --out @backward") == 0);
  CHECK(npuref(fmt::format(
            "check {0}--in {1}=@backward/input/{1}.npy --got {2}=@backward/baseline/{2}.npy",
            backward, gradient, output)) == 0);
  const std::string saved = op == "dynamic_scatter" ? "argsort_coor.npy" : "rstd.npy";
  CHECK(directory.read("backward/input/" + saved) == directory.read("forward/golden/" + saved));
  const Json attributes = Json::parse(directory.read("backward/manifest.json"))["attributes"];
  if (op == "deep_norm") CHECK(attributes["alpha"] == 2);
}

TEST_CASE_METHOD(CommandFixture, "--from rejects what would be wrong, ignored or lost") {
  REQUIRE(npuref("golden add_layer_norm --shape 2,4 --attr bias_shape=x1 --out @f") == 0);
  const std::string manifest = directory.read("f/manifest.json");
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"golden add_layer_norm_grad --from @f --seed 1 --out @o", "add the bias to x1"},
      {"golden add_layer_norm_grad --from @f --in gamma=@f/input/gamma.npy --seed 1 --out @o",
       "add the bias to x1"},
      {"golden add_layer_norm --from @f --attr epsilon=1 --out @f", "would be overwritten"},
      {"golden matrix_diag --in x=@f/golden/y.npy --out @f", "is one of the inputs"},
      {"run add_layer_norm --from @f --out @f/golden", "belongs to the golden directory"},
      {"run add_layer_norm --from @f --attr gamma_rank=2 --out @o", "the inputs imply 1"},
      {"run add_layer_norm --from @f --dtype x1=f16 --out @o", "its file holds f32"},
      {"run add_layer_norm --from @f --range x1=1,2 --out @o", "cannot be set"},
  }));
  CHECK(npuref(line) == 2);
  CHECK_THAT(err, ContainsSubstring(cause));
  CHECK(directory.read("f/manifest.json") == manifest);
  CHECK(npuref("check @f --got y=@f/golden/y.npy --format bin") == 0);
}

TEST_CASE_METHOD(CommandFixture, "bad input is status 2, with its cause and no file") {
  write_tensor(directory / "y.npy", tensor_of(DType::f32, {2}, {1, 2}));
  directory.write("cut.npy", directory.read("y.npy").substr(0, 130));
  directory.write("raw.bin", "12345");
  const auto before = directory.listing();
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"frobnicate", "not a command"},
      {"run deep_nrm --shape 2,2 --out @o", "not an operator"},
      {"run deep_norm --shape 2,2", "--out is required"},
      {"run deep_norm --out @o", "has no inputs"},
      {"run deep_norm --shape 2,2 --out @o --bogus", "--bogus"},
      {"run deep_norm --shape 2,-2 --out @o", "negative extent"},
      {"run deep_norm --shape 2,2 --attr alpha --out @o", "NAME=VALUE"},
      {"run deep_norm --shape 2,2 --attr alfa=1 --out @o", "no attribute named 'alfa'"},
      {"run deep_norm --shape 2,2 --cores 0 --out @o", "0 cores"},
      {"run deep_norm --shape 2,2 --threads many --out @o", "whole number"},
      {"run deep_norm --shape 2,2 --format csv --out @o", "npy or bin"},
      {"run deep_norm --shape 2,2 --range x=1 --out @o", "two numbers"},
      {"run deep_norm --shape 1000000000,1000000 --out @o", "may use only"},
      {"run deep_norm --in x=@y.npy --out @o", "gx is required"},
      {"run matrix_diag --in x=@cut.npy --out @o", "truncated"},
      {"run matrix_diag --in x=@absent\xFF.npy --out @o", "No such file"},
      {"run matrix_diag --in x=@raw.bin --out @o", "give --dtype and --shape"},
      {"run matrix_diag --in x=@raw.bin --dtype f16 --shape 3 --out @o", "has 5 bytes"},
      {"run matrix_diag --in x=@y.npy --dtype f16 --out @o", "the inputs are f32"},
      {"run matrix_diag --in x=@y.npy --seed 1 --out @o", "come from files"},
      {"run matrix_diag --in x=@y.npy --out @", "would be overwritten"},
      {"run matrix_diag --in x=@y.npy --out @y.npy", "cannot create the directory"},
      {"run histogram --in x=@y.npy --attr min=3 --attr max=1 --out @o", "min"},
      {"golden deep_norm --shape 2,2 --soc 950 --with-tiling --out @o", "no tiling is specified"},
      {"check @ --got y=@y.npy", "manifest.json"},
      {"check matrix_diag --in x=@y.npy", "--got"},
  }));
  CHECK(npuref(line + " --json") == 2);
  CHECK_THAT(json()["error"].get<std::string>(), ContainsSubstring(cause));
  CHECK_THAT(err, ContainsSubstring(cause));
  CHECK(directory.listing() == before);
}

TEST_CASE("a word is quoted for the shell only if it needs it") {
  CHECK(shell_quoted("x=-1,2.5") == "x=-1,2.5");
  CHECK(shell_quoted("it's $HOME") == R"('it'\''s $HOME')");
  CHECK(shell_quoted("") == "''");
}

}  // namespace npuref
