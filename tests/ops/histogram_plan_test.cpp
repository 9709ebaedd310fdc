#include <npuref/ops/histogram.hpp>

#include <cstdint>
#include <string>

#include <npuref/error.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"

namespace npuref {
namespace {

Problem problem(const std::string& soc, DType dtype, std::int64_t elements, std::int64_t bins) {
  return {.dtype = dtype,
          .shape = {elements},
          .attributes = {{"bins", bins}},
          .platform = find_platform(soc)};
}

Problem with_exact_f32_counts(Problem base) {
  base.attributes.insert({{"out_dtype", "f32"}, {"deterministic", true}});
  return base;
}

Problem with_ub(Problem base, std::int64_t ub_bytes) {
  if (base.platform) base.platform->ub_bytes = ub_bytes;
  return base;
}

TEST_CASE("on the 910B core 0 takes the whole remainder", "[histogram]") {
  // 900011 = 48 * 18750 + 11, and a tile of i64 has 8160 elements.
  const auto planned = plan<HistogramRecord>(problem("910b", DType::i64, 900011, 50));
  CHECK(planned.tiling.words() ==
        "50 16320 1 18761 18768 18750 18752 2 8160 2441 2448 2 8160 2430 2432 ");
  CHECK(planned.record.formerLength == 18761);
  CHECK(planned.tiling.tiling_key == 5);
  CHECK(planned.tiling.block_dim == 48);
  CHECK(planned.tiling.workspace_bytes == 16777216);
  CHECK(planned.ub_peak_bytes == 196384);
  CHECK_FALSE(planned.hazard);
}

TEST_CASE("on the 310P each launched core has a row of the workspace", "[histogram]") {
  const auto few = plan<HistogramRecord>(problem("310p", DType::u8, 7, 12));
  CHECK(few.tiling.words() == "12 16320 1 7 8 0 0 0 16000 7 8 0 16000 0 0 ");
  CHECK(few.tiling.block_dim == 1);
  CHECK(few.tiling.workspace_bytes == 2097152 + 32 + 80);
  const auto all = plan<HistogramRecord>(problem("310p", DType::u8, 8, 12));
  CHECK(all.tiling.workspace_bytes == 2097152 + 8 * (32 + 80));
}

TEST_CASE("on the 950 counting and clearing are split apart", "[histogram]") {
  const auto planned = plan<HistogramSimtRecord>(problem("950", DType::i16, 130, 1000));
  CHECK(planned.tiling.words() == "1000 55296 1 44 3 1 63 16 8 ");
  CHECK(planned.tiling.block_dim == 63);
  CHECK(planned.ub_peak_bytes == 4000);
}

TEST_CASE("the 950's key names strategy, dtype and counts", "[histogram]") {
  const auto [asked, key, strategy] = GENERATE(table<Problem, std::int64_t, std::string>({
      {problem("950", DType::f32, 0, 55295), 101, "resident"},
      {problem("950", DType::u8, 553, 55296), 204, "windowed"},
      {problem("950", DType::i64, 552, 55296), 306, "direct"},
      {with_exact_f32_counts(problem("950", DType::f16, 9, 9)), 1117, "resident"},
  }));
  const Plan planned = plan(describe("HistogramV2", asked));
  CHECK(planned.tiling.tiling_key == key);
  CHECK(planned.strategy == strategy);
}

TEST_CASE("each hazard begins exactly at its limit", "[histogram]") {
  constexpr std::int64_t k31 = std::int64_t{1} << 31;
  const Problem tiled = problem("910b", DType::f32, 99, 9);
  const Problem simt = problem("950", DType::f32, 99, 9);
  const auto [reason, valid, hazardous] = GENERATE_COPY(table<std::string, Problem, Problem>({
      {"block dim of 0", problem("910b", DType::i8, 1, 9), problem("910b", DType::i8, 0, 9)},
      {"buffers take 196128", with_ub(tiled, 196128 - 256), with_ub(tiled, 196128 - 257)},
      {"no capacity for a counter", with_ub(simt, 32772), with_ub(simt, 32771)},
      {"clears its 55297 bins", with_exact_f32_counts(problem("950", DType::f32, 99999, 3538944)),
       with_exact_f32_counts(problem("950", DType::f32, 99999, 3538945))},
      {"32-bit", problem("310p", DType::u8, 9, k31 - 1), problem("310p", DType::u8, 9, k31)},
      {"32-bit", problem("950", DType::u8, 64 * (k31 - 512), 9),
       problem("950", DType::u8, 64 * (k31 - 512) + 1, 9)},
  }));
  CHECK_FALSE(plan(describe("histogram", valid)).hazard);
  CHECK_THAT(plan(describe("histogram", hazardous)).hazard.value_or(""), ContainsSubstring(reason));
}

TEST_CASE("only the 950 counts in f32, and only floats", "[histogram]") {
  for (const Problem& base :
       {problem("910b", DType::f32, 9, 9), problem("950", DType::i32, 9, 9)}) {
    CHECK_THROWS_AS(plan(describe("histogram", with_exact_f32_counts(base))), NoPlanError);
  }
}

TEST_CASE("a plan deals every element once, to launched cores", "[histogram]") {
  for (const char* soc : {"910b", "910b4", "310p", "950", "950pr_9599"}) {
    for (std::int64_t elements = 1; elements < 50000000; elements += 1 + elements / 2) {
      CAPTURE(soc, elements);
      const Plan planned = plan(describe("histogram", problem(soc, DType::i32, elements, 77)));
      std::int64_t cores = 0;
      std::int64_t dealt = 0;
      for (const CoreGroup& group : planned.split) {
        cores += group.cores;
        dealt += group.cores * group.units;
      }
      CHECK(dealt == elements);
      CHECK(cores <= planned.tiling.block_dim);
      CHECK(planned.tiling.block_dim <= find_platform(soc).cores);
    }
  }
}

}  // namespace
}  // namespace npuref
