#include <npuref/ops/histogram.hpp>

#include <algorithm>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using sim::FindingKind;

Platform make_platform(const std::string& soc, std::int64_t cores, std::int64_t ub_bytes = 0) {
  Platform platform = find_platform(soc);
  platform.cores = cores;
  if (ub_bytes != 0) platform.ub_bytes = ub_bytes;
  return platform;
}

Call seeded(const Platform& platform, DType dtype, std::int64_t elements, Attributes attributes) {
  return generate(describe("histogram", {dtype, {elements}, std::move(attributes), platform}),
                  {.seed = static_cast<std::uint64_t>(elements)});
}

/// Simulates, and checks that a report without a fault comes with the bits of `run`.
sim::Report simulate_checked(const Call& call, const Tiling& tiling) {
  Outputs outputs = test::guarded_outputs(call);
  sim::Report report = simulate(call, tiling, outputs);
  if (!report.has_fault()) CHECK(test::same_bits(outputs, run(call)));
  return report;
}

/// Checks the planner's own plan, and returns its key.
std::int64_t check_valid(const Call& call) {
  const Plan planned = plan(call);
  CAPTURE(call.platform().name, planned.tiling.tiling_key, planned.tiling.words());
  const sim::Report report = simulate_checked(call, planned.tiling);
  CAPTURE(report.findings.empty() ? "" : report.findings[0].message);
  REQUIRE_FALSE(report.has_fault());
  CHECK(report.cores.at(0).ub_peak_bytes == planned.ub_peak_bytes);
  return planned.tiling.tiling_key;
}

TEST_CASE("all 40 keys simulate without a fault, to the bits of run", "[histogram]") {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed): a repeatable test
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random() % limit);
  };
  std::set<std::int64_t> keys;
  for (std::int64_t round = 0; round < 6; ++round) {
    for (const DType dtype : find_operator("histogram").dtypes) {
      if (dtype == DType::bf16) continue;  // The device lacks it.
      for (const char* soc : {"910b", "310p"}) {
        for (const std::int64_t bins : {1 + below(300), 16318 + round, 16321 + below(40000)}) {
          const std::int64_t elements = 1 + below(round % 2 == 0 ? 40 : 70000);
          keys.insert(check_valid(
              seeded(make_platform(soc, 1 + below(8)), dtype, elements, {{"bins", bins}})));
        }
      }
      // Windows of 1000 bins: resident, windowed, direct.
      const Platform simt = make_platform("950", 5 + below(60), 32768 + 4000);
      for (const auto& [elements, bins] :
           {std::pair(below(3000), 1 + below(999)), std::pair(51 + below(3000), 1000 + below(4000)),
            std::pair(below(11), 1000 + below(4000))}) {
        keys.insert(check_valid(seeded(simt, dtype, elements, {{"bins", bins}})));
        if (!is_float(dtype)) continue;
        for (const bool exact : {false, true}) {
          keys.insert(check_valid(
              seeded(simt, dtype, elements,
                     {{"bins", bins}, {"out_dtype", "f32"}, {"deterministic", exact}})));
        }
      }
    }
  }
  CHECK(keys.size() == 40);
}

TEST_CASE("thousands of windows are not taken for an endless loop", "[histogram]") {
  CHECK(check_valid(
            seeded(make_platform("950", 1, 32772), DType::f32, 10000, {{"bins", "3000"}})) == 201);
}

TEST_CASE("a core range of full tiles has no tail", "[histogram]") {
  const Call call = seeded(make_platform("910b", 2), DType::f32, std::int64_t{4} * 16320, {});
  const sim::Report report = simulate_checked(call, plan(call).tiling);
  CHECK(report.findings.empty());
  const sim::CoreUsage expected{
      .ub_peak_bytes = 196128, .read_bytes = 2 * 65280 + 8, .written_bytes = 400, .tiles = 2};
  CHECK(report.cores == std::vector(2, expected));
}

TEST_CASE("a slice too long for the counter buffer is cleared in pieces", "[histogram]") {
  const Call call = seeded(make_platform("950", 2, 32768 + 400), DType::f32, 500,
                           {{"bins", "777"}, {"out_dtype", "f32"}, {"deterministic", true}});
  Outputs outputs = test::guarded_outputs(call);
  const sim::Report report = simulate(call, outputs);
  // The planner's hazard is reported as both of these, and the walk adds nothing.
  CHECK(report.has(FindingKind::vendor_hazard));
  CHECK(report.has(FindingKind::bad_record));
  CHECK(report.findings.size() == 2);
  CHECK(test::same_bits(outputs, run(call)));
}

TEST_CASE("data that breaks the vendor's kernel gives a warning", "[histogram]") {
  const auto [soc, dtype, value, min, max, bins, warning] =
      GENERATE(table<std::string, DType, double, double, double, std::int64_t, std::string>({
          {"910b", DType::f32, 0x1p25, 0x1p25, 0x1p25, 4, "divides 0 by 0"},
          {"910b", DType::f32, 0x1p23, 0x1p23, 0x1p23, 4, ""},
          {"950", DType::f32, 1e37, 0, 1e37, 6000, "overflows"},
          {"950", DType::f32, 1e30, 0, 1e37, 6000, ""},
          {"950", DType::f32, 3, 0, 3, 12000002, "past the last bin"},
          {"910b", DType::i32, -1e9, -1.5e9, 1.5e9, 4, "wraps in int32"},
          {"950", DType::i32, -1e9, -1.5e9, 1.5e9, 4, ""},
          {"910b", DType::i32, INT32_MAX, INT32_MAX, INT32_MAX, 4, "wraps in int32"},
          {"950", DType::i64, 0x1p61, 0, 0x1p62, 4, "wraps in int64"},
          {"950", DType::i64, 0x1p60, 0, 0x1p62, 4, ""},
          {"310p", DType::f32, 1, 0, 2, 10, "24 bytes past y"},
          {"310p", DType::f32, 1, 0, 2, 16, ""},
      }));
  CAPTURE(soc, value, warning);
  const Tensor x = test::tensor_of(dtype, {1}, {value});
  const Call call =
      HistogramArgs{.x = x, .min = min, .max = max, .bins = bins, .platform = find_platform(soc)};
  const sim::Report report = simulate_checked(call, plan(call).tiling);
  CHECK_FALSE(report.has_fault());
  const auto found =
      std::ranges::find(report.findings, FindingKind::vendor_hazard, &sim::Finding::kind);
  REQUIRE((found == report.findings.end()) == warning.empty());
  if (!warning.empty()) CHECK_THAT(found->message, ContainsSubstring(warning));
}

TEST_CASE("only keys that count in f32 are warned of a count past 2^24", "[histogram]") {
  const Tensor x(DType::f16, {(1 << 24) + 8});
  std::fill_n(x.data(), x.bytes(), std::byte{0});
  for (const bool exact : {false, true}) {
    const Call call = HistogramArgs{.x = x,
                                    .min = 0,
                                    .max = 1,
                                    .out_dtype = DType::f32,
                                    .deterministic = exact,
                                    .platform = make_platform("950", 1)};
    const sim::Report report = simulate_checked(call, plan(call).tiling);
    CHECK_FALSE(report.has_fault());
    CHECK(report.has(FindingKind::vendor_hazard) == !exact);
  }
}

TEST_CASE("a changed field is a fault or changes no count", "[histogram]") {
  const auto [platform, elements, bins] = GENERATE(table<Platform, std::int64_t, std::int64_t>({
      {make_platform("910b", 3), 50002, 100},
      {make_platform("310p", 3), 50002, 17000},
      {make_platform("950", 7), 1000, 100},
      {make_platform("950", 7, 32768 + 400), 1000, 250},
      {make_platform("950", 7, 32768 + 400), 20, 2500},
  }));
  const Call call = seeded(platform, DType::f32, elements, {{"bins", bins}});
  const Tiling valid = plan(call).tiling;
  for (const FieldInfo& field : valid.layout()) {
    const std::int64_t value = valid.get(field.name);
    for (const std::int64_t changed :
         {value - 1, value + 1, 2 * value, std::int64_t{0}, std::int64_t{1}, std::int64_t{1} << 29,
          std::int64_t{1} << 45, INT64_MAX, INT64_MIN}) {
      if (changed == value) continue;
      CAPTURE(platform.name, field.name, changed);
      Tiling corrupt = valid;
      corrupt.set(field.name, changed);
      // Windows of another size lose nothing.
      const bool may_be_valid = field.name == "ubBinsLength" || field.name == "ubNumCanUse";
      CHECK((simulate_checked(call, corrupt).has_fault() || may_be_valid));
    }
  }
  for (const std::int64_t step : {-1, 1}) {
    Tiling other_key = valid;
    other_key.tiling_key += 3 + step;
    CHECK(simulate_checked(call, other_key).has(FindingKind::bad_record));
  }
  Tiling too_few_cores = valid;
  --too_few_cores.block_dim;
  CHECK(simulate_checked(call, too_few_cores).has(FindingKind::bad_record));
}

TEST_CASE("valid tiling data for fewer cores passes, with or without its block dim",
          "[histogram]") {
  for (const char* soc : {"910b", "310p", "950"}) {
    Call call = seeded(make_platform(soc, 7), DType::i16, 5000, {});
    Tiling tiling = plan(call).tiling;
    call.set_platform(find_platform(soc));
    CHECK_FALSE(simulate_checked(call, tiling).has_fault());
    tiling.block_dim = Tiling::kNotGiven;
    CHECK_FALSE(simulate_checked(call, tiling).has_fault());
  }
}

TEST_CASE("tiling data for a larger Unified Buffer overflows", "[histogram]") {
  for (const char* soc : {"910b", "310p", "950"}) {
    Call call = seeded(find_platform(soc), DType::i64, 5000, {{"bins", "60000"}});
    const Tiling tiling = plan(call).tiling;
    call.set_platform(make_platform(soc, 64, find_platform(soc).ub_bytes - 4096));
    CHECK(simulate_checked(call, tiling).has(FindingKind::ub_overflow));
  }
}

TEST_CASE("tiling data that would take hours is rejected", "[histogram]") {
  const Call call = seeded(find_platform("910b"), DType::u8, 1000000, {{"bins", "1000000"}});
  Tiling tiling = plan(call).tiling;
  tiling.set("ubBinsLength", 1);
  CHECK(simulate_checked(call, tiling).has(FindingKind::bad_record));
}

TEST_CASE("a plan with too many windows to simulate is rejected", "[histogram]") {
  const Call call = seeded(make_platform("ascend950", 64, 32772), DType::f32, 100000,
                           {{"bins", std::int64_t{1000000}}});
  Outputs outputs(call.op());
  CHECK_THROWS_WITH(simulate(call, outputs), ContainsSubstring("in 1000000 windows of 1 bins"));
  CHECK_THROWS_AS(simulate(call, plan(call).tiling, outputs), NoPlanError);
}

}  // namespace
}  // namespace npuref
