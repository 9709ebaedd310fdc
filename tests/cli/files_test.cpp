// The command as a program of its own, with full disks, unusual paths and concurrent writers.
#include <sys/xattr.h>

#include <csignal>
#include <filesystem>
#include <map>

#include <npuref/io/tensor_file.hpp>

#include "io/process.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/paths.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;
using Contents = std::map<std::string, std::string>;

struct ShellFixture {
  TemporaryDirectory directory;
  std::string output;

  /// Runs a script in the directory, with the command as "$npuref", and gives its exit status.
  int shell(const std::string& script) {
    const io::ProcessResult result = io::run_process(
        {.arguments = {"/bin/sh", "-c", "cd \"$directory\" && " + script},
         .environment = {{"npuref", test::get_command_path()}, {"directory", directory / ""}},
         .timeout_seconds = 300});
    output = result.output;
    UNSCOPED_INFO(script << "\n" << output);
    return result.code;
  }

  [[nodiscard]] Contents files() const {
    Contents all;
    for (const std::string& name : directory.listing()) {
      if (std::filesystem::is_regular_file(directory / name)) all[name] = directory.read(name);
    }
    return all;
  }
};

}  // namespace

TEST_CASE_METHOD(ShellFixture, "a command that runs out of space leaves earlier results intact") {
  const std::string command = GENERATE("run", "sim", "golden");
  const std::string line = "\"$npuref\" " + command + " matrix_diag --out out --shape ";
  REQUIRE(shell(line + "3") == 0);
  const Contents before = files();
  CHECK(shell("ulimit -f 2000 && " + line + "1000") == 2);
  CHECK_THAT(output, ContainsSubstring("free space"));
  CHECK(files() == before);
}

TEST_CASE_METHOD(ShellFixture, "run replaces its own tensor files, and no one else's") {
  const std::string format = GENERATE("npy", "bin");
  const std::string command =
      "\"$npuref\" run matrix_diag --out out --format " + format + " --shape ";
  REQUIRE(shell(command + "3 && " + command + "4") == 0);
  const std::string path = "out/y." + format;
  const bool has_attributes = setxattr((directory / path).c_str(), "user.test", "1", 1, 0) == 0;
  const std::string content = directory.read(path);
  std::filesystem::remove(directory / path);
  directory.write(path, content);
  CHECK(shell(command + "5") == (has_attributes ? 2 : 0));
  CHECK((directory.read(path) == content) == has_attributes);
}

TEST_CASE_METHOD(ShellFixture, "a misspelt option does not become the value of another") {
  directory.write("list.jsonl", R"({"op": "matrix_diag", "dtype": "f32", "shape": [3]})");
  CHECK(shell("\"$npuref\" test list.jsonl --junit --exe=false") == 2);
  CHECK_THAT(output, ContainsSubstring("--junit has no value"));
}

TEST_CASE_METHOD(ShellFixture, "a list that cannot be printed is an error") {
  CHECK(shell("\"$npuref\" list >/dev/full") == 2);
  CHECK_THAT(output, ContainsSubstring("standard output could not be written"));
}

TEST_CASE_METHOD(ShellFixture, "an input that changes while it is mapped is an error") {
  const std::string change = GENERATE(": >x.bin", "truncate -s -4 x.bin", "echo 1 1<>x.bin");
  directory.write("x.bin", std::string(1 << 16, '\1'));
  // The command maps x.bin and then waits for the pipe, before it reads any element.
  CHECK(shell("touch -d 2001-01-01 x.bin && mkfifo pipe && cp x.bin copy && "
              "{ \"$npuref\" compare x.bin pipe --dtype f32 --json & } && exec 3>pipe && " +
              change + " && cat copy >&3 && exec 3>&- && wait $!") == 2);
  CHECK_THAT(output, ContainsSubstring(R"({"error":"'x.bin' was truncated or modified)"));
}

TEST_CASE_METHOD(ShellFixture, "concurrent commands leave one complete golden directory") {
  REQUIRE(
      shell("for seed in 1 2 3 4 5 6; do "
            "{ \"$npuref\" golden deep_norm --shape 9,33 --seed $seed --out out || echo ERROR; } & "
            "done; wait") == 0);
  CHECK_THAT(output, !ContainsSubstring("ERROR"));
  CHECK(shell("\"$npuref\" check out --got y=out/golden/y.npy") == 0);
  CHECK(files().size() == 8);
}

TEST_CASE_METHOD(ShellFixture, "an output that is an input under any name is rejected") {
  write_tensor(directory / "data/y.npy", tensor_of(DType::f32, {2}, {1, 2}));
  const auto [link, input, out] = GENERATE(table<std::string, std::string, std::string>({
      {"true", "data/y.npy", "./data/../data/"},
      {"ln -s data alias", "data/y.npy", "alias"},
      {"ln -s data/y.npy alias.npy", "alias.npy", "data"},
      {"ln data/y.npy alias.npy", "alias.npy", "data"},
      {"true", "/dev/stdin <data/y.npy", "data"},
  }));
  REQUIRE(shell(link) == 0);
  const Contents before = files();
  CHECK(shell("\"$npuref\" run matrix_diag --out " + out + " --in x=" + input) == 2);
  CHECK_THAT(output, ContainsSubstring("would be overwritten"));
  CHECK(files() == before);
}

TEST_CASE_METHOD(ShellFixture, "a path through a missing directory replaces nothing") {
  write_tensor(directory / "data/y.npy", tensor_of(DType::f32, {2}, {1, 2}));
  directory.write("data/manifest.json", "the user's own");
  const Contents before = files();
  const std::string command = GENERATE("run", "golden");
  CHECK(shell("\"$npuref\" " + command + " matrix_diag --in x=data/y.npy --out new/../data") == 2);
  CHECK_THAT(output, ContainsSubstring("a directory that does not exist"));
  CHECK(files() == before);
}

TEST_CASE_METHOD(ShellFixture, "paths may hold spaces, quotes and any letters") {
  write_tensor(directory / "输入 =é's.npy", tensor_of(DType::f32, {2}, {1, 2}));
  const std::string golden = "'résultat 结果'";
  REQUIRE(shell("\"$npuref\" golden matrix_diag --in \"x=输入 =é's.npy\" --out " + golden) == 0);
  CHECK(doubles_of(read_npy(directory / "résultat 结果/golden/y.npy")) ==
        std::vector<double>{1, 0, 0, 2});
  CHECK(shell("\"$npuref\" check " + golden + " --got y=" + golden + "/golden/y.npy") == 0);
}

TEST_CASE_METHOD(ShellFixture,
                 "a tensor may come through a pipe, and an endless record is cut off") {
  write_tensor(directory / "x.npy", tensor_of(DType::i32, {2}, {5, 6}));
  REQUIRE(shell("cat x.npy | \"$npuref\" run matrix_diag --in x=/dev/stdin --out .") == 0);
  CHECK(doubles_of(read_npy(directory / "y.npy")) == std::vector<double>{5, 0, 0, 6});
  CHECK(shell("yes 1 | \"$npuref\" sim deep_norm --shape 2,3 --tiling /dev/stdin") == 2);
  CHECK_THAT(output, ContainsSubstring("the limit for a tiling record"));
}

}  // namespace npuref
