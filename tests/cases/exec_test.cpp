#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <npuref/cases/list.hpp>
#include <npuref/io/golden_folder.hpp>
#include <npuref/io/kernel_program.hpp>

#include "support/catch.hpp"
#include "support/process_monitor.hpp"
#include "support/tensors.hpp"
#include "testing/external/work_directory.hpp"

namespace npuref {
namespace {

namespace fs = std::filesystem;

/// Matrices of one element equal their diagonals, so a copy is a correct kernel.
Case make_copy_case(std::int64_t count, std::string name = {}) {
  return {.name = std::move(name), .op = "matrix_diag", .problem = {.shape = {count, 1}}};
}
std::string repeat_text(const std::string& text, int count) {
  std::string repeated;
  for (int index = 0; index < count; ++index) repeated += text;
  return repeated;
}

const std::string kCopy = R"(cp "$1/input/x.bin" "$1/output/y.bin")";

TestReport run_program(const std::vector<Case>& cases, KernelProgram program) {
  const io::WorkDirectory work;
  program.work_folder = work.path();
  TestReport report =
      test_cases(cases, kernel_of(program), {.coverage = false, .shrunk_failures = 0});
  CHECK(fs::is_empty(program.work_folder));
  return report;
}

TestReport run_program(const std::vector<Case>& cases, const std::string& command) {
  return run_program(cases, KernelProgram{.command = command, .format = FileFormat::bin});
}

TEST_CASE("a program's outputs are read from .bin or .npy") {
  CHECK(run_program({make_copy_case(5), make_copy_case(0)}, kCopy).passed == 2);
  Case of_bytes = make_copy_case(5);
  of_bytes.problem.dtype = GENERATE(DType::f32, DType::bf16, DType::hif8, DType::f8e5m2);
  const KernelProgram npy = {R"(cd "$NPUREF_CASE_DIR" && cp input/x.npy output/y.npy)"};
  CHECK(run_program({of_bytes}, npy).ok());
}

TEST_CASE("a program that misbehaves fails its case, and the test continues") {
  const auto [command, kind, message] = GENERATE(table<std::string, std::string, std::string>({
      {"echo no device >&2; exit 3", "error", "exited with status 3: no device"},
      {"kill -TERM $$", "error", "signal 15"},
      {"sh -c 'kill -KILL $$'; exit $?", "error", "signal 9"},
      {"sh -c 'kill -BUS $$'", "error", "signal 7"},
      {"echo ACL error 507015; exit 135", "error", "exited with status 135: ACL error"},
      {"./no-such-kernel", "error", "status 127"},
      {"true", "bad_output", "neither output/y.npy nor output/y.bin"},
      {R"(mkfifo "$1/output/y.bin")", "bad_output", "neither"},
      {kCopy + R"(; : > "$1/output/y.npy")", "bad_output", "both"},
      {R"(echo x > "$1/output/y.bin")", "bad_output", "$NPUREF_CASE_DIR/output/y.bin"},
      {R"(echo abc > "$1/output/y.bin")", "bad_output", "[2, 1, 1]"},
      {R"(echo x > "$1/output/y.npy")", "bad_output", "y.npy"},
      // The inputs are checked as they were given, whatever the program does to their files.
      {R"(printf 12345678 > "$1/input/x.bin"; )" + kCopy, "mismatch", "y has 2 of 2 wrong"},
  }));
  CAPTURE(command);
  const TestReport report =
      run_program({make_copy_case(2), make_copy_case(3)},
                  "if [ $NPUREF_SHAPE = 2,1 ]; then " + command + "; else " + kCopy + "; fi");
  CHECK(report.passed == 1);
  CHECK(report.failed == 1);
  CHECK(to_string(report.cases[0].failure.value_or(Failure{}).kind) == kind);
  CHECK_THAT(report.cases[0].reason, ContainsSubstring(message));
}

TEST_CASE("a program learns its case from variables, and can skip it") {
  const std::string name = "it's \"$(exit 5)\" ../a; b";
  const Case entry = {.name = name, .op = "DeepNorm", .problem = {DType::f16, {4, 63}}};
  const TestReport report = run_program(
      {entry}, R"(echo first; echo "$NPUREF_CASE_NAME" $NPUREF_OP $NPUREF_DTYPE )"
               R"($NPUREF_SHAPE $NPUREF_ATTR_ALPHA $NPUREF_BLOCK_DIM $(ls "$1"); exit 77)");
  CHECK(report.skipped == 1);
  CHECK(report.cases[0].reason ==
        name + " deep_norm f16 4,63 0.3 4 case.jsonl input manifest.json output plan.json");
}

TEST_CASE("a raw output with too few voxels is a mismatch that gives both counts") {
  const Case entry = {.op = "dynamic_scatter",
                      .problem = {.shape = {40, 2}, .attributes = {{"voxels", std::int64_t{10}}}}};
  const TestReport report = test_cases(
      std::vector{entry}, kernel_of({R"(head -c 72 /dev/zero > "$1/output/voxel_feats.bin")"}),
      {.outputs = {"voxel_feats"}, .coverage = false, .shrunk_failures = 0});
  CHECK(report.cases[0].failure.value_or(Failure{}).kind == FailureKind::mismatch);
  CHECK_THAT(report.cases[0].reason, ContainsSubstring("9 voxels") && ContainsSubstring("10"));
}

TEST_CASE("a program has default signal handling and a session of its own") {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  const auto previous_handler = std::signal(SIGUSR2, SIG_IGN);
  const auto [command, reason] = GENERATE(table<std::string, std::string>({
      {"kill -USR1 $$; exit 77", fmt::format("signal {}", SIGUSR1)},
      {"kill -USR2 $$; exit 77", fmt::format("signal {}", SIGUSR2)},
      // Fields 1, 6 and 7 are the process, its session and its controlling terminal.
      {"set -- $(cat /proc/$$/stat); echo session=$(($6 - $1)) terminal=$7; exit 77",
       "session=0 terminal=0"},
  }));
  CHECK_THAT(run_program({make_copy_case(2)}, command).cases[0].reason, ContainsSubstring(reason));
  std::signal(SIGUSR2, previous_handler);
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

TEST_CASE("no process of the program outlives its case") {
  const auto [command, seconds, outcome] = GENERATE(table<std::string, double, Outcome>({
      {"sleep 20 & sleep 20", 0.2, Outcome::failed},
      {"exec >&- 2>&-; sleep 20", 0.2, Outcome::failed},
      {"yes", 0.2, Outcome::failed},
      {"sleep 20 & " + kCopy, 10, Outcome::passed},
  }));
  CAPTURE(command);
  test::ProcessMonitor monitor;
  const TestReport report = run_program({make_copy_case(2)}, {command, FileFormat::bin, seconds});
  CHECK(monitor.wait_for_exit());
  CHECK(report.cases[0].outcome == outcome);
  if (const auto& failure = report.cases[0].failure) {
    CHECK(failure->kind == FailureKind::timeout);
    CHECK(failure->log.size() < 5000);
  }
}

TEST_CASE("an interruption, or a work directory that cannot be used, ends the test") {
  test::ProcessMonitor monitor;
  int poll_count = 0;
  const KernelProgram slow = {.command = "sleep 20",
                              .interrupted = [&] { return ++poll_count > 2; }};
  CHECK_THROWS_AS(run_program({make_copy_case(2)}, slow), StopTest);
  CHECK(monitor.wait_for_exit());

  const io::WorkDirectory directory;
  const Kernel misconfigured =
      kernel_of({.command = "true", .work_folder = directory.path() / "absent"});
  CHECK_THROWS_WITH(test_cases(std::vector{make_copy_case(2)}, misconfigured),
                    ContainsSubstring("absent"));
  CHECK_THROWS_WITH(kernel_of({.command = " "}), ContainsSubstring("blank"));
  CHECK_THROWS_WITH(kernel_of({.command = "true", .timeout_seconds = 0}),
                    ContainsSubstring("positive"));
}

TEST_CASE("a kept trial gets a new directory with a safe name, which holds its case") {
  const io::WorkDirectory directory;
  const auto [name, expected] = GENERATE(table<std::string, std::string>({
      {"../../Tail: 5/8", "tail_5_8"},
      {"..", "case"},
      {"尾块 5/8", "尾块_5_8"},
      {repeat_text("块", 100), repeat_text("块", 60)},
      {std::string(500, 'x'), std::string(60, 'x')},
  }));
  Trial trial(make_copy_case(3, name));
  static_cast<void>(trial.output("y"));
  const fs::path first = keep_trial(trial, directory.path() / "kept");
  CHECK(first == directory.path() / ("kept/" + expected));
  CHECK(keep_trial(trial, directory.path() / "kept") == first.string() + "-2");

  CHECK(read_case_list(first / "case.jsonl").at(0).name == name);
  const GoldenFolder stored(first);
  CHECK(test::same_bits(stored.call().input("x"), trial.call().input("x")));
  CHECK(test::doubles_of(stored.golden("y")) == test::doubles_of(trial.call().input("x")));
  CHECK(test::same_bits(read_npy(first / "got/y.npy"), trial.output("y")));
}

}  // namespace
}  // namespace npuref
