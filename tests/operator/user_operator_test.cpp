// Operators as a user defines them: with public headers only.
#include <npuref/npuref.hpp>

#include "core/optional.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref {
namespace {

using Integers = std::vector<std::int64_t>;

std::vector<float> to_vector(const TensorView& tensor) {
  return {std::from_range, tensor.values<float>()};
}

// A matrix product, with a reference only.

void compute_product_reference(const BoundCall& call, ReferenceOutputs& expected) {
  const std::vector<double> a = to_float64(call.input("a"));
  const std::vector<double> b = to_float64(call.input("b"));
  const std::int64_t k = call.get_size("K");
  const std::int64_t n = call.get_size("N");
  ExpectedOutput& c = expected["c"];
  for (std::int64_t index = 0; index < call.get_size("M") * n; ++index) {
    BoundedSum sum = expected.make_sum();
    for (std::int64_t i = 0; i < k; ++i) sum.add(a[index / n * k + i] * b[i * n + index % n]);
    c.set(index, sum);
  }
}

std::shared_ptr<const Operator> make_matmul(OperatorParts parts = {
                                                .reference = compute_product_reference}) {
  return make_operator(
      {.name = "matmul",
       .inputs = {{.name = "a", .shape = "[M, K]"}, {.name = "b", .shape = "[K, N]"}},
       .outputs = {{.name = "c", .shape = "[M, N]"}},
       .dtypes = {DType::f32}},
      std::move(parts));
}

/// In f32, from the last term down, over the first `K / step * step` terms.
std::vector<float> multiply(const Call& call, std::int64_t step = 1) {
  const auto a = call.input("a").values<float>();
  const auto b = call.input("b").values<float>();
  const std::int64_t k = call.input("b").shape()[0];
  const std::int64_t n = call.input("b").shape()[1];
  std::vector<float> c(call.input("a").shape()[0] * n);
  for (std::int64_t index = 0; index < std::ssize(c); ++index) {
    for (std::int64_t i = k / step * step - 1; i >= 0; --i)
      c[index] += a[index / n * k + i] * b[i * n + index % n];
  }
  return c;
}

TEST_CASE("an operator with only a reference has goldens and verdicts") {
  const auto op = make_matmul();
  const std::vector<float> a = {1, 2, 3, 4, 5, 6};
  const std::vector<float> b = {1, 0, -1};
  CHECK(to_vector(golden(Call(*op)
                             .set_input("a", TensorView(a, {2, 3}))
                             .set_input("b", TensorView(b, {3, 1})))["c"]) ==
        std::vector<float>{-2, -2});

  const Call call = generate(describe(*op, {DType::f32, {5, 1001}, {{"N", "7"}}}));
  std::vector<float> c = multiply(call);
  CHECK(check(call, {{"c", c}}).passed);
  c[11] += 0.5F;
  const Verdict verdict = check(call, {{"c", c}});
  CHECK((!verdict.passed && !verdict.inconclusive));
  CHECK(verdict.output("c").mismatches == 1);
  CHECK_THAT(to_text(verdict), ContainsSubstring("FAIL"));
  CHECK_THAT(to_html(verdict), ContainsSubstring("matmul"));
  // A bound for 16-bit intermediates is wider.
  CHECK(check(call, {{"c", c}}, {.intermediates = DType::f16}).output("c").mismatches == 0);
  // A named rule needs no CPU kernel either, unless it is measured against a baseline.
  CHECK_FALSE(check(call, {{"c", c}}, {.rules = {.required = {Rule::torch}}}).passed);
  c = multiply(call);
  CHECK_THROWS_WITH(check(call, {{"c", c}}, {.rules = {.required = {Rule::l0}}}),
                    ContainsSubstring("baseline"));
}

TEST_CASE("derived cases test a kernel of an operator that has no planner and is not registered") {
  const std::vector<Case> cases = derive_cases(*make_matmul(), {.max_elements = 1024});
  const auto make_kernel = [](std::int64_t step) {
    return [step](Trial& trial) {
      std::ranges::copy(multiply(trial.call(), step), trial.output("c").values<float>().begin());
    };
  };
  const TestReport correct = test_cases(cases, make_kernel(1));
  INFO(to_text(correct));
  CHECK(correct.ok());
  CHECK(correct.skipped == 0);
  CHECK(std::ranges::any_of(
      cases, [](const Case& entry) { return to_string(entry.problem.attributes.at("N")) == "1"; }));

  const TestReport incorrect = test_cases(cases, make_kernel(8), {.shrunk_failures = 1});
  INFO(to_text(incorrect));
  const auto shrunk = std::ranges::find_if(
      incorrect.cases, [](const CaseResult& result) { return result.shrunk.has_value(); });
  REQUIRE(shrunk != incorrect.cases.end());
  CHECK(require_value(shrunk->shrunk).entry.problem.shape == Shape{1, 1});
  CHECK(to_string(require_value(shrunk->shrunk).entry.problem.attributes.at("N")) == "1");
  CHECK_THAT(to_json(incorrect) + to_junit(incorrect), ContainsSubstring("matmul"));

  const TestReport crashed =
      test_cases(cases, [](Trial&) { throw std::runtime_error("crash"); }, {.shrunk_failures = 0});
  CHECK(crashed.failed == std::ssize(cases));
  const TestReport without_kernel = test_cases(cases);
  CHECK_FALSE(without_kernel.ok());
  CHECK_THAT(to_text(without_kernel), ContainsSubstring("no kernel of its own"));
}

TEST_CASE("an incomplete reference is an error, never a pass") {
  using Function = void (*)(const BoundCall&, ReferenceOutputs&);
  const auto [reference, message] = GENERATE(table<Function, std::string>({
      {+[](const BoundCall&, ReferenceOutputs& out) { out["c"].set(0, 1); },
       "leaves element 1 of c unset"},
      {+[](const BoundCall&, ReferenceOutputs& out) { out["c"].set(4, 1); }, "sets element 4 of c"},
      {+[](const BoundCall&, ReferenceOutputs& out) { out["c"].set(0, 1, -1); }, "the bound -1"},
      {+[](const BoundCall&, ReferenceOutputs& out) { out["d"].set(0, 1); }, "no output named 'd'"},
  }));
  const Call call = generate(
      describe(*make_matmul({.reference = reference}), {DType::f32, {2, 2}, {{"N", "2"}}}));
  const std::vector<float> c(4);
  CHECK_THROWS_WITH(check(call, {{"c", c}}), ContainsSubstring(message));
  CHECK_THROWS_WITH(golden(call), ContainsSubstring(message));
}

// Twelve inputs, outputs and attributes: y[i] = x[i] * scale[i].

constexpr std::size_t kTensorCount = 12;

std::shared_ptr<const Operator> make_foreach_scale() {
  Signature signature{.name = "foreach_scale", .dtypes = {DType::f32}};
  for (std::size_t index = 0; index < kTensorCount; ++index) {
    signature.inputs.push_back({"x" + std::to_string(index)});
    signature.outputs.push_back({"y" + std::to_string(index)});
    signature.attributes.push_back(
        {"scale" + std::to_string(index), AttributeKind::real, 1.5 + static_cast<double>(index)});
  }
  const auto compute_reference = [](const BoundCall& call, ReferenceOutputs& expected) {
    for (std::size_t index = 0; index < kTensorCount; ++index) {
      ExpectedOutput& y = expected[call.op().outputs[index].name];
      for (std::int64_t element = 0; const double x : to_float64(call.input(index)))
        y.set(element++, x * call.call().real(index));
    }
  };
  const auto run_kernel = [](const BoundCall& call, const Outputs& outputs) {
    for (std::size_t index = 0; index < kTensorCount; ++index) {
      std::ranges::transform(call.input(index).values<float>(),
                             outputs[index].values<float>().begin(),
                             [&](float x) { return x * call.call().real(index); });
    }
  };
  return make_operator(signature, {.reference = compute_reference, .cpu_kernel = run_kernel});
}

TEST_CASE("an operator may have more than eight inputs, outputs and attributes") {
  const auto op = make_foreach_scale();
  const Call call = generate(describe(*op, {DType::f32, {3, 50}, {{"scale11", "-2"}}}));
  for (std::size_t index = 1; index < kTensorCount; ++index)
    CHECK(to_vector(call.input(index)) != to_vector(call.input(index - 1)));
  const Outputs outputs = run(call);
  CHECK(outputs["y11"].values<float>()[7] == -2 * call.input("x11").values<float>()[7]);
  CHECK(to_vector(golden(call)["y11"]) == to_vector(outputs["y11"]));
  CHECK(check(call, outputs).passed);
  outputs["y10"].values<float>()[7] += 1;
  const Verdict verdict = check(call, outputs);
  CHECK(verdict.output("y10").mismatches == 1);
  CHECK(verdict.output("y11").passed);

  const TestReport report = test_cases(derive_cases(*op, {.max_elements = 256}));
  INFO(to_text(report));
  CHECK(report.ok());
}

// A list attribute that decides the output's shape, and an exact integer output.

TEST_CASE("a list attribute and a bind function give an output's shape") {
  const auto bind = [](BoundCall& call) {
    const Shape& x = call.input("x").shape();
    Integers extents(std::from_range, x.extents());
    for (const std::int64_t axis : call.call().integers("axes")) {
      if (axis < 0 || axis >= std::ssize(extents)) throw Error("an axis is out of range");
      extents[axis] = 1;
    }
    call.outputs[0].value().shape = Shape(extents);
  };
  const auto count_positives = [](const BoundCall& call, ReferenceOutputs& expected) {
    const Shape& y = call.outputs[0].value().shape;
    const std::int64_t column_count = call.get_size("columns");
    std::vector<double> counts(y.elements());
    for (std::int64_t index = 0; const double x : to_float64(call.input("x"))) {
      counts[index / column_count % y[0] * y[1] + index % column_count % y[1]] += x > 0 ? 1 : 0;
      ++index;
    }
    for (std::int64_t index = 0; index < y.elements(); ++index)
      expected["y"].set(index, counts[index]);
  };
  register_operator(make_operator({.name = "count_positives",
                                   .inputs = {{.name = "x", .shape = "[rows, columns]"}},
                                   .outputs = {{.name = "y", .shape = "?", .dtypes = {DType::i32}}},
                                   .attributes = {{"axes", AttributeKind::integer_list, "1"}}},
                                  {.bind = bind, .reference = count_positives}));

  const std::vector<float> x = {1, -1, 1, 1, -1, -1};
  Call call = Call("count_positives").set_input("x", TensorView(x, {2, 3}));
  CHECK(std::ranges::equal(golden(call)["y"].values<std::int32_t>(), std::vector{2, 1}));
  CHECK(std::ranges::equal(
      golden(call.set_attribute("axes", Integers{0}))["y"].values<std::int32_t>(),
      std::vector{2, 0, 1}));
  const std::vector<std::int32_t> off_by_one = {2, 1, 1};
  CHECK_FALSE(check(call, {{"y", off_by_one}}).passed);
  const test::TemporaryDirectory directory;
  write_golden_folder(call, directory / "golden");
  const GoldenFolder stored(directory / "golden");
  CHECK(stored.call().integers("axes") == Integers{0});
  CHECK(check(stored.call(), {{"y", stored.golden("y")}}).passed);
  CHECK_THROWS_WITH(golden(call.set_attribute("axes", "2")),
                    "count_positives: an axis is out of range");

  const std::vector<Case> cases = {parse_case(
      R"({"op": "count_positives", "dtype": "f16", "shape": [4, 9], "attrs": {"axes": [0, 1]}})")};
  CHECK(parse_case(to_json_line(cases.at(0))).problem.attributes.at("axes") ==
        AttributeValue(Integers{0, 1}));
  CHECK(test_cases(cases, [](Trial& trial) {
          trial.output("y").values<std::int32_t>()[0] =
              static_cast<std::int32_t>(std::ranges::count_if(
                  to_float64(trial.call().input("x")), [](double value) { return value > 0; }));
        }).ok());
}

// An in-place output, with a planner and a device kernel: cache[position[0]] += row.

void add_row(const Call& call, std::span<float> cache) {
  const auto row = call.input("row").values<float>();
  const auto target =
      cache.subspan(call.input("position").values<std::int32_t>()[0] * row.size(), row.size());
  std::ranges::transform(row, target, target.begin(), std::plus());
}

struct UpdateTilingData {
  std::uint32_t columns_per_core;

  static RecordLayout layout() {
    static constexpr std::array kFields = {
        FieldInfo{"columns_per_core", DType::u32, 0, "elements"}};
    return kFields;
  }
};

Plan plan_update(const BoundCall& call) {
  const std::int64_t column_count = call.get_size("D");
  if (column_count > 512) throw NoPlanError("D is above 512");
  Plan planned{.tiling = Tiling::of(UpdateTilingData{16}), .strategy = "columns"};
  planned.tiling.tiling_key = column_count % 16 == 0 ? 1 : 2;
  planned.tiling.block_dim = (column_count + 15) / 16;
  return planned;
}

sim::Report launch_update(const BoundCall& call, const Tiling& tiling, const Outputs& outputs) {
  sim::Launch launch(call.call().platform(), tiling.block_dim);
  const sim::Global row = launch.input("row", call.input("row"));
  const sim::Global cache = launch.output("cache", outputs["cache"], sim::Initially::given);
  const std::int64_t column_count = call.get_size("D");
  const std::int64_t row_offset = call.input("position").values<std::int32_t>()[0] * column_count;
  launch.phase([&](sim::Core& core) {
    const std::int64_t first = core.index() * tiling.get("columns_per_core");
    const std::int64_t count = std::min<std::int64_t>(16, column_count - first);
    const auto make_copy = [&](std::int64_t offset) {
      return sim::Copy{
          .kind = sim::CopyKind::padded, .gm_offset_bytes = 4 * offset, .burst_bytes = 4 * count};
    };
    const sim::Buffer addend = core.allocate("addend", 64);
    const sim::Buffer total = core.allocate("total", 64);
    core.copy_in(addend, row, make_copy(first));
    core.copy_in(total, cache, make_copy(row_offset + first));
    const auto old_values = core.read<float>(total, count);
    std::ranges::transform(core.read<float>(addend, count), old_values,
                           core.write<float>(total, count).begin(), std::plus());
    core.copy_out(cache, total, make_copy(row_offset + first));
  });
  return launch.finish();
}

std::shared_ptr<const Operator> make_cache_update() {
  const auto compute_reference = [](const BoundCall& call, ReferenceOutputs& expected) {
    const std::vector<double> cache = to_float64(call.input("cache"));
    std::int64_t index = call.input("position").values<std::int32_t>()[0] * call.get_size("D");
    for (const double addend : to_float64(call.input("row"))) {
      expected["cache"].set(index, cache[index] + addend);
      ++index;
    }
  };
  return make_operator({.name = "cache_update",
                        .inputs = {{.name = "cache", .shape = "[S, D]"},
                                   {.name = "row", .shape = "[D]"},
                                   {.name = "position",
                                    .shape = "[1]",
                                    .dtypes = {DType::i32},
                                    .domain = ValueDomain{.index_into = "S"}}},
                        .outputs = {{.name = "cache", .updates = "cache"}},
                        .dtypes = {DType::f32},
                        .dimensions = {{.name = "S", .min = 1}, {.name = "D", .min = 1}}},
                       {.reference = compute_reference,
                        .cpu_kernel =
                            [](const BoundCall& call, const Outputs& outputs) {
                              add_row(call.call(), outputs[0].values<float>());
                            },
                        .planner = plan_update,
                        .device_kernel = launch_update});
}

TEST_CASE("an in-place output updates its input, or a copy of it") {
  const auto op = make_cache_update();
  const std::vector<float> original = {1, 2, 3, 4};
  const std::vector<float> expected = {1, 2, 13, 24};
  std::vector<float> cache = original;
  const std::vector<float> row = {10, 20};
  const std::vector<std::int32_t> position = {1};
  Call call(*op);
  call.set_input("cache", TensorView(cache, {2, 2}))
      .set_input("row", TensorView(row))
      .set_input("position", TensorView(position));
  CHECK(to_vector(run(call)["cache"]) == expected);
  CHECK(to_vector(golden(call)["cache"]) == expected);
  CHECK(check(call, {{"cache", expected}}).passed);
  const std::vector<float> clobbered = {0, 2, 13, 24};
  CHECK_FALSE(check(call, {{"cache", clobbered}}).passed);

  Outputs in_place(*op);
  in_place.set("cache", {cache, {2, 2}});
  CHECK_THROWS_WITH(golden(call, in_place), ContainsSubstring("overlaps input cache"));
  REQUIRE(cache == original);
  if (GENERATE(false, true)) {
    CHECK_FALSE(simulate(call, in_place).has_fault());
  } else {
    run(call, in_place);
  }
  CHECK(cache == expected);
  CHECK_THROWS_WITH(check(call, in_place), ContainsSubstring("before the update"));
}

TEST_CASE("a user's planner and device kernel serve plan, simulate and derived cases") {
  const auto op = make_cache_update();
  const Call call = generate(describe(*op, {DType::f32, {3, 40}}));
  Plan planned = plan(call);
  CHECK(planned.tiling.block_dim == 3);
  CHECK_THAT(to_text(call, planned) + to_json(call, planned),
             ContainsSubstring("columns_per_core"));
  Outputs outputs(*op);
  CHECK(simulate(call, outputs).findings.empty());
  CHECK(check(call, outputs).passed);

  Tiling overlapping = parse_tiling(call, R"({"fields": {"columns_per_core": 8}})");
  const sim::Report report = simulate(call, overlapping, outputs);
  CHECK(report.has(sim::FindingKind::race));
  CHECK(report.differences.size() == 1);

  const std::vector<Case> cases = derive_cases(*op, {.max_elements = 2048});
  const TestReport self_test = test_cases(cases);
  INFO(to_text(self_test));
  CHECK(self_test.ok());
  for (const std::int64_t key : {1, 2})
    CHECK(std::ranges::contains(self_test.cases, key, &CaseResult::tiling_key));
  // A trial's in-place output starts as a copy of the input.
  CHECK(test_cases(cases, [](Trial& trial) {
          add_row(trial.call(), trial.output("cache").values<float>());
        }).ok());
}

}  // namespace
}  // namespace npuref
