#include <cmath>

#include <npuref/error.hpp>
#include <npuref/ops/deep_norm_block.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;

DeepNormBlockArgs make_args(const Call& tensors, const DeepNormTiling& tiling) {
  return {tensors.input("x"),
          tensors.input("gx"),
          tensors.input("beta"),
          tensors.input("gamma"),
          0.25F,
          0x1p-10F,
          tiling};
}

/// The first `kept` of every `pitch` values.
Values unpadded(const Values& values, std::size_t pitch, std::size_t kept) {
  Values result;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (at % pitch < kept) result.push_back(values[at]);
  }
  return result;
}

}  // namespace

TEST_CASE("deep_norm_block's tiling data for a precomputed problem") {
  const auto planned = plan<DeepNormTiling>(
      {DType::f32, {4, 4, 64}, {{"stack_bytes", std::int64_t{8874}}, {"basic_block", true}}});
  CHECK(planned.record.tmpBufSize == 2218);
  CHECK(planned.record.meanVarRoundSize == 8);  // 11 rows fit.
  CHECK(planned.record.loopRound == 2);
  CHECK(planned.record.lastDimValueBack == 0x1p-6F);
  CHECK(planned.figures.front().second == 896);
  CHECK(planned.tiling.bytes().size() == 104);
}

TEST_CASE("deep_norm_block's planner rejects or flags what the vendor's does") {
  const auto planned = [](const Shape& shape, const Attributes& attributes = {}) {
    return plan(describe("deep_norm_block", {DType::f32, shape, attributes}));
  };
  CHECK(planned({2, 8, 64, 4}).hazard);
  CHECK(planned({1, 536870920, 8}, {{"stack_bytes", std::int64_t{4096}}}).hazard);
  CHECK_THROWS_WITH(planned({4, 4, 12}), ContainsSubstring("multiple of 8"));
  CHECK_THROWS_WITH(planned({1, 9, 64}, {{"basic_block", true}}), ContainsSubstring("basic block"));
  CHECK_THROWS_WITH(planned({1, 8, 8}, {{"stack_bytes", std::int64_t{159}}}),
                    ContainsSubstring("needs 160"));
  CHECK_THROWS_WITH(run(describe("deep_norm_block", {DType::f32, {1, 8, 8}})),
                    ContainsSubstring("it has no CPU kernel; use plan"));
}

TEST_CASE("deep_norm_block is right with full rounds, a remainder and padding") {
  const DType dtype = GENERATE(DType::f32, DType::f16);
  const std::int64_t columns = GENERATE(1, 41, 48);
  const std::int64_t stack_bytes = GENERATE(704, 2500, 100000);
  CAPTURE(to_string(dtype), columns, stack_bytes);
  const Shape shape{2, 7, 48};
  const Call tensors = seeded("deep_norm", {dtype, shape});
  const auto planned =
      plan<DeepNormTiling>({dtype, shape, {{"original_h", columns}, {"stack_bytes", stack_bytes}}});
  const auto kept = [&](const char* name) { return unpadded(input(tensors, name), 48, columns); };
  NormResult exact =
      layer_norm(scaled_sum(0.25, kept("x"), kept("gx")), kept("gamma"), kept("beta"), 0x1p-10);
  Values padded_y(shape.elements());
  for (std::size_t at = 0; at < exact.y.size(); ++at) {
    padded_y[at / columns * 48 + at % columns] = exact.y[at];
  }
  for (double& rstd : exact.rstd) rstd = 1 / (rstd * rstd) - 0x1p-10;

  const DeepNormBlockResult actual = deep_norm_block(make_args(tensors, planned.record));
  check_close(actual.y, padded_y);
  check_close(actual.mean, exact.mean);
  check_close(actual.variance, exact.rstd);
  for_each_isa([&] {
    const Tensor y = guarded(actual.y.spec());
    deep_norm_block(make_args(tensors, planned.record), {.y = y});
    CHECK(same_bits(y, actual.y));
  });
}

TEST_CASE("deep_norm_block rejects tiling data with any field changed") {
  const Call tensors = seeded("deep_norm", {DType::f16, {2, 7, 48}});
  const Plan planned = plan(
      describe("deep_norm_block", {DType::f16, {2, 7, 48}, {{"stack_bytes", std::int64_t{2500}}}}));
  for (const FieldInfo& field : planned.tiling.layout()) {
    CAPTURE(field.name);
    Tiling changed = planned.tiling;
    changed.set(field.name, field.name == "tmpBufSize" ? 100 : changed.get(field.name) + 1);
    CHECK_THROWS_AS(deep_norm_block(make_args(tensors, changed.as<DeepNormTiling>())), Error);
  }
}

TEST_CASE("deep_norm_block rounds epsilon to f16") {
  const Tensor row = tensor_of(DType::f16, {16}, Values(16, 1));
  const TensorView x(row.data(), DType::f16, {1, 1, 16});
  const DeepNormTiling tiling = plan<DeepNormTiling>({DType::f16, x.shape()}).record;
  CHECK(std::isnan(doubles_of(deep_norm_block({x, x, row, row, 1, 1e-8F, tiling}).y)[0]));
  CHECK(doubles_of(deep_norm_block({x, x, row, row, 1, 1e-6F, tiling}).y)[0] == 1);
}

}  // namespace npuref
