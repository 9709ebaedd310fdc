#include <map>
#include <set>

#include <npuref/cases/derive.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/simulate.hpp>

#include "sim/problems.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"
#include "support/tiling_keys.hpp"

namespace npuref::test {
namespace {

using sim::FindingKind;

std::int64_t get_ub_peak_bytes(const sim::Report& report) {
  std::int64_t peak = 0;
  for (const sim::CoreUsage& core : report.cores) peak = std::max(peak, core.ub_peak_bytes);
  return peak;
}

/// One valid problem for each SoC and strategy that a few draws reach.
std::vector<Sample> sample_each_strategy(const OperatorInfo& op) {
  Sampler sampler(op, 1 << 12);
  std::set<std::string> seen;
  std::vector<Sample> samples;
  for (int draw = 0; draw < 150; ++draw) {
    Sample sample = sampler.next();
    if (!sample.planned.hazard &&
        seen.insert(sample.call.platform().name + sample.planned.strategy).second) {
      sample.call = with_guarded_inputs(sample.call);
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

/// Other valid tiling data may add floats in another order, so it need not give `run`'s bits.
void require_reported_or_correct(const Call& call, const Tiling& tiling, const Outputs& expected) {
  Outputs actual = guarded_outputs(call);
  if (simulate(call, tiling, actual).has_fault() || same_bits(actual, expected)) return;
  CHECK(check(call, actual).passed);
}

/// The keys that were simulated without a fault.
using ReachedKeys = std::map<SocFamily, std::set<std::int64_t>>;

/// Returns whether the plan was valid; a hazardous one must be reported.
bool require_same_as_run(const Sample& sample, ReachedKeys& reached) {
  Outputs actual = guarded_outputs(sample.call);
  const sim::Report report = simulate(sample.call, actual);
  INFO(sample.label << "\n" << to_text(report));
  REQUIRE(report.has_fault() == sample.planned.hazard.has_value());
  if (sample.planned.hazard) {
    REQUIRE(report.has(FindingKind::vendor_hazard));
    return false;
  }
  REQUIRE(same_bits(actual, run(sample.call)));
  REQUIRE(get_ub_peak_bytes(report) == sample.planned.ub_peak_bytes);
  reached[sample.call.platform().family].insert(sample.planned.tiling.tiling_key);
  return true;
}

/// Some keys need problems that are too large or too rare to be drawn.
void simulate_missed_keys(const TilingKeys& expected_keys, ReachedKeys& reached) {
  const Platform platform = find_platform(expected_keys.soc);
  const std::set<std::int64_t>& keys = reached[platform.family];
  if (keys == expected_keys.keys) return;
  for (const Case& entry : derive_cases(expected_keys.op, {.platform = platform})) {
    const Call described = describe(entry.op, entry.problem);
    const Plan planned = plan(described);
    if (keys.contains(planned.tiling.tiling_key)) continue;
    require_same_as_run({generate(described, entry.inputs), planned, entry.name}, reached);
  }
}

TEST_CASE("under every key, a valid plan has no fault, and gives run's bits and its UB peak") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  CAPTURE(op.name);
  const std::int64_t problems = 2000 / std::ssize(simulated_operators()) + 1;
  Sampler sampler(op, 1 << 16);
  ReachedKeys reached;
  for (std::int64_t valid_count = 0; valid_count < problems;) {
    if (require_same_as_run(sampler.next(), reached)) ++valid_count;
  }
  CHECK(reached.size() == op.families.size());
  ReachedKeys listed;
  for (const TilingKeys& expected_keys : tiling_keys()) {
    if (expected_keys.op != op.name) continue;
    simulate_missed_keys(expected_keys, reached);
    listed[find_platform(expected_keys.soc).family] = expected_keys.keys;
  }
  CHECK(reached == listed);
}

TEST_CASE("a dry run of a built-in counts and finds what its simulation does, without data") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  if (op.name.starts_with("dynamic_scatter")) {
    CHECK_THROWS_WITH(dry_run(Sampler(op, 64).next().call),
                      ContainsSubstring("depend on the data"));
    return;
  }
  const auto list_faults = [](const sim::Report& report) {
    std::set<FindingKind> kinds;
    for (const sim::Finding& finding : report.findings) {
      if (severity_of(finding.kind) == sim::Severity::fault) kinds.insert(finding.kind);
    }
    return kinds;
  };
  for (const Sample& sample : sample_each_strategy(op)) {
    Call described = sample.call;
    for (std::size_t index = 0; index < op.inputs.size(); ++index) {
      const TensorView& input = sample.call.input(index);
      if (input.present())
        described.set_input(index, TensorView(nullptr, input.dtype(), input.shape()));
    }
    CAPTURE(sample.label, sample.planned.strategy);
    if (sample.planned.strategy.contains("direct")) {
      CHECK_THROWS_WITH(dry_run(described), ContainsSubstring("depend on the data"));
      continue;
    }
    Outputs outputs(op);
    const sim::Report expected = simulate(sample.call, outputs);
    const sim::Report actual = dry_run(described);
    INFO(to_text(actual));
    CHECK(actual.cores == expected.cores);
    CHECK(actual.traffic == expected.traffic);
    CHECK_FALSE((actual.has_fault() || actual.has(FindingKind::duplicate_write)));
    Tiling fewer_cores = sample.planned.tiling;
    --fewer_cores.block_dim;
    CHECK(list_faults(dry_run(described, fewer_cores)) ==
          list_faults(simulate(sample.call, fewer_cores, outputs)));
  }
}

TEST_CASE("a position that wraps in the vendor's kernel is one warning") {
  Platform platform = find_platform("950");
  platform.cores = 1;
  platform.ub_bytes = 1 << 20;
  const Call call = generate(describe("matrix_diag", {DType::f16, {4096, 16}, {}, platform}));
  REQUIRE_THAT(plan(call).hazard.value_or(""), ContainsSubstring("16 bits"));
  Outputs actual(call.op());
  const sim::Report report = simulate(call, actual);
  CHECK(std::ranges::count(report.findings, FindingKind::vendor_hazard, &sim::Finding::kind) == 1);
}

TEST_CASE("a change to any field is reported, or leaves the outputs correct") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  for (const Sample& sample : sample_each_strategy(op)) {
    const Outputs expected = run(sample.call);
    const Tiling& valid = sample.planned.tiling;
    for (const FieldInfo& field : valid.layout()) {
      const std::int64_t mask = field.type == DType::boolean  ? 1
                                : size_bytes(field.type) == 4 ? 0xFFFFFFFF
                                                              : -1;
      const std::int64_t old = valid.get(field.name);
      for (const std::int64_t value :
           std::set<std::int64_t>{0, old - 1, old + 1, 2 * old, mask, mask & INT64_MAX}) {
        Tiling changed = valid;
        changed.set(field.name, value & mask);
        CAPTURE(sample.label, field.name, old, value);
        require_reported_or_correct(sample.call, changed, expected);
      }
    }
    for (const auto member : {&Tiling::tiling_key, &Tiling::block_dim, &Tiling::workspace_bytes}) {
      for (const std::int64_t value :
           {std::int64_t{0}, valid.*member - 1, valid.*member + 1, INT64_MAX}) {
        Tiling changed = valid;
        changed.*member = value;
        CAPTURE(sample.label, changed.tiling_key, changed.block_dim, changed.workspace_bytes);
        require_reported_or_correct(sample.call, changed, expected);
      }
    }
  }
}

TEST_CASE("tiling data corrupted at random is reported, or leaves the outputs correct") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  Sampler random(op, 1);
  for (const Sample& sample : sample_each_strategy(op)) {
    const Outputs expected = run(sample.call);
    const Tiling& valid = sample.planned.tiling;
    for (int trial = 0; trial < 40; ++trial) {
      std::vector<std::byte> bytes(valid.bytes().begin(), valid.bytes().end());
      for (std::int64_t hits = random.size(std::ssize(bytes)); hits > 0; --hits) {
        bytes[random.below(std::ssize(bytes))] = static_cast<std::byte>(random.size(256) - 1);
      }
      Tiling corrupted(valid.layout(), bytes);
      CAPTURE(sample.label, corrupted.hex());
      require_reported_or_correct(sample.call, corrupted, expected);
    }
  }
}

TEST_CASE("tiling data planned for 7 cores passes on 48, and its differences are listed") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  for (Sample& sample : sample_each_strategy(op)) {
    Platform platform = sample.call.platform();
    platform.cores = 7;
    const Plan on_seven = plan(sample.call.set_platform(platform));
    if (on_seven.hazard) continue;
    const Outputs expected = run(sample.call);
    platform.cores = 48;
    const Tiling on_all = plan(sample.call.set_platform(platform)).tiling;
    Outputs actual = guarded_outputs(sample.call);
    const sim::Report report = simulate(sample.call, on_seven.tiling, actual);
    INFO(sample.label << "\n" << to_text(report));
    CHECK_FALSE(report.has_fault());
    CHECK(same_bits(actual, expected));
    if (on_all.hex() != on_seven.tiling.hex()) CHECK_FALSE(report.differences.empty());
  }
}

TEST_CASE("tiling data planned for a larger UB overflows") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  for (Sample& sample : sample_each_strategy(op)) {
    if (sample.planned.ub_peak_bytes < 1024) continue;
    Platform smaller = sample.call.platform();
    smaller.ub_bytes = sample.planned.ub_peak_bytes / 2;
    Outputs actual(op);
    const sim::Report report =
        simulate(sample.call.set_platform(smaller), sample.planned.tiling, actual);
    INFO(sample.label << "\n" << to_text(report));
    CHECK(report.has(FindingKind::ub_overflow));
  }
}

}  // namespace
}  // namespace npuref::test
