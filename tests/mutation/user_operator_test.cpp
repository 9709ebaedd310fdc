// Operators that the test defines, never registers, and gives no planner.

#include <cmath>
#include <set>

#include <npuref/half.hpp>
#include <npuref/reference.hpp>

#include "core/optional.hpp"
#include "mutation/harness.hpp"

namespace npuref::test {
namespace {

/// c = scale * (a @ b) + bias, with an optional ReLU.
std::shared_ptr<const Operator> make_matmul() {
  const auto reference = [](const BoundCall& bound, ReferenceOutputs& outputs) {
    const std::vector<double> a = to_float64(bound.input("a"));
    const std::vector<double> b = to_float64(bound.input("b"));
    const std::vector<double> bias = read_values(bound.input("bias"));
    const std::int64_t depth = bound.get_size("K");
    const std::int64_t width = bound.get_size("N");
    const double scale = bound.call().real("scale");
    const bool has_relu = bound.call().flag("relu");
    ExpectedOutput& c = outputs["c"];
    for (std::int64_t index = 0; index < bound.outputs[0]->shape.elements(); ++index) {
      BoundedSum sum = outputs.make_sum();
      for (std::int64_t k = 0; k < depth; ++k)
        sum.add(a[index / width * depth + k] * b[k * width + index % width]);
      const double product = scale * sum.get_value();
      const double value = product + (bias.empty() ? 0 : bias[index % width]);
      c.set(index, has_relu && value < 0 ? 0 : value,
            scale * sum.get_bound() +
                outputs.get_rounding_bound(std::abs(product) + std::abs(value)));
    }
  };
  return make_operator({.name = "matmul",
                        .inputs = {{.name = "a", .shape = "[..., M, K]"},
                                   {.name = "b", .shape = "[K, N]"},
                                   {.name = "bias", .shape = "[N]", .condition = "has_bias"}},
                        .outputs = {{.name = "c", .shape = "[..., M, N]"}},
                        .attributes = {{"scale", AttributeKind::real, 1.0},
                                       {"relu", AttributeKind::flag, false},
                                       {"has_bias", AttributeKind::flag, false}},
                        .dtypes = {DType::f32, DType::f16}},
                       {.reference = reference});
}

void run_matmul(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  const std::vector<float> a = read_floats(call.input("a"));
  const std::vector<float> b = read_floats(call.input("b"));
  const std::vector<float> bias = read_floats(call.input("bias"));
  const Shape& shape = call.input("a").shape();
  const std::int64_t depth = call.input("b").shape()[0];
  const std::int64_t width = call.input("b").shape()[1];
  const std::int64_t height = shape[shape.rank() - 2];
  std::int64_t summed = depth;
  if (fault == "the partial last tile of K is lost" && depth > 128) summed = depth / 128 * 128;
  if (fault == "a full last tile of K is lost" && depth % 64 == 0 && depth > 0) summed -= 64;
  if (fault == "K is limited to 4096") summed = std::min<std::int64_t>(depth, 4096);
  const float scale = fault == "scale is the default" ? 1 : call.real("scale");
  const bool has_relu = call.flag("relu") && (fault != "the bias skips the ReLU" || bias.empty());
  const bool is_transposed = fault == "b is read transposed";
  const bool rounds = fault == "the sum accumulates in f16";
  std::vector<float> c(trial.output("c").elements());
  for (std::int64_t row = 0; row * width < std::ssize(c); ++row) {
    std::int64_t source_row = row;
    if (fault == "every batch reads the first") source_row %= height;
    if (fault == "M has 8 bits") source_row = row - row % height + row % height % 256;
    if (fault == "only one batch axis is read" && shape.rank() > 3) source_row %= shape[0] * height;
    const std::int64_t written =
        fault == "a tail of one column is lost" && width % 16 == 1 && width > 1 ? width - 1
        : fault == "N = 1 writes nothing" && width == 1                         ? 0
                                                                                : width;
    const bool indexes_rows = fault == "the bias is indexed by row";
    for (std::int64_t column = 0; column < written; ++column) {
      float sum = 0;
      for (std::int64_t k = 0; k < summed; ++k) {
        sum +=
            a[source_row * depth + k] * b[is_transposed ? column * depth + k : k * width + column];
        if (rounds) sum = float(half(sum));
      }
      const float value =
          scale * sum + (bias.empty() ? 0 : bias[indexes_rows ? row % width : column]);
      c[row * width + column] = has_relu && value < 0 ? 0 : value;
    }
  }
  if (fault != "K = 0 writes nothing" || depth > 0) write_output(trial, "c", c);
}

TEST_CASE("derived cases detect the faults of a matrix product") {
  const std::vector<std::string_view> each_dtype = {"f32", "f16"};
  // The cases alone keep the operator alive.
  const std::vector<Case> cases = derive_cases(*make_matmul(), {.max_elements = 40000});
  check_mutations(cases, run_matmul,
                  {{"the partial last tile of K is lost", each_dtype},
                   {"a full last tile of K is lost", each_dtype},
                   {"K is limited to 4096", each_dtype},
                   {"M has 8 bits", each_dtype},
                   {"a tail of one column is lost", each_dtype},
                   {"N = 1 writes nothing", each_dtype},
                   {"b is read transposed", each_dtype},
                   {"every batch reads the first", each_dtype},
                   {"only one batch axis is read", each_dtype},
                   {"the sum accumulates in f16", each_dtype},
                   {"scale is the default", each_dtype},
                   {"the bias is indexed by row", each_dtype},
                   {"the bias skips the ReLU", each_dtype},
                   {"K = 0 writes nothing"}});
}

TEST_CASE("a failure of an unregistered operator is shrunk") {
  const std::vector<Case> cases =
      derive_cases(*make_matmul(), {.dtypes = {DType::f32}, .max_elements = 2000});
  const TestReport report =
      test_cases(cases, [](Trial& trial) { run_matmul(trial, "b is read transposed"); },
                 {.outputs = {"c"}, .shrunk_failures = 1});
  const auto shrunk = std::ranges::find_if(
      report.cases, [](const CaseResult& each) { return each.shrunk.has_value(); });
  REQUIRE(shrunk != report.cases.end());
  CHECK(to_string(describe(require_value(shrunk->shrunk).entry).input("b").shape()) == "[2, 2]");
}

/// y[i] = table[indices[i]], whose rows are a multiple of 8 and at most 64 wide.
std::shared_ptr<const Operator> make_gather() {
  const auto reference = [](const BoundCall& bound, ReferenceOutputs& outputs) {
    const std::vector<double> table = to_float64(bound.input("table"));
    const std::vector<double> indices = to_float64(bound.input("indices"));
    const std::int64_t width = bound.get_size("width");
    ExpectedOutput& y = outputs["y"];
    for (std::int64_t index = 0; index < std::ssize(indices) * width; ++index) {
      y.set(index, table[std::llround(indices[index / width]) * width + index % width]);
    }
  };
  return make_operator({.name = "gather",
                        .inputs = {{.name = "table", .shape = "[rows, width]"},
                                   {.name = "indices",
                                    .shape = "[count]",
                                    .dtypes = {DType::i32, DType::i64},
                                    .domain = ValueDomain{.index_into = "rows"}}},
                        .outputs = {{.name = "y", .shape = "[count, width]"}},
                        .dtypes = {DType::f16},
                        .dimensions = {{.name = "width", .min = 8, .max = 64, .multiple_of = 8}}},
                       {.reference = reference});
}

void run_gather(Trial& trial, std::string_view fault) {
  const TensorView& table = trial.call().input("table");
  const TensorView& indices = trial.call().input("indices");
  const std::vector<double> values = read_values(table);
  const std::int64_t width = table.shape()[1];
  const DType dtype = fault == "i64 indices are read as i32" ? DType::i32 : indices.dtype();
  std::vector<double> y;
  for (std::int64_t index = 0; index < indices.elements(); ++index) {
    std::int64_t row = std::llround(read_element(dtype, indices.data(), index));
    if (fault == "the last row is out of range" && row > 0 && row + 1 == table.shape()[0]) row = 0;
    if (fault == "an index has 8 bits") row %= 256;
    y.append_range(std::span(values).subspan(row * width, width));
    if (fault == "the widest row loses an element" && width == 64) y.back() = 0;
  }
  write_output(trial, "y", y);
}

TEST_CASE("derived cases obey a signature's constraints and value domains") {
  const auto gather = make_gather();
  const std::vector<Case> cases =
      derive_cases(*gather, {.max_elements = 20000, .random_cases = 20});
  check_mutations(cases, run_gather,
                  {{"i64 indices are read as i32"},
                   {"the last row is out of range"},
                   {"an index has 8 bits"},
                   {"the widest row loses an element"}});
  std::set<std::int64_t> widths;
  for (const Case& entry : cases) widths.insert(entry.problem.shape[1]);
  CHECK(std::ranges::includes(std::set<std::int64_t>{8, 16, 24, 32, 40, 48, 56, 64}, widths));
  CHECK(widths.contains(8));
  CHECK_THROWS_WITH(derive_cases(*gather, {.max_elements = 7}),
                    ContainsSubstring("allow more elements"));
  CHECK_THROWS_AS(derive_hazards(*gather), NoPlanError);
}

}  // namespace
}  // namespace npuref::test
