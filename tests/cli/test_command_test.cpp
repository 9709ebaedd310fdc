#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/cli.hpp"
#include "core/text.hpp"
#include "io/files/staged_files.hpp"
#include "io/process.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/process_monitor.hpp"
#include "testing/external/work_directory.hpp"

namespace npuref {
namespace {

using Words = std::vector<std::string>;

/// Correct only for matrices of one element.
const std::string kCopy = R"(cp "$1/input/x.bin" "$1/output/y.bin")";

class ListFixture {
 protected:
  ListFixture() {
    io::write_text(
        get_path("list.jsonl"),
        R"({"name":"ones","op":"matrix_diag","dtype":"f32","shape":[6,1]})"
        "\n"
        R"json({"name":"it's $(wide)","op":"matrix_diag","dtype":"f32","shape":[6,9]})json"
        "\n"
        R"({"op":"concat","dtype":"f32","shape":[6],"skip":"not ported"})");
  }

  [[nodiscard]] std::string get_path(const std::string& name) const {
    return directory_.path() / name;
  }
  [[nodiscard]] std::string read_text(const std::string& name) const {
    return std::string(io::text_of(io::read_file(get_path(name))));
  }

  /// The JSON that it prints, and its exit status as "status".
  [[nodiscard]] nlohmann::json run_test(const Words& options) const {
    Words words = {"test",       get_path("list.jsonl"), "--json",
                   "--keep-dir", get_path("kept"),       "--no-coverage"};
    words.insert(words.end(), options.begin(), options.end());
    std::ostringstream out;
    std::ostringstream err;
    const int status = cli::main(words, out, err, test::get_command_path());
    nlohmann::json json = nlohmann::json::parse(out.str());
    json["status"] = status;
    return json;
  }

  /// Runs a shell script in the directory, with the command as `$0`.
  [[nodiscard]] io::ProcessResult run_script(const std::string& script) const {
    return io::run_process({.arguments = {"/bin/sh", "-c", "cd \"$1\" || exit; " + script,
                                          test::get_command_path(), directory_.path()},
                            .timeout_seconds = 60});
  }

 private:
  io::WorkDirectory directory_;
};

TEST_CASE_METHOD(ListFixture, "test counts its cases, and fails if it checked none") {
  const auto [options, status, passed, skipped] = GENERATE(table<Words, int, int, int>({
      {{}, 0, 2, 1},
      {{"--shard", "2/2", "--jobs", "2"}, 0, 1, 0},
      {{"--filter", "ones", "--exec", kCopy, "--format", "bin"}, 0, 1, 0},
      {{"--filter", "absent"}, 1, 0, 0},
      {{"--exec", "exit 77"}, 1, 0, 3},
      {{"--output", "y"}, 0, 2, 1},
      {{"--max-case-bytes", "100"}, 0, 1, 2},
  }));
  CAPTURE(options);
  const nlohmann::json json = run_test(options);
  CHECK(json["status"] == status);
  CHECK(json["passed"] == passed);
  CHECK(json["failed"] == 0);
  CHECK(json["skipped"] == skipped);
  CHECK_FALSE(std::filesystem::exists(get_path("kept")));
}

TEST_CASE_METHOD(ListFixture, "test gives every case the platform that is requested") {
  const nlohmann::json json =
      run_test({"--soc", "910b", "--exec", "echo $NPUREF_SOC key=$NPUREF_TILING_KEY; exit 77"});
  CHECK(json["cases"][0]["reason"] == "ascend910b key=");
}

TEST_CASE_METHOD(ListFixture, "test gives an attribute to the cases whose operator has it") {
  io::write_text(
      get_path("list.jsonl"),
      R"({"op":"dynamic_scatter","dtype":"f32","shape":[8,2],"attrs":{"reduce_type":"max"}})"
      "\n"
      R"({"op":"matrix_diag","dtype":"f32","shape":[6]})");
  const nlohmann::json json =
      run_test({"--attr", "reduce=sum", "--exec", "echo is=$NPUREF_ATTR_REDUCE; exit 77"});
  CHECK(json["cases"][0]["reason"] == "is=sum");
  CHECK(json["cases"][1]["reason"] == "is=");
  CHECK(run_test({"--attr", "reduce=median"})["status"] == 2);
}

TEST_CASE_METHOD(ListFixture, "a failure is shrunk and kept, and its rerun line fails alike") {
  const nlohmann::json json = run_test({"--exec", kCopy, "--format", "bin"});
  CHECK(json["status"] == 1);
  const nlohmann::json& failed = json["cases"][1];
  CHECK(failed["shrunk"]["case"]["shape"] == std::vector{2});
  CHECK(failed["files"] == get_path("kept/it_s_wide_"));
  CHECK(read_text("kept/it_s_wide_/golden/y.bin").size() == 4 * sizeof(float));

  const io::ProcessResult again =
      io::run_process({.arguments = {"/bin/sh", "-c", failed["rerun"]}, .timeout_seconds = 60});
  CHECK(again.code == 1);
  CHECK_THAT(again.output,
             ContainsSubstring("it's $(wide): matrix_diag f32 [2]: " +
                               failed["shrunk"]["failure"]["message"].get<std::string>()));
}

TEST_CASE_METHOD(ListFixture, "a JUnit report replaces an earlier one and no other file") {
  CHECK(run_test({"--junit", get_path("report.xml"), "--filter", "ones"})["status"] == 0);
  CHECK(run_test({"--junit", get_path("report.xml")})["status"] == 0);
  CHECK_THAT(read_text("report.xml"),
             ContainsSubstring(R"(tests="3" failures="0" errors="0" skipped="1")") &&
                 ContainsSubstring(
                     R"(<testsuites name="npuref" tests="3" failures="0" errors="0" time=)"));

  const std::string list = read_text("list.jsonl");
  CHECK(run_test({"--junit", get_path("list.jsonl")})["status"] == 2);
  CHECK(read_text("list.jsonl") == list);

  const std::string command = "echo mine > " + shell_quoted(get_path("late.xml")) + "; exit 77";
  const nlohmann::json json = run_test({"--junit", get_path("late.xml"), "--exec", command});
  CHECK(json["status"] == 2);
  CHECK(json["skipped"] == 3);
  CHECK(read_text("late.xml") == "mine\n");
}

TEST_CASE_METHOD(ListFixture, "an invalid case is status 2, and hides no other vendor's entry") {
  const auto [list, passed] = GENERATE(table<std::string, int>({
      {R"({"op":"histc","dtype":"f32","shape":[9]})"
       "\n"
       R"({"op":"deep_norm","dtype":"f32","shape":[2,8],"attrs":{"epsilom":1}})",
       0},
      {"op_name;input_shapes;input_dtypes;attributes\n"
       "deep_norm;((2,8),(2,8),(8,),(8,));f32;{'epsilom':1}\nhistc;9;f32",
       1},
  }));
  io::write_text(get_path("list.jsonl"), list);
  const nlohmann::json json = run_test({});
  CHECK(json["status"] == 2);
  CHECK(json.value("passed", 0) == passed);
  CHECK_THAT(json.value("error", ""), ContainsSubstring("line 2") && ContainsSubstring("epsilom"));
}

TEST_CASE_METHOD(ListFixture, "an inconclusive case is status 3") {
  io::write_text(get_path("list.jsonl"), R"({"op":"deep_norm","dtype":"f32","shape":[2,8],)"
                                         R"("values":{"x":{"uniform":[-1e20,1e20]}}})");
  const nlohmann::json json =
      run_test({"--output", "y", "--exec", R"(printf '\377%.0s' $(seq 64) > "$1/output/y.bin")"});
  CHECK(json["status"] == 3);
  CHECK(json["verdict"] == "inconclusive");
  CHECK(run_script(json["cases"][0].value("rerun", "")).code == 3);
}

TEST_CASE_METHOD(ListFixture, "a disk that fills at case 3 of 4 loses no result") {
  std::string list;
  for (const int row_count : {2, 3, 100'000, 4}) {
    list += fmt::format(R"({{"op":"matrix_diag","dtype":"f32","shape":[{},1]}})"
                        "\n",
                        row_count);
  }
  io::write_text(get_path("list.jsonl"), list);
  const io::ProcessResult result =
      run_script(R"(ulimit -f 100; "$0" test list.jsonl --json --junit report.xml --format bin )"
                 "> report.json --exec " +
                 shell_quoted(kCopy));
  CHECK(result.code == 2);
  CHECK_THAT(result.output, ContainsSubstring("case 3, matrix_diag.2"));
  CHECK(nlohmann::json::parse(read_text("report.json"))["passed"] == 2);
  CHECK_THAT(read_text("report.xml"), ContainsSubstring(R"(tests="4" failures="0" errors="2")"));
}

TEST_CASE_METHOD(ListFixture, "a signal that ends test ends the kernel too") {
  const int signal = GENERATE(SIGQUIT, SIGTERM, SIGUSR1, SIGKILL);
  test::ProcessMonitor monitor;
  const io::ProcessResult result = run_script(fmt::format(
      R"(ulimit -c 0; exec "$0" test list.jsonl --work-dir . --exec 'sleep 0.1; kill -{} $PPID; sleep 30')",
      signal));
  CHECK(result.termination == io::ProcessResult::TerminationReason::signalled);
  CHECK(result.code == signal);
  CHECK(monitor.wait_for_exit());
  if (signal != SIGKILL) CHECK_THAT(result.output, ContainsSubstring("FAIL: 0 passed"));
}

TEST_CASE_METHOD(ListFixture, "test reads standard input as it is") {
  std::array<int, 2> sockets{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets.data()) == 0);
  const std::string list = read_text("list.jsonl");
  REQUIRE(write(sockets[1], list.data(), list.size()) == std::ssize(list));
  close(sockets[1]);
  const io::Descriptor socket(sockets[0]);
  const auto [script, passed] = GENERATE(table<std::string, int>({
      {R"(exec "$0" test - --no-coverage <&SOCKET)", 2},
      {R"(mkfifo fifo; cat list.jsonl > fifo & exec < fifo; wait; "$0" test - --no-coverage)", 2},
      {R"(exec < list.jsonl; read first; "$0" test - --no-coverage)", 1},
  }));
  std::string command = script;
  if (const auto offset = command.find("SOCKET"); offset != std::string::npos) {
    command.replace(offset, command.size(), std::to_string(socket.get()));
  }
  CHECK_THAT(run_script(command).output, ContainsSubstring(fmt::format("PASS: {} passed", passed)));
}

TEST_CASE_METHOD(ListFixture, "test names an option that has no effect") {
  io::write_text(get_path("list.jsonl"),
                 R"({"op":"add_layer_norm","dtype":"f32","shape":[2,8],"seed":1})");
  const auto [options, message] = GENERATE(table<std::string, std::string>({
      {"--seed 5", "--seed has no effect"},
      {"--keep 0 --shrink-trials 9", "--shrink-trials has no effect"},
      {"--output y --output x", "no case produces the output 'x'"},
  }));
  CHECK_THAT(run_script(R"("$0" test list.jsonl --no-coverage )" + options).output,
             ContainsSubstring(message));
}

TEST_CASE_METHOD(ListFixture, "test rejects invalid options") {
  const auto [options, message] = GENERATE(table<Words, std::string>({
      {{"--shard", "2"}, "write I/N"},
      {{"--shard", "0/4"}, "count from 1"},
      {{"--output", "z"}, "'z'"},
      {{"--filter", "ones", "--filter", "twos"}, "'twos' matches no case"},
      {{"--attr", "alpha=2"}, "'alpha'"},
      {{"--keep", "-1"}, "0 or more"},
      {{"--timeout", "5"}, "add --exec"},
      {{"--exec", "true", "--timeout", "nan"}, "must be positive"},
  }));
  const nlohmann::json json = run_test(options);
  CHECK(json["status"] == 2);
  CHECK_THAT(json.value("error", ""), ContainsSubstring(message));
}

}  // namespace
}  // namespace npuref
