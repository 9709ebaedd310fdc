#include <atomic>
#include <thread>

#include <npuref/npuref.hpp>

#include "core/optional.hpp"
#include "operator/binder.hpp"
#include "support/catch.hpp"

namespace npuref {
namespace {

using Integers = std::vector<std::int64_t>;

TensorView make_placeholder(const Shape& shape, DType dtype = DType::f32) {
  return {nullptr, dtype, shape};
}

Call make_call(const Operator& op, const std::vector<Shape>& shapes) {
  Call call(op);
  for (std::size_t index = 0; index < shapes.size(); ++index)
    call.set_input(index, make_placeholder(shapes[index]));
  return call;
}

Shape infer_shape(const Call& call, std::size_t output = 0) {
  const OutputSpecs specs = infer_outputs(call);
  return require_value(specs[output]).shape;
}

Signature make_matmul_signature(std::string name = "batched_matmul") {
  return {.name = std::move(name),
          .inputs = {{.name = "a", .shape = "[..., M, K]"}, {.name = "b", .shape = "[K, N]"}},
          .outputs = {{.name = "c", .shape = "[..., M, N]"}}};
}

TEST_CASE("named dimensions validate the inputs and give the outputs") {
  const auto op = make_operator(make_matmul_signature(), {});
  CHECK(infer_shape(make_call(*op, {{2, 3}, {3, 5}})) == Shape{2, 5});
  CHECK(infer_shape(make_call(*op, {{7, 4, 2, 3}, {3, 5}})) == Shape{7, 4, 2, 5});
  CHECK(infer_shape(make_call(*op, {{2, 0}, {0, 5}})) == Shape{2, 5});
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{2, 3}, {4, 5}})),
                    "batched_matmul: b has shape [4, 5], but must be [3, N] to match a; pass a "
                    "tensor of that shape");
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{3}, {3, 5}})),
                    ContainsSubstring("a has shape [3], but must be [batch..., M, K]"));
  CHECK_THROWS_AS(infer_outputs(make_call(*op, {{2, 3}})), TypeError);
  CHECK_THROWS_WITH(
      infer_outputs(make_call(*op, {{2, 3}}).set_input("b", make_placeholder({3, 5}, DType::f16))),
      ContainsSubstring("b has dtype f16, but must be f32 to match a"));
  CHECK_THROWS_WITH(infer_outputs(describe(*op, {DType::i8, {2, 3}, {{"N", "1"}}})),
                    ContainsSubstring("convert it to one of f32, f16, bf16"));
}

TEST_CASE("a dimension that the primary shape lacks is a describing attribute") {
  const auto op = make_operator(make_matmul_signature(), {});
  const Call described = describe(*op, {DType::f16, {6, 2, 3}, {{"N", "5"}}});
  CHECK(described.input("b").spec() == TensorSpec{DType::f16, {3, 5}});
  CHECK(problem_of(make_call(*op, {{2, 3}, {3, 9}})).attributes ==
        Attributes{{"N", std::int64_t{9}}});
  CHECK_THROWS_WITH(describe(*op, {DType::f16, {2, 3}}),
                    ContainsSubstring("attribute N is required without inputs"));
  CHECK_THROWS_WITH(describe(*op, {DType::f16, {2, 3}, {{"N", "-1"}}}),
                    ContainsSubstring("N is -1, but must be at least 0"));
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{2, 3}, {3, 9}}).set_attribute("N", "8")),
                    ContainsSubstring("must be [3, 8] to match a, N"));
}

TEST_CASE("a variadic dimension of a second input is an integer-list attribute") {
  const auto op = make_operator({.name = "gather",
                                 .inputs = {{.name = "table", .shape = "[rows, D]"},
                                            {.name = "ids",
                                             .shape = "[tokens...]",
                                             .dtypes = {DType::i32, DType::i64},
                                             .domain = ValueDomain{.index_into = "rows"}}},
                                 .outputs = {{.name = "y", .shape = "[tokens..., D]"}}},
                                {});
  const Call call = generate(describe(*op, {DType::f32, {3, 4}, {{"tokens", "[20, 5]"}}}));
  CHECK(infer_shape(call) == Shape{20, 5, 4});
  CHECK(problem_of(call).attributes.at("tokens") == AttributeValue(Integers{20, 5}));
  const auto [min, max] = std::ranges::minmax(call.input("ids").values<std::int32_t>());
  CHECK(min == 0);
  CHECK(max == 2);

  const Integers ids = {0, 3};
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{3, 4}}).set_input("ids", TensorView(ids))),
                    ContainsSubstring("element 1 of ids is 3, but must be from 0 to 2"));
  CHECK_THROWS_WITH(generate(describe(*op, {DType::f32, {0, 4}, {{"tokens", "2"}}})),
                    ContainsSubstring("no value is valid for ids"));
}

TEST_CASE("generated values lie in a half-open domain") {
  const auto [domain, low, high] = GENERATE(table<ValueDomain, float, float>(
      {{{.min = 0}, 0, 10}, {{.min = 100}, 100, 110}, {{.max = -7}, -17, -7}}));
  const auto op = make_operator(
      {.name = "log", .inputs = {{.name = "x", .domain = domain}}, .outputs = {{"y"}}}, {});
  const Call call = generate(describe(*op, {DType::f32, {1000}}));
  const auto [min, max] = std::ranges::minmax(call.input("x").values<float>());
  CHECK((min >= low && min < low + 1 && max <= high && max > high - 1));
}

TEST_CASE("dimensions have constraints, and may be derived") {
  const auto op = make_operator(
      {.name = "gate",
       .inputs = {{.name = "x", .shape = "[..., W]"}, {.name = "scale", .shape = "[H]"}},
       .outputs = {{.name = "y", .shape = "[..., H]"}},
       .dimensions = {{.name = "W", .min = 2, .max = 64, .multiple_of = 2},
                      {.name = "H",
                       .derive = [](const BoundCall& call) { return call.get_size("W") / 2; }}}},
      {});
  CHECK(op->attributes.empty());
  CHECK(describe(*op, {DType::f32, {3, 8}}).input("scale").shape() == Shape{4});
  CHECK(infer_shape(make_call(*op, {{3, 8}, {4}})) == Shape{3, 4});
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{3, 8}, {8}})), ContainsSubstring("must be [4]"));
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{7}, {3}})),
                    ContainsSubstring("W, a dimension of x, is 7, but must be a multiple of 2"));
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{0}, {0}})), ContainsSubstring("at least 2"));
  CHECK_THROWS_WITH(infer_outputs(make_call(*op, {{66}, {33}})), ContainsSubstring("at most 64"));
}

TEST_CASE("an input may differ from its shape by axes of extent 1") {
  const auto [description, x, gamma, rstd, expected_rank] =
      GENERATE(table<std::string, Shape, Shape, Shape, std::int64_t>({
          {"flat statistics", {3, 8}, {8}, {3}, 1},
          {"extra unit axes", {3, 8}, {8}, {1, 3, 1, 1}, 1},
          {"a gamma for broadcasting", {2, 3, 8}, {1, 1, 8}, {2, 3}, 1},
          {"a gamma of higher rank than x", {3, 8}, {1, 1, 8, 1}, {3, 1}, 1},
          {"two normalised axes", {3, 2, 4}, {1, 2, 4}, {3}, 2},
          {"one row, and scalar statistics", {1, 8}, {8}, {}, 1},
      }));
  CAPTURE(description);
  const Call exact =
      generate(describe("deep_norm_grad", {DType::f32, x, {{"gamma_rank", expected_rank}}}));
  Call call = exact;
  call.set_attribute("gamma_rank", {}).set_input("gamma", exact.input("gamma").reshape(gamma));
  call.set_input("rstd", exact.input("rstd").reshape(rstd));
  CHECK(problem_of(call).attributes.at("gamma_rank") == AttributeValue(expected_rank));
  const Outputs actual = run(call);
  const Outputs expected = run(exact);
  for (std::size_t index = 0; index < 4; ++index) {
    CHECK(actual[index].spec() == expected[index].spec());
    CHECK(std::ranges::equal(actual[index].values<float>(), expected[index].values<float>()));
  }
  CHECK(check(call, actual).passed);
}

TEST_CASE("unit axes never excuse another order of extents, or an ambiguous shape") {
  Call call = describe("deep_norm_grad", {DType::f32, {2, 3, 8}});
  CHECK_THROWS_WITH(infer_outputs(call.set_input("rstd", make_placeholder({3, 2, 1}))),
                    ContainsSubstring("must be [2, 3, 1] to match dy"));
  CHECK_THROWS_WITH(infer_outputs(call.set_input("rstd", make_placeholder({6, 1}))),
                    ContainsSubstring("reshape it"));
  CHECK_NOTHROW(infer_outputs(call.set_input("rstd", make_placeholder({6}))));
  const auto op = make_operator(make_matmul_signature(), {});
  CHECK(infer_shape(make_call(*op, {{2, 3}, {3}})) == Shape{2, 1});
  CHECK(infer_shape(make_call(*op, {{2, 3}, {1, 3, 5, 1}})) == Shape{2, 5});
  CHECK(infer_shape(make_call(*op, {{2, 1}, {5}})) == Shape{2, 5});
  CHECK_THROWS_AS(describe("dynamic_scatter", {DType::f32, {5}}), Error);
}

TEST_CASE("the sizes of raw inputs determine the describing attributes") {
  const auto deduce = [](const Operator& op, const Shape& shape,
                         const InputByteCounts& byte_counts) {
    return problem_of(describe(op, {DType::f32, shape}, byte_counts)).attributes;
  };
  const Attributes norm = deduce(find_operator("add_layer_norm"), {2, 3, 4}, {96, 96, 48, 48, 96});
  CHECK(to_string(norm.at("gamma_rank")) == "2");
  CHECK(to_string(norm.at("bias_shape")) == "x1");
  CHECK(to_string(deduce(find_operator("add_layer_norm_grad"), {2, 4}, {{}, {}, {}, {}, {}, {}, 32})
                      .at("has_dsum")) == "true");
  CHECK(to_string(
            deduce(find_operator("dynamic_scatter_grad"), {10, 3}, {84, {}, 40}).at("voxels")) ==
        "7");
  CHECK(to_string(deduce(*make_operator(make_matmul_signature(), {}), {2, 3}, {24, 60}).at("N")) ==
        "5");
}

TEST_CASE("an integer list is read from text") {
  const AttributeInfo axes{.name = "axes", .kind = AttributeKind::integer_list};
  for (const char* text : {"0,-2", "[0, -2]", " (0, -2,) "})
    CHECK(coerce(axes, text) == AttributeValue(Integers{0, -2}));
  CHECK(coerce(axes, std::int64_t{3}) == AttributeValue(Integers{3}));
  CHECK(coerce(axes, "[]") == AttributeValue(Integers{}));
  CHECK(to_string(AttributeValue(Integers{0, -2})) == "[0, -2]");
  for (const char* text : {"0,,2", "1.5", "[0", "x"})
    CHECK_THROWS_AS(coerce(axes, text), TypeError);
  CHECK_THROWS_AS(coerce({.name = "k", .kind = AttributeKind::integer}, Integers{1}), TypeError);
}

TEST_CASE("an inconsistent signature is rejected") {
  using Change = void (*)(Signature&);
  const auto [change, message] = GENERATE(table<Change, std::string>({
      {+[](Signature& s) { s.name = "../x"; }, "not an identifier"},
      {+[](Signature& s) { s.inputs[1].aliases = {"a"}; }, "input name 'a' is used twice"},
      {+[](Signature& s) { s.outputs.clear(); }, "at least one entry"},
      {+[](Signature& s) { s.inputs[1].shape = "[K, N + 1]"; }, "derive function"},
      {+[](Signature& s) { s.inputs[1].shape = "[K..., N]"; }, "another kind of dimension"},
      {+[](Signature& s) { s.inputs[1].shape = "[p..., q...]"; }, "ambiguous"},
      {+[](Signature& s) { s.inputs[1].shape = "?"; }, "only an output"},
      {+[](Signature& s) { s.outputs[0].shape = "?"; }, "no bind function"},
      {+[](Signature& s) { s.outputs[0].updates = "z"; }, "no input named 'z'"},
      {+[](Signature& s) { s.inputs[0].optional = true; }, "name another as primary"},
      {+[](Signature& s) { s.dimensions = {{"Q"}}; }, "dimension Q must appear in a shape"},
      {+[](Signature& s) { s.attributes = {{"N", AttributeKind::real}}; }, "change its kind"},
  }));
  Signature signature = make_matmul_signature();
  CHECK_THROWS_WITH((change(signature), make_operator(signature, {})), ContainsSubstring(message));
}

TEST_CASE("a missing part is an error that names it") {
  const auto op = make_operator(make_matmul_signature(), {});
  const Call call = generate(describe(*op, {DType::f32, {2, 3}, {{"N", "2"}}}));
  Outputs outputs(*op);
  CHECK_THROWS_WITH(run(call), ContainsSubstring("batched_matmul: it has no CPU kernel"));
  CHECK_THROWS_WITH(golden(call), ContainsSubstring("no reference"));
  CHECK_THROWS_WITH(check(call, outputs), ContainsSubstring("no reference"));
  CHECK_THROWS_WITH(plan(call), ContainsSubstring("no planner"));
  CHECK_THROWS_AS(plan(call), NoPlanError);
  CHECK_THROWS_WITH(simulate(call, outputs), ContainsSubstring("no device kernel"));
  CHECK_THROWS_WITH(run(Call("deep_norm_block")), ContainsSubstring("no CPU kernel; use plan"));
}

TEST_CASE("a call keeps its operator alive") {
  auto op = make_operator(make_matmul_signature(std::string(40, 'm')), {});
  const std::weak_ptr<const Operator> observer = op;
  std::optional<Call> call = make_call(*op, {{2, 3}, {3, 5}});
  op.reset();
  CHECK(call->op().name == std::string(40, 'm'));
  CHECK(infer_shape(*call) == Shape{2, 5});
  call.reset();
  CHECK(observer.expired());
  CHECK(find_operator("deep_norm").share().use_count() == 0);
}

TEST_CASE("each name is registered once, from any number of threads") {
  constexpr int kNameCount = 50;
  const std::span<const Operator* const> before = operators();
  std::atomic<int> success_count = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int index = 0; index < kNameCount; ++index) {
        try {
          register_operator(
              make_operator(make_matmul_signature("product_" + std::to_string(index)), {}));
          ++success_count;
        } catch (const Error&) {
          static_cast<void>(find_operator("Product" + std::to_string(index)));
        }
      }
    });
  }
  threads.clear();
  CHECK(success_count == kNameCount);
  CHECK(operators().size() == before.size() + kNameCount);
  CHECK(before.front()->name == "add_layer_norm");
  CHECK(describe("product_7", {DType::f32, {2, 3}, {{"N", "4"}}}).input("b").shape() ==
        Shape{3, 4});
  CHECK_THROWS_WITH(register_operator(make_operator(make_matmul_signature("HistogramV2"), {})),
                    ContainsSubstring("already refers to operator histogram"));
}

TEST_CASE("an operand array keeps its values as it grows, is copied and is moved") {
  const std::size_t size = GENERATE(0, 1, 8, 9, 20);
  OperandArray<std::string> values;
  for (std::size_t index = 0; index < size; ++index) values[index] = std::string(30 + index, 'x');
  OperandArray<std::string> copy = values;
  OperandArray<std::string> assigned(12);
  assigned = std::move(values);
  const OperandArray<std::string> moved = std::move(copy);
  CHECK(assigned == moved);
  REQUIRE(moved.size() == size);
  for (std::size_t index = 0; index < size; ++index) CHECK(moved[index].size() == 30 + index);
  CHECK(moved[size].empty());
}

}  // namespace
}  // namespace npuref
