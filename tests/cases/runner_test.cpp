#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <npuref/cases/test.hpp>
#include <npuref/runtime.hpp>

#include "support/catch.hpp"

namespace npuref {
namespace {

Case make_norm_case(const Shape& shape, std::string name = {}) {
  return {.name = std::move(name), .op = "deep_norm", .problem = {.shape = shape}};
}

/// Rows of 9, 10, 11, ... elements.
std::vector<Case> make_widening_cases(std::int64_t count) {
  std::vector<Case> cases;
  cases.reserve(count);
  for (std::int64_t index = 0; index < count; ++index)
    cases.push_back(make_norm_case({6, 9 + index}));
  return cases;
}

void run_correctly(Trial& trial) {
  Outputs outputs = trial.outputs();
  run(trial.call(), outputs);
}

/// Corrupts the last element unless rows are aligned to blocks, or shorter than one.
void run_with_tail_bug(Trial& trial) {
  run_correctly(trial);
  const std::int64_t width = trial.call().input("gamma").elements();
  if (width > 8 && width % 8 != 0) trial.output("y").values<float>().back() += 1;
}

TestOptions make_quick_options() { return {.coverage = false}; }

std::vector<std::size_t> get_positions(const TestReport& report) {
  std::vector<std::size_t> positions;
  positions.reserve(report.cases.size());
  for (const CaseResult& result : report.cases) positions.push_back(result.position);
  return positions;
}

TEST_CASE("npuref passes its own check, with run alone where the device has no plan") {
  Case unplanned = make_norm_case({4, 33});
  unplanned.problem.platform = find_platform("ascend950");
  const std::vector cases = {make_norm_case({100, 133}), unplanned, make_norm_case({0, 8})};
  const TestReport report = test_cases(cases, make_quick_options());
  CHECK(report.ok());
  CHECK(report.passed == 3);
  CHECK(report.cases[0].tiling_key.has_value());
  CHECK(report.cases[0].entry.name == "deep_norm_f32_100x133");
  CHECK_THAT(to_text(report),
             ContainsSubstring("4x33): npuref has no plan for deep_norm on ascend950") &&
                 ContainsSubstring("0x8): the planner rejects the problem"));
}

TEST_CASE("each way for a kernel to go wrong fails that case only") {
  const auto [kind, message, bad] = GENERATE(table<FailureKind, std::string, Kernel>({
      {FailureKind::mismatch, "y has 1 of 60 wrong", run_with_tail_bug},
      {FailureKind::mismatch, "mean has 6 of 6 wrong",
       [](Trial& trial) { static_cast<void>(trial.outputs()); }},
      {FailureKind::bad_output, "did not produce output mean", [](Trial&) {}},
      {FailureKind::bad_output, "61",
       [](Trial& trial) {
         run_correctly(trial);
         trial.set_output("y", Tensor(DType::f32, {61}));
       }},
      {FailureKind::error, "launch failed", [](Trial&) { throw Error("launch failed"); }},
      {FailureKind::timeout, "hung",
       [](Trial&) { throw KernelFailure(FailureKind::timeout, "hung"); }},
  }));
  CAPTURE(message);
  const Kernel kernel = [&bad = bad](Trial& trial) {
    trial.entry().problem.shape == Shape{6, 10} ? bad(trial) : run_correctly(trial);
  };
  const TestReport report = test_cases(make_widening_cases(3), kernel, make_quick_options());
  CHECK_FALSE(report.ok());
  CHECK(report.passed == 2);
  const CaseResult& failed = report.cases[1];
  REQUIRE(failed.failure);
  CHECK(failed.failure.value_or(Failure{}).kind == kind);
  CHECK_THAT(failed.reason, ContainsSubstring(message));
}

TEST_CASE("a case that is excluded is skipped with its reason, and a test of only those fails") {
  const auto [reason, entry] = GENERATE(table<std::string, Case>({
      {"disabled", {.op = "deep_norm", .skip_reason = "disabled"}},
      {"limit of 1000", make_norm_case({20, 20})},
      {"no f16 yet", {.op = "deep_norm", .problem = {.dtype = DType::f16, .shape = {2, 8}}}},
  }));
  const Kernel kernel = [](Trial&) { throw SkipCase("no f16 yet"); };
  const TestReport report = test_cases(std::vector{entry}, kernel, {.max_case_bytes = 1000});
  CHECK(report.skipped == 1);
  CHECK_FALSE(report.ok());
  CHECK(report.coverage.empty());
  CHECK_THAT(report.cases[0].reason, ContainsSubstring(reason));
  CHECK_THAT(to_text(report), ContainsSubstring("nothing was checked"));
  CHECK_THAT(to_junit(report), ContainsSubstring("errors=\"1\""));
}

TEST_CASE("a case that is meant to run but cannot is an error, and the others still run") {
  const auto [reason, entry] = GENERATE(table<std::string, Case>({
      {"line 3: odd", {.op = "deep_norm", .error = "line 3: odd"}},
      {"deep_nrom", {.op = "deep_nrom"}},
      {"epsilom",
       {.op = "deep_norm", .problem = {.shape = {2, 8}, .attributes = {{"epsilom", 1.0}}}}},
      {"i32", {.op = "deep_norm", .problem = {.dtype = DType::i32, .shape = {2, 8}}}},
      {"default limit", make_norm_case({1 << 20, 1 << 20})},
      // Its bounds are those of the data, and so are invalid only once there is data.
      {"finite",
       {.op = "histc",
        .problem = {.shape = {9}},
        .inputs = {.distributions = {{"x", {.specials = {INFINITY}}}}}}},
  }));
  const TestReport report =
      test_cases(std::vector{entry, make_norm_case({2, 8})}, run_correctly, make_quick_options());
  CHECK_FALSE(report.ok());
  CHECK(report.passed == 1);
  CHECK(report.errors == 1);
  CHECK(report.skipped == 0);
  CHECK_THAT(report.error, ContainsSubstring("case 1, ") && ContainsSubstring(reason));
  CHECK_THAT(to_text(report), ContainsSubstring("ERROR case 1") && ContainsSubstring("FAIL: "));
  CHECK_THAT(to_junit(report), ContainsSubstring("<error type=\"error\""));
  CHECK(nlohmann::json::parse(to_json(report))["verdict"] == "fail");
}

TEST_CASE("an inconclusive case is no pass in any report, and a failure takes precedence") {
  // The squares overflow f32, so a correct kernel may give NaN, as an incorrect one does.
  Case overflowing = make_norm_case({2, 8}, "overflow");
  overflowing.inputs.distributions["x"] = {.low = -1e20, .high = 1e20};
  const Kernel kernel = [](Trial& trial) {
    run_with_tail_bug(trial);
    if (trial.entry().name != "overflow") return;
    for (const char* name : {"y", "rstd"})
      std::ranges::fill(trial.output(name).values<float>(), NAN);
  };
  std::vector cases = {make_norm_case({2, 8}), overflowing};
  const TestReport report = test_cases(cases, kernel, make_quick_options());
  CHECK_FALSE(report.ok());
  CHECK(report.is_inconclusive());
  CHECK(report.cases[1].outcome == Outcome::inconclusive);
  CHECK_THAT(to_text(report), ContainsSubstring("INCONCLUSIVE case 2, overflow") &&
                                  ContainsSubstring("INCONCLUSIVE: 1 passed"));
  CHECK_THAT(to_junit(report), ContainsSubstring(R"(failures="0" errors="1")") &&
                                   ContainsSubstring("<error type=\"inconclusive\""));
  const auto json = nlohmann::json::parse(to_json(report));
  CHECK(json["pass"] == false);
  CHECK(json["verdict"] == "inconclusive");
  CHECK(json["inconclusive"] == 1);
  CHECK(json["cases"][1]["status"] == "inconclusive");
  CHECK(json["cases"][1]["check"]["pass"] == false);

  cases.push_back(make_norm_case({2, 9}));
  const TestReport failed = test_cases(cases, kernel, make_quick_options());
  CHECK(failed.inconclusive == 1);
  CHECK_FALSE(failed.is_inconclusive());
  CHECK(nlohmann::json::parse(to_json(failed))["verdict"] == "fail");
}

TEST_CASE("a verdict's warnings are in every report") {
  TestOptions options = make_quick_options();
  options.rules = {.required = {Rule::close}, .atol = 1e-3, .ratio = 0.1};
  const TestReport report =
      test_cases(std::vector{make_norm_case({2, 9})}, run_with_tail_bug, options);
  CHECK(report.ok());
  const std::vector<std::string>& expected = report.cases[0].warnings;
  REQUIRE(expected.size() == 1);
  CHECK_THAT(expected[0], ContainsSubstring("1 of 18"));
  CHECK(nlohmann::json::parse(to_json(report))["cases"][0]["warnings"] == expected);
  CHECK_THAT(to_text(report), ContainsSubstring("warning 1 (deep_norm_f32_2x9): " + expected[0]));
  CHECK_THAT(to_junit(report), ContainsSubstring("<system-out>warning: "));
}

TEST_CASE("the rules that are only shown are reported for a case that passes") {
  TestOptions options = make_quick_options();
  options.rules.add("all");
  const TestReport report = test_cases(std::vector{make_norm_case({64, 64})}, options);
  CHECK(report.ok());
  CHECK_THAT(to_text(report), ContainsSubstring("y does not pass bitwise"));
}

TEST_CASE("an empty list fails") { CHECK_FALSE(test_cases({}).ok()); }

TEST_CASE("only the outputs that are named are checked") {
  TestOptions options = make_quick_options();
  options.outputs = {"y"};
  const Kernel y_alone = [](Trial& trial) { trial.set_output("y", run(trial.call())["y"]); };
  CHECK(test_cases(make_widening_cases(2), y_alone, options).ok());
  CHECK(test_cases(make_widening_cases(2), y_alone, make_quick_options()).failed == 2);
}

TEST_CASE("a name that only another operator of the list has skips no case") {
  TestOptions options = make_quick_options();
  options.outputs = {"mean", "y"};
  const std::vector cases = {make_norm_case({2, 8}),
                             Case{.op = "histc", .problem = {.shape = {50}}}};
  CHECK(test_cases(cases, run_correctly, options).passed == 2);
  options.outputs = {"mean"};
  CHECK(test_cases(cases, run_correctly, options).skipped == 1);
}

TEST_CASE("filters and shards select cases") {
  const std::vector cases = {make_norm_case({2, 8}, "tail[3]"),
                             make_norm_case({2, 8}, "tail3"),
                             make_norm_case({2, 8}, "idle cores"),
                             make_norm_case({2, 8}, "long tail"),
                             make_norm_case({2, 8}),
                             make_norm_case({2, 8}, "尾块 1")};
  using Positions = std::vector<std::size_t>;
  auto [options, expected] = GENERATE(table<TestOptions, Positions>({
      {{.filters = {"tail"}}, {0, 1, 3}},
      {{.filters = {"l[3]", "i*cor?s"}}, {0, 2}},
      {{.filters = {"f32_2x8"}}, {4}},
      {{.shard = {1, 2}}, {0, 2, 4}},
      {{.shard = {2, 2}}, {1, 3, 5}},
      {{.filters = {"尾? 1"}}, {5}},
      {{.filters = {"*l*l"}}, {3}},
      {{.filters = {"tail"}, .shard = {1, 2}}, {0, 3}},
  }));
  options.coverage = false;
  CHECK(get_positions(test_cases(cases, options)) == expected);
}

TEST_CASE("invalid options are rejected before any case runs") {
  const auto [word, options] = GENERATE(table<std::string, TestOptions>({
      {"0 jobs", {.jobs = 0}},
      {"shard 0/2", {.shard = {0, 2}}},
      {"shard 3/2", {.shard = {3, 2}}},
      {"'6x99' matches no case", {.filters = {"6x9", "6x99"}}},
      {"rtol", {.rules = {.rtol = -1}}},
      {"intermediates", {.intermediates = DType::i8}},
  }));
  CHECK_THROWS_WITH(test_cases(make_widening_cases(2), options), ContainsSubstring(word));
}

TEST_CASE("the report is the same for any number of jobs") {
  const auto get_reports = [](std::int64_t jobs) {
    TestOptions options = make_quick_options();
    options.jobs = jobs;
    TestReport report = test_cases(make_widening_cases(40), run_with_tail_bug, options);
    CHECK(report.failed == 35);
    report.seconds = 0;
    return to_json(report) + to_text(report);
  };
  CHECK(get_reports(1) == get_reports(5));
}

TEST_CASE("jobs run together only while their tensors fit the memory allowed") {
  // Each case has 3 x 64 x 64 floats and a little more: about 50,000 bytes.
  const auto [parallel_bytes, expected] =
      GENERATE(table<std::int64_t, int>({{1000, 1}, {110'000, 2}, {1 << 30, 4}}));
  std::atomic<int> running = 0;
  std::atomic<int> max_running = 0;
  const Kernel kernel = [&, expected = expected](Trial& trial) {
    const int now = ++running;
    for (int seen = max_running; seen < now && !max_running.compare_exchange_weak(seen, now);) {
    }
    int waits = 0;
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    } while (max_running < expected && ++waits < 1000);
    run_correctly(trial);
    --running;
  };
  const TestOptions options = {.jobs = 4, .parallel_bytes = parallel_bytes, .coverage = false};
  CHECK(test_cases(std::vector(12, make_norm_case({64, 64})), kernel, options).ok());
  CHECK(max_running == expected);
}

TEST_CASE("jobs run together whatever the thread count, each with a stack of at least 8 MiB") {
  constexpr int kJobCount = 8;
  std::atomic<int> started_count = 0;
  const Kernel kernel = [&](Trial& trial) {
    std::array<volatile char, std::size_t{6} << 20> locals;
    for (std::size_t offset = 0; offset < locals.size(); offset += 4096) locals[offset] = 1;
    ++started_count;
    for (int wait_count = 0; started_count < kJobCount && wait_count < 5000; ++wait_count) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (started_count == kJobCount) run_correctly(trial);
  };
  const TestOptions options = {.jobs = kJobCount, .coverage = false, .shrunk_failures = 0};
  with_threads(3, [&] { CHECK(test_cases(make_widening_cases(kJobCount), kernel, options).ok()); });
}

TEST_CASE("by default a kernel stays on the caller's thread") {
  const Kernel kernel = [caller = std::this_thread::get_id()](Trial& trial) {
    if (std::this_thread::get_id() == caller) run_correctly(trial);
  };
  CHECK(test_cases(make_widening_cases(20), kernel, make_quick_options()).passed == 20);
}

TEST_CASE("a few failures are shrunk and kept, distinct ones first, however many fail") {
  std::vector<Case> cases(300, make_norm_case({50, 3, 21}));
  cases.push_back(make_norm_case({2, 5000}));
  int calls = 0;
  const Kernel kernel = [&](Trial& trial) {
    ++calls;
    if (trial.call().input("gamma").elements() > 4500) throw Error("too wide");
    run_with_tail_bug(trial);
  };
  std::vector<std::string> kept;
  TestOptions options = {.coverage = false, .shrunk_failures = 2};
  options.keep = [&](const Trial& trial, CaseResult& result) {
    kept.push_back(std::to_string(result.position) + to_string(trial.call().input("x").shape()));
  };
  CHECK(test_cases(cases, kernel, options).failed == 301);
  CHECK(kept == std::vector<std::string>{"0[1, 9]", "300[1, 4501]"});
  CHECK(calls < 301 + 100);
}

TEST_CASE("a failure that does not come again stays a failure, and is called out") {
  bool first = true;
  const Kernel kernel = [&](Trial& trial) {
    std::exchange(first, false) ? run_with_tail_bug(trial) : run_correctly(trial);
  };
  const TestReport report = test_cases(make_widening_cases(1), kernel, make_quick_options());
  CHECK(report.failed == 1);
  CHECK_THAT(to_text(report), ContainsSubstring("vary from run to run"));
}

TEST_CASE("StopTest and the progress callback end the test") {
  TestOptions options = {.jobs = GENERATE(1, 3)};
  std::atomic<int> calls = 0;
  const Kernel stopping = [&](Trial&) {
    ++calls;
    throw StopTest("no device");
  };
  CHECK_THROWS_WITH(test_cases(make_widening_cases(50), stopping, options), "no device");
  CHECK(calls <= 3);
  options.progress = [](const TestProgress& progress) {
    if (progress.done == 4) throw std::logic_error("enough");
  };
  CHECK_THROWS_WITH(test_cases(make_widening_cases(50), run_correctly, options), "enough");
}

TEST_CASE("a test that stops reports the cases that finished, and where it stopped") {
  TestReport partial;
  TestOptions options = make_quick_options();
  options.on_stop = [&](const TestReport& report) { partial = report; };
  const Kernel kernel = [](Trial& trial) {
    if (trial.entry().problem.shape[1] == 11) throw StopTest("no device");
    run_correctly(trial);
  };
  CHECK_THROWS_AS(test_cases(make_widening_cases(4), kernel, options), StopTest);
  CHECK(partial.passed == 2);
  CHECK(partial.errors == 2);
  CHECK(partial.error == "the test stopped at case 3, deep_norm_f32_6x11: no device");
}

TEST_CASE("the report names the keys that the checked cases never reached") {
  const TestReport report = test_cases(make_widening_cases(2));
  REQUIRE(report.coverage.size() == 1);
  CHECK(report.coverage[0].reached_keys == std::vector{report.cases[0].tiling_key.value_or(-1)});
  CHECK_FALSE(report.coverage[0].missed_keys.empty());
  CHECK_FALSE(report.coverage[0].missed_boundaries.empty());
}

TEST_CASE("users' text stays text in JSON and JUnit reports") {
  const std::string name = "</testcase> \"a\" & \x01 \u00e9";
  const Kernel kernel = [](Trial& trial) {
    trial.log = std::string(100'000, '.') + "]]> \xff\x1b[0m \uFFFF";
    throw Error("<b>\nsecond line");
  };
  const TestOptions options = {.coverage = false, .shrunk_failures = 0};
  const TestReport report =
      test_cases(std::vector(2, make_norm_case({2, 8}, name)), kernel, options);

  const auto json = nlohmann::json::parse(to_json(report));
  CHECK(json["failed"] == 2);
  CHECK(json["cases"][0]["name"] == name);
  CHECK(json["cases"][0]["reason"] == "<b>");

  const std::string xml = to_junit(report);
  CHECK(xml.size() < 10'000);
  CHECK_THAT(xml, ContainsSubstring("\"&#60;/testcase&#62; &#34;a&#34; &#38; \uFFFD \u00e9\""));
  CHECK_THAT(xml, ContainsSubstring("\u00e9 #2\""));
  CHECK_THAT(xml, ContainsSubstring("]]&#62; \uFFFD\uFFFD[0m \uFFFD"));
  CHECK_THAT(xml, ContainsSubstring("second line"));
}

}  // namespace
}  // namespace npuref
