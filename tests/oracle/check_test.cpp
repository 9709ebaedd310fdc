#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <npuref/oracle/golden.hpp>
#include <npuref/reference.hpp>
#include <npuref/runtime.hpp>
#include <npuref/testing/catch2.hpp>

#include "oracle/tensor_comparator.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"
#include "support/toy_operator.hpp"

namespace npuref::test {
namespace {

using testing::Passes;

/// 1, 2, 3, ... in 4 rows of 1000, and the toy operator's own result for them.
struct Toy {
  Toy() {
    std::iota(x.begin(), x.end(), 1.0F);
    run(call, got);
  }

  std::vector<float> x = std::vector<float>(4000);
  Call call = ToyOperator::call({x, {4, 1000}});
  Outputs got = guarded_outputs(call);
};

TEST_CASE_METHOD(Toy, "a golden is rounded once, and is zero where it is undefined") {
  Outputs rounded = guarded_outputs(call);
  Outputs unrounded = guarded_outputs(call);
  with_threads(3, [&] { golden(call, rounded, {.unrounded = &unrounded}); });
  CHECK(same_bits(rounded["third"], got["third"]));
  CHECK(same_bits(rounded["copy"], call.input("x")));
  std::vector<double> flags(4000, 0x0A);
  flags.front() = flags.back() = 0;
  CHECK(doubles_of(rounded["flags"]) == flags);
  CHECK(unrounded["third"].values<double>()[3999] == 4000.0 / 3);
  CHECK(unrounded["copy"].values<double>()[3999] == 4000);
  CHECK_FALSE(unrounded["flags"].present());
}

TEST_CASE_METHOD(Toy, "progress rises to the total, and may stop the work") {
  std::vector<std::int64_t> done;
  const Progress record = [&](std::int64_t so_far, std::int64_t /*total*/) {
    done.push_back(so_far);
  };
  const bool checking = GENERATE(false, true);
  const auto work = [&](const Progress& progress) {
    if (!checking) return golden(call, got, {.progress = progress});
    static_cast<void>(check(call, got, {.progress = progress}));
  };
  with_threads(3, [&] { work(record); });
  CHECK(done.size() > 2);
  CHECK(std::ranges::is_sorted(done));
  CHECK(done.back() == 12000);
  CHECK_THROWS_WITH(work([](std::int64_t, std::int64_t) { throw std::runtime_error("stop"); }),
                    "stop");
}

TEST_CASE_METHOD(Toy, "one element past its bound fails, and is reported by its coordinates") {
  CHECK_THAT(check(call, got), Passes());
  got["third"].values<float>()[2999] = 1000.0009F;
  CHECK_THAT(check(call, got), Passes());
  got["third"].values<float>()[2999] = 1000.0011F;
  const Verdict verdict = check(call, got);
  CHECK_FALSE(verdict.passed);
  CHECK(verdict.output("copy").passed);
  CHECK(verdict.output("third").mismatches == 1);
  const Mismatch& worst = verdict.output("third").worst.at(0);
  CHECK(worst.coordinates == std::vector<std::int64_t>{2, 999});
  CHECK(worst.got == 1000.0011F);
  CHECK(worst.expected == 1000);
  CHECK(worst.allowed == 1e-6 * 1000);
  CHECK_THAT(check(call, got, {.intermediates = DType::bf16}), Passes());
}

TEST_CASE_METHOD(Toy, "a copy keeps every bit, but a computed NaN may be any NaN") {
  const auto other_nan = std::bit_cast<float>(0xFFC00123U);
  x[0] = std::numeric_limits<float>::quiet_NaN();
  x[1] = -0.0F;
  run(call, got);
  got["third"].values<float>()[0] = other_nan;
  const CheckOptions options{.rules = {{GENERATE(Rule::bound, Rule::bitwise)}}};
  CHECK_THAT(check(call, got, options), Passes());
  got["copy"].values<float>()[0] = other_nan;
  got["copy"].values<float>()[1] = 0;
  const OutputVerdict copy = check(call, got, options).output("copy");
  CHECK(copy.mismatches == 2);
  CHECK(copy.worst.at(0).got_text == "nan (0xffc00123)");
}

TEST_CASE("an exact answer may say that its NaNs were computed") {
  const std::vector<std::uint32_t> bits = {0x7FC00000, 0xFFC00123};
  const RuleOptions rules{{Rule::bound}};
  TensorComparator judge({.name = "y", .got = {&bits[1], DType::f32, {1}}}, rules);
  const bool computed = GENERATE(false, true);
  judge.add(
      {.count = 1, .bytes = std::as_bytes(std::span(bits)).data(), .computed_nans = computed});
  Verdict verdict;
  judge.report(verdict);
  CHECK(verdict.passed == computed);
}

TEST_CASE("an infinite bound passes a near value, and is inconclusive on any other") {
  const auto [actual, result] = GENERATE(table<float, std::string>(
      {{1.06F, "pass"}, {1.07F, "inconclusive"}, {0, "inconclusive"}, {NAN, "inconclusive"}}));
  const std::vector<float> got = {1, actual};
  const std::vector<double> values = {1, 1};
  const std::vector<double> bounds = {0, std::numeric_limits<double>::infinity()};
  const RuleOptions rules{{Rule::bound}};
  TensorComparator judge({.name = "y", .got = got, .is_operator_output = true}, rules);
  judge.add({.count = 2, .values = values.data(), .bounds = bounds.data()});
  Verdict verdict;
  judge.report(verdict);
  CHECK(get_result_name(verdict) == result);
  CHECK(verdict.outputs.at(0).rule(Rule::bound).figures.at(1).value == 1);
}

TEST_CASE_METHOD(Toy, "undefined bits and elements are skipped") {
  const auto flags = got["flags"].values<std::uint8_t>();
  flags.front() = 0xFF;
  flags[2000] = 0xFA;
  CHECK_THAT(check(call, got), Passes());
  flags[2000] = 0x0B;
  CHECK(check(call, got).output("flags").worst.at(0).index == 2000);
}

TEST_CASE_METHOD(Toy, "outputs that were not given are named, and a flat one is taken") {
  const Verdict verdict = check(call, {{"y", got["third"].values<float>()}});
  CHECK_THAT(verdict, Passes());
  CHECK(verdict.unchecked == std::vector<std::string>{"copy", "flags"});
}

TEST_CASE_METHOD(Toy, "an output of another dtype fails, whatever its values") {
  const std::vector<double> wide(x.begin(), x.end());
  const Verdict verdict = check(call, {{"copy", wide}, {"third", got["third"]}});
  CHECK_FALSE(verdict.passed);
  CHECK(verdict.output("third").passed);
  REQUIRE(verdict.diagnosis.size() == 1);
  CHECK(verdict.diagnosis[0].cause == Cause::wrong_dtype);
}

TEST_CASE_METHOD(Toy, "bad input to check is an error, not a verdict") {
  const std::vector<float> short_one(3999);
  CHECK_THROWS_WITH(check(call, {{"third", short_one}}),
                    ContainsSubstring("toy: third has shape [3999]"));
  CHECK_THROWS_WITH(check(call, NamedTensors()), ContainsSubstring("no output was given"));
  CHECK_THROWS_WITH(check(call, {{"z", x}}), ContainsSubstring("no output named 'z'"));
  CHECK_THROWS_WITH(check(call, {{"third", x}, {"y", x}}), ContainsSubstring("given twice"));
  CHECK_THROWS_WITH(check(call, {{"third", TensorView()}}), ContainsSubstring("not a tensor"));
  CHECK_THROWS_WITH(check(call, got, {.intermediates = DType::i8}),
                    ContainsSubstring("cannot be i8"));
}

TEST_CASE_METHOD(Toy, "rules that are only shown do not decide, and all required ones do") {
  got["third"].values<float>()[2] = 1 + 0x1p-23F;
  const Verdict shown = check(call, got, {.rules = RuleOptions().add("all")});
  CHECK_THAT(shown, Passes());
  CHECK(shown.output("third").rules.size() == all_rules().size() - 1);  // All but `quant`.
  CHECK_FALSE(shown.output("third").rule(Rule::bitwise).passed);
  CHECK_FALSE(shown.output("third").rule(Rule::bitwise).fails_correct_result);
  const Verdict both = check(call, got, {.rules = {{Rule::bound, Rule::bitwise}}});
  CHECK_FALSE(both.passed);
  CHECK(both.output("third").mismatches == 1);
}

TEST_CASE_METHOD(Toy, "a rule that npuref's own result fails too is marked") {
  x[5] = 1e7F;  // A third of it lies 0.083 from the nearest f32, past the hard limit.
  run(call, got);
  const Verdict verdict = check(call, got, {.rules = {{Rule::mixed}}});
  CHECK_FALSE(verdict.passed);
  CHECK(verdict.output("third").rule(Rule::mixed).fails_correct_result);
  CHECK_THAT(to_text(verdict), ContainsSubstring("npuref's own result fails it too"));
}

TEST_CASE_METHOD(Toy, "the levels measure against run's result, or the caller's baseline") {
  CHECK_THAT(check(call, got, {.rules = {{Rule::l2}}}), Passes());
  for (float& value : got["third"].values<float>()) value *= 1.01F;
  CHECK_THAT(check(call, got, {.rules = {{Rule::l2}}}), !Passes());
  CHECK_THAT(check(call, got, {.rules = {{Rule::l2}}, .baseline = {{"third", got["third"]}}}),
             Passes());
}

TEST_CASE("an operator with only a reference is checked under every rule") {
  const auto op =
      make_operator({.name = "negate", .inputs = {{"x", "any shape"}}, .outputs = {{"y"}}},
                    {.reference = [](const BoundCall& bound, ReferenceOutputs& expected) {
                      std::int64_t index = 0;
                      for (const double x : to_float64(bound.input(0)))
                        expected["y"].set(index++, -x);
                    }});
  const std::vector<float> x = {1, 2, 3};
  const std::vector<float> negated = {-1, -2, -3};
  const Call call = Call(*op).set_input("x", x);
  CHECK_THAT(check(call, {{"y", negated}}, {.rules = {.show_all = true}}), Passes());
  const Verdict failed = check(call, {{"y", x}}, {.rules = {{Rule::close}, true}});
  CHECK(failed.output("y").mismatches == 3);
  CHECK_FALSE(failed.output("y").rule(Rule::close).fails_correct_result);
  CHECK(failed.diagnosis.at(0).cores.empty());
  CHECK_THROWS_WITH(check(call, {{"y", x}}, {.rules = {{Rule::l1}}}),
                    ContainsSubstring("give a baseline"));
  CHECK_THAT(check(call, {{"y", negated}}, {.rules = {{Rule::l1}}, .baseline = {{"y", negated}}}),
             Passes());
}

TEST_CASE("an empty call passes under every rule") {
  const Call call = ToyOperator::call({nullptr, DType::f32, {0, 4}});
  std::vector every(all_rules().begin(), all_rules().end());
  std::erase(every, Rule::quant);
  CHECK_THAT(check(call, golden(call), {.rules = {every}}), Passes());
}

}  // namespace
}  // namespace npuref::test
