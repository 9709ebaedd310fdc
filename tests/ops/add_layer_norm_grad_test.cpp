#include <vector>

#include <npuref/error.hpp>
#include <npuref/ops/add_layer_norm_grad.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>
#include <npuref/tiling/read.hpp>

#include "support/catch.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;

constexpr std::string_view kOp = "add_layer_norm_grad";

Platform with(std::int64_t cores, std::int64_t ub_bytes, SocFamily family = SocFamily::ascend910b) {
  return {"test", family, cores, ub_bytes};
}

void check_against_loops(const Problem& problem) {
  CAPTURE(to_string(problem.dtype), to_string(problem.shape));
  const Call call = seeded(kOp, problem);
  const Outputs actual = run_everywhere(call);
  NormGradients exact =
      layer_norm_grad(input(call, "dy"), scaled_sum(1, input(call, "x1"), input(call, "x2")),
                      input(call, "gamma"), {{}, input(call, "mean"), input(call, "rstd")});
  if (call.input("dsum").present()) exact.dz = scaled_sum(1, exact.dz, input(call, "dsum"));
  check_close(actual["dx"], exact.dz);
  check_close(actual["dgamma"], exact.dgamma);
  check_close(actual["dbeta"], exact.dbeta);
}

}  // namespace

TEST_CASE("add_layer_norm_grad's tiling data for a precomputed problem") {
  const auto planned = plan<AddLayerNormGradRecord>({.dtype = DType::f16,
                                                     .shape = {4, 128, 1024},
                                                     .attributes = {{"deterministic", true}},
                                                     .platform = with(48, 196608)});
  CHECK(planned.record.numCore == 47);
  CHECK(planned.record.nAvailInUb == 7);
  CHECK(planned.record.nInUbTotalNormTail == 4);
  CHECK(planned.record.nAvailInUbTail == 6);
  CHECK(planned.tiling.tiling_key == 20);
  CHECK(planned.tiling.block_dim == 48);
  CHECK(planned.tiling.workspace_bytes == 37748736 + 8 * 47 * 1024);
  CHECK(planned.ub_peak_bytes == 185344);
  CHECK(packed_bytes(planned.tiling.layout()) == 124);
}

TEST_CASE("add_layer_norm_grad's hazards are found without allocating") {
  const auto [dtype, shape, platform, reason] =
      GENERATE(table<DType, Shape, Platform, std::string>({
          {DType::f16, {4294967295, 1}, with(40, 196608), "row count"},
          {DType::f16, {41943040, 4096}, with(40, 196608), "element count"},
          {DType::f32, {1, 2147483649}, with(40, 196608), "cost of a row"},
          {DType::f16, {4, 1024}, with(40, 2048), "no width"},
          {DType::f16, {64, 6144}, with(64, 253952, SocFamily::ascend950), "258624 bytes"},
      }));
  const Plan planned = plan(describe(kOp, {.dtype = dtype, .shape = shape, .platform = platform}));
  CHECK_THAT(planned.hazard.value_or(""), ContainsSubstring(reason));
}

TEST_CASE("add_layer_norm_grad is right on every key and at every tail") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const bool dsum = GENERATE(false, true);
  const Attributes atomic = {{"has_dsum", dsum}};
  const Attributes merged = {{"has_dsum", dsum}, {"deterministic", true}};
  for (const int columns : {3, 7, 8, 9, 15, 16, 17, 33, 63, 65, 126}) {
    check_against_loops({dtype, {71, columns}, atomic, with(3, 16384)});
  }
  const Platform small = with(3, 8192);
  const std::int64_t chunk =
      plan<AddLayerNormGradRecord>({dtype, {7, 1000}, atomic, small}).record.dInnerLength;
  for (const std::int64_t columns : {3 * chunk - 1, 3 * chunk, 3 * chunk + 1}) {
    check_against_loops({dtype, {7, columns}, atomic, small});
  }
  check_against_loops({dtype, {40, 1001}, merged, with(2, 196352)});
  check_against_loops({dtype, {5, 9001}, merged, with(3, 253952, SocFamily::ascend950)});
  check_against_loops({dtype, {2, 3, 4, 5}, {{"has_dsum", dsum}, {"gamma_rank", std::int64_t{3}}}});
}

TEST_CASE("add_layer_norm_grad adds in one order under every schedule") {
  check_against_loops({.shape = {3, 70001}, .platform = with(2, 196352)});
  check_against_loops({DType::f32, {400, 65}, {{"deterministic", true}}, with(200, 196352)});
  check_against_loops({DType::f16, {20, 65}, {{"deterministic", true}}, find_platform("310p")});
  static_cast<void>(run_everywhere(seeded(kOp, {DType::f16, {1500, 2203}})));
}

TEST_CASE("add_layer_norm_grad keeps its column sums in f32") {
  Call call = seeded(kOp, {DType::bf16, {512, 4}});
  call.set_input("dy", tensor_of(DType::bf16, {512, 4}, Values(2048, 1)));
  CHECK(doubles_of(run(call)["dbeta"]) == Values(4, 512));
}

TEST_CASE("add_layer_norm_grad of no rows has zero sums") {
  const Call call = seeded(kOp, {DType::f32, {0, 3}});
  Outputs outputs = guarded_outputs(call);
  run(call, outputs);
  CHECK(doubles_of(outputs["dgamma"]) == Values(3, 0));
  CHECK_THROWS_AS(plan(call), NoPlanError);
}

TEST_CASE("add_layer_norm_grad gives precomputed values through its typed form") {
  // z = [1, 3], so unit = [-1, 1] and g = [2, 0]: the gradient of two elements vanishes.
  const std::vector<float> dy = {1, 0};
  const std::vector<float> x1 = {1, 1};
  const std::vector<float> x2 = {0, 2};
  const std::vector<float> gamma = {2, 5};
  const std::vector<float> dsum = {7, 8};
  const std::vector<float> mean = {2};
  const std::vector<float> rstd = {1};
  AddLayerNormGradArgs args{
      .dy = dy, .x1 = x1, .x2 = x2, .rstd = rstd, .mean = mean, .gamma = gamma, .dsum = dsum};
  std::vector<float> dgamma(2);
  add_layer_norm_grad(args, {.dgamma = dgamma});
  CHECK(dgamma == std::vector<float>{-1, 0});
  CHECK(doubles_of(add_layer_norm_grad(args).dx) == Values{7, 8});
  args.dsum = mean;
  CHECK_THROWS_WITH(add_layer_norm_grad(args), ContainsSubstring("dsum has shape [1]"));
}

TEST_CASE("add_layer_norm_grad's later tiling data is read packed or aligned") {
  const Call call = seeded(kOp, {DType::f16, {100, 70}, {{"deterministic", true}}});
  const Tiling earlier = plan(call).tiling;
  const std::string bytes(reinterpret_cast<const char*>(earlier.bytes().data()), 124);
  const std::string zero(4, '\0');
  const std::string padding = GENERATE_COPY(std::string(), zero);
  const std::string later =
      bytes.substr(0, 116) + padding + bytes.substr(116, 4) + zero + bytes.substr(120, 4) + zero;
  const bool padded_to_words = GENERATE(false, true);
  const Tiling read = parse_tiling(call, padded_to_words && padding.empty() ? later + zero : later);
  CHECK(read.get("roundUpNumLastDimFloat") == 288);
  CHECK(read.get("isDeterministicKey") == 1);
  Outputs outputs(call.op());
  CHECK_FALSE(simulate(call, read, outputs).has_fault());
  CHECK(same_bits(outputs, run(call)));
}

TEST_CASE("sim warns where the vendor's 310P kernel misbehaves") {
  const auto [columns, warns] = GENERATE(table<int, bool>({{3, true}, {16, false}, {13697, true}}));
  const Call call = seeded(kOp, {DType::f16, {8, columns}, {}, find_platform("310p")});
  Outputs outputs(call.op());
  CHECK(simulate(call, outputs).has(sim::FindingKind::vendor_hazard) == warns);
}

TEST_CASE("tiling_layout selects the revision that plan writes and that is read back") {
  const std::int64_t layout = GENERATE(132, 136);
  Call call = seeded(kOp, {DType::f16, {100, 70}, {{"deterministic", true}}, find_platform("950")});
  const Tiling original = plan(call).tiling;
  CHECK(original.bytes().size() == 128);
  const Tiling later = plan(Call(call).set_attribute("tiling_layout", layout)).tiling;
  CHECK(std::cmp_equal(packed_bytes(later.layout()), layout));
  // Padding, 288 as a u64, isDeterministicKey, and rstdElemNum or padding.
  CHECK(later.hex() == original.hex().substr(0, 232) + "00000000" + "2001000000000000" +
                           "01000000" + (layout == 136 ? "64000000" : "00000000"));
  for (const std::int64_t size : {layout, std::int64_t{136}}) {
    const Tiling read =
        parse_tiling(call, std::string(reinterpret_cast<const char*>(later.bytes().data()), size));
    CHECK(read.get("roundUpNumLastDimFloat") == 288);
    Outputs outputs(call.op());
    CHECK_FALSE(simulate(call, read, outputs).has_fault());
  }
  CHECK_THROWS_WITH(run(call.set_attribute("tiling_layout", std::int64_t{130})),
                    ContainsSubstring("use 128, 132 or 136"));
}

}  // namespace npuref
