#include <algorithm>
#include <string>
#include <vector>

#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/io/kernel_program.hpp>
#include <npuref/reference.hpp>
#include <npuref/sim/report.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref {
namespace {

using Integers = std::vector<std::int64_t>;

/// y[m, n] = x[m] * weight[n] + the sum of `offsets`, for weights from 1 to 9.
Signature make_signature(const std::string& name) {
  return {
      .name = name,
      .inputs = {{.name = "x", .shape = "[M]"},
                 {.name = "weight", .shape = "[N]", .dtypes = {DType::i32}, .domain = {{1, 9}}}},
      .outputs = {{.name = "y", .shape = "[M, N]"}},
      .attributes = {{"offsets", AttributeKind::integer_list, Integers{}}},
      .dtypes = {DType::f32}};
}

std::vector<double> compute_products(const Call& call) {
  const auto offset =
      static_cast<double>(std::ranges::fold_left(call.integers("offsets"), 0L, std::plus()));
  std::vector<double> products;
  for (const double x : to_float64(call.input("x"))) {
    for (const double weight : to_float64(call.input("weight")))
      products.push_back(x * weight + offset);
  }
  return products;
}

void compute_reference(const BoundCall& bound, ReferenceOutputs& expected) {
  std::int64_t index = 0;
  for (const double value : compute_products(bound.call())) {
    expected["y"].set(index++, value, expected.get_rounding_bound(value, 2));
  }
}

void write_products(const Call& call, const Tensor& y, float error = 0) {
  std::ranges::transform(compute_products(call), y.values<float>().begin(),
                         [&](double value) { return static_cast<float>(value) + error; });
}

void run_correct_kernel(Trial& trial) { write_products(trial.call(), trial.output("y")); }

/// Its operator is not registered, and lives only as long as the case.
Case make_case(OperatorParts parts = {.reference = compute_reference}) {
  return {.op = "outer",
          .problem = {.shape = {20}, .attributes = {{"N", std::int64_t{30}}}},
          .definition = make_operator(make_signature("outer"), std::move(parts))};
}

TEST_CASE("a kernel is tested against an operator that has only a reference") {
  const std::vector cases = {make_case()};
  const TestReport report = test_cases(cases, run_correct_kernel, {.outputs = {"y"}});
  CHECK(report.ok());
  CHECK_THAT(to_text(report), ContainsSubstring("npuref has no plan for outer"));

  const test::TemporaryDirectory directory;
  TestOptions options;
  options.keep = [&](const Trial& trial, CaseResult&) { keep_trial(trial, directory / "kept"); };
  options.rules.add(GENERATE("bound", "torch", "all"));
  const Kernel faulty = [](Trial& trial) {
    write_products(trial.call(), trial.output("y"),
                   trial.call().input("weight").elements() > 4 ? 1 : 0);
  };
  const CaseResult failed = test_cases(cases, faulty, options).cases.at(0);
  CHECK(failed.failure.value_or(Failure{}).kind == FailureKind::mismatch);
  const Problem smallest = failed.shrunk.value_or(Shrunk{}).entry.problem;
  CHECK(smallest.shape == Shape{1});
  CHECK(smallest.attributes == Attributes{{"N", std::int64_t{5}}});
  CHECK(directory.listing().contains("kept/outer_f32_20/golden/y.npy"));

  const TestReport crashed =
      test_cases(cases, kernel_of({"echo N=$NPUREF_ATTR_N; exit 9"}), {.shrunk_failures = 0});
  CHECK(crashed.failed == 1);
  CHECK_THAT(crashed.cases[0].reason, ContainsSubstring("status 9: N=30"));
}

TEST_CASE("a part that a test needs and the operator lacks is an error that names it") {
  CHECK_THAT(test_cases(std::vector{make_case()}).error, ContainsSubstring("no kernel of its own"));
  CHECK_THAT(test_cases(std::vector{make_case({})}, run_correct_kernel).error,
             ContainsSubstring("no reference"));
  CHECK_THAT(
      test_cases(std::vector{make_case()}, run_correct_kernel, {.rules = {{Rule::l1}}}).error,
      ContainsSubstring("no CPU kernel"));
}

TEST_CASE("without a kernel, each kernel of the operator must pass, with any bits") {
  const auto [cpu_error, device_error, log] =
      GENERATE(table<std::optional<float>, std::optional<float>, std::string>({
          {0.0F, std::nullopt, ""},
          {std::nullopt, 0.0F, ""},
          {0.0F, 1e-7F, ""},
          {1.0F, 0.0F, "CPU kernel"},
          {0.0F, 1.0F, "device kernel"},
          {std::nullopt, 1.0F, "device kernel"},
      }));
  OperatorParts parts{.reference = compute_reference};
  if (cpu_error) {
    parts.cpu_kernel = [error = *cpu_error](const BoundCall& bound, const Outputs& outputs) {
      write_products(bound.call(), outputs[0], error);
    };
  }
  if (device_error) {
    parts.planner = [](const BoundCall&) { return Plan{}; };
    parts.device_kernel = [error = *device_error](const BoundCall& bound, const Tiling&,
                                                  const Outputs& outputs) {
      write_products(bound.call(), outputs[0], error);
      return sim::Report{};
    };
  }
  Case entry = make_case(parts);
  // From 1 to 2, 1e-7 is one step of f32 and within the bound; beyond 2 it changes nothing.
  entry.inputs.distributions["x"] = {.low = 1, .high = 2};
  const TestReport report =
      test_cases(std::vector{entry}, {.coverage = false, .shrunk_failures = 0});
  CAPTURE(to_text(report));
  CHECK(report.ok() == log.empty());
  CHECK_THAT(report.cases[0].failure.value_or(Failure{}).log, ContainsSubstring(log));
}

TEST_CASE("an in-place output starts as the input that it updates") {
  const auto op = make_operator(
      {.name = "clear_first", .inputs = {{"x"}}, .outputs = {{.name = "y", .updates = "x"}}},
      {.reference = [](const BoundCall&, ReferenceOutputs& expected) { expected["y"].set(0, 0); }});
  const std::vector<Case> cases = {{.op = op->name, .problem = {.shape = {9}}, .definition = op}};
  CHECK(test_cases(cases, [](Trial& trial) { trial.output("y").values<float>()[0] = 0; }).ok());
}

TEST_CASE("each list format can name a registered operator") {
  static const Operator* const op = &register_operator(
      make_operator(make_signature("listed_outer"), {.reference = compute_reference}));
  const std::string text = GENERATE(
      R"({"op":"listed_outer","dtype":"f32","shape":[4],"attrs":{"N":3,"offsets":[1,2]},)"
      R"("values":{"weight":{"uniform":[1,2]}}})",
      "op_name;input_shapes;input_dtypes;attributes\n"
      "listed_outer;((4,),(3,));('float32','int32');{'offsets': (1, 2)}",
      R"([{"aclnn_name":"aclnnListedOuter","inputs":[)"
      R"({"name":"x","type":"tensor","dtype":"fp32","shape":[4],"range_values":[0,1]},)"
      R"({"name":"weight","type":"tensor","dtype":"int32","shape":[3],"range_values":[-5,2]},)"
      R"([{"name":"offsets","type":"attrs","range_values":1},)"
      R"({"name":"offsets","type":"attrs","range_values":2}]]}])");
  const std::vector<Case> cases = parse_case_list(text, "list");
  REQUIRE(cases.at(0).error.value_or("").empty());
  CHECK(cases[0].op == op->name);
  CHECK(cases[0].problem.attributes ==
        Attributes{{"N", std::int64_t{3}}, {"offsets", Integers{1, 2}}});
  CHECK(cases[0].inputs.distributions.at("weight").low == 1);
  CHECK(cases[0].inputs.distributions.at("weight").high == 2);
  CHECK(test_cases(std::vector{parse_case(to_json_line(cases[0]))}, run_correct_kernel).ok());
}

}  // namespace
}  // namespace npuref
