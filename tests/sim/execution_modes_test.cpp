#include <cstring>
#include <numeric>

#include <npuref/error.hpp>
#include <npuref/runtime.hpp>

#include "sim/faulty_tiling.hpp"
#include "sim/mutation_cases.hpp"
#include "sim/random_generator.hpp"
#include "sim/sanitizer/rectangle_set.hpp"
#include "support/catch.hpp"

namespace npuref::test {
namespace {

using namespace mutations;
using sim::ExecutionMode;
using sim::FindingKind;

constexpr sim::LaunchOptions kDirect{.mode = ExecutionMode::direct};
constexpr sim::LaunchOptions kDryRun{.mode = ExecutionMode::dry_run};

sim::Report remove_findings(sim::Report report, FindingKind kind) {
  std::erase_if(report.findings, [&](const sim::Finding& finding) { return finding.kind == kind; });
  return report;
}

TEST_CASE("a direct launch gives the bits of a simulation") {
  using Kernel = void (*)(LaunchFixture&, Core&);
  const auto [description, kernel] = GENERATE(table<std::string, Kernel>({
      {"an operand is reduced in place",
       [](LaunchFixture& fixture, Core& core) {
         const sim::Buffer tile = core.allocate("tile", 64);
         core.copy_in(tile, fixture.x, make_plain_copy(64 * core.index(), 64));
         const std::span<const float> source = core.read<float>(tile, 16);
         const std::span<float> target = core.write<float>(tile, 16);
         for (std::size_t index = 1; index < 16; ++index) target[index] += source[index - 1];
         core.copy_out(fixture.y, tile, make_plain_copy(64 * core.index(), 64));
       }},
      {"a span outlives the next copy into its buffer",
       [](LaunchFixture& fixture, Core& core) {
         const sim::Buffer tile = core.allocate("tile", 32);
         core.copy_in(tile, fixture.x, make_plain_copy(0, 32));
         const std::span<const float> values = core.read<float>(tile, 8);
         core.copy_in(tile, fixture.x, make_plain_copy(32, 32));
         core.write_scalar(fixture.y, 64 * core.index(), std::as_bytes(values));
       }},
      {"skipped elements, padding and the excess of an over-read are stored",
       [](LaunchFixture& fixture, Core& core) {
         const sim::Buffer tile = core.allocate("tile", 96);
         core.copy_in(tile, fixture.x, make_plain_copy(232, 32));
         Copy copy = make_padded_copy(4, 12);
         copy.ub_offset_bytes = 32;
         core.copy_in(tile, fixture.x, copy);
         core.write<float>(tile, 24)[17] = 5;
         core.copy_out(fixture.y, tile, make_plain_copy(96 * core.index(), 96));
         std::ranges::fill(core.write<float>(tile, 24), 7);
       }},
      {"float sums depend on their order",
       [](LaunchFixture& fixture, Core& core) {
         for (const float term : {core.index() == 0 ? 0x1p24F : 1, 1.0F}) {
           core.add_out(fixture.y, allocate_filled(core, term), make_plain_copy(0, 32));
         }
       }},
  }));
  CAPTURE(description);
  LaunchFixture simulated;
  simulated.launch.phase([&](Core& core) { kernel(simulated, core); });
  REQUIRE_FALSE(simulated.launch.finish().has_fault());
  with_threads(GENERATE(1, 2, 64), [&] {
    LaunchFixture direct("ascend910b", 2, kDirect);
    direct.launch.phase([&](Core& core) { kernel(direct, core); }, /*work_bytes=*/1 << 30);
    CHECK(direct.launch.finish().findings.empty());
    CHECK(std::ranges::equal(std::as_bytes(std::span(direct.y_data)).first(256),
                             std::as_bytes(std::span(simulated.y_data)).first(256)));
  });
}

TEST_CASE("a direct launch has no findings, but throws for an access out of bounds") {
  for (const MutationCase& mutation : kMutationCases) {
    CAPTURE(mutation.description);
    const std::string kind = mutation.kinds;
    CHECK(launch_mutation(mutation, mutation.correct_value, kDirect).findings.empty());
    if (kind == "out_of_bounds" || kind == "misaligned") {
      CHECK_THROWS_WITH(launch_mutation(mutation, mutation.faulty_value, kDirect),
                        ContainsSubstring(kind + ": core "));
    } else if (kind == "race" || kind == "uninitialized_read" || kind == "over_read") {
      CHECK(launch_mutation(mutation, mutation.faulty_value, kDirect).findings.empty());
    }
  }
}

TEST_CASE("a dry run gives the findings of a simulation, except those about values in UB") {
  for (const MutationCase& mutation : kMutationCases) {
    for (const Number value : {mutation.correct_value, mutation.faulty_value}) {
      CAPTURE(mutation.description, value);
      const sim::Report expected = launch_mutation(mutation, value);
      const sim::Report actual = launch_mutation(mutation, value, kDryRun);
      const bool is_in_ub =
          expected.has(FindingKind::uninitialized_read) && expected.findings[0].tensor == "tile";
      CHECK(list_kinds(remove_findings(actual, FindingKind::load_imbalance)) ==
            (is_in_ub ? "" : list_kinds(expected)));
      CHECK(actual.cores == expected.cores);
      CHECK(actual.traffic == expected.traffic);
    }
  }
}

TEST_CASE("a dry run writes no tensor, and reads zeros from scratch UB and from absent data") {
  std::vector<float> y(8, 3);
  const std::vector<float> table = {5, 6};
  sim::Launch launch(find_platform("ascend950"), 1, kDryRun);
  const sim::Global x = launch.input("x", {DType::f32, {1 << 30}});
  const sim::Global given = launch.input("table", table);
  const sim::Global output = launch.output("y", y, sim::Initially::zeroed);
  launch.phase([&](Core& core) {
    CHECK(core.is_dry_run());
    const sim::Buffer tile = core.allocate("tile", 32);
    core.copy_in(tile, x, make_plain_copy(0, 32));
    CHECK(std::ranges::count(core.read<float>(tile, 8), 0) == 8);
    CHECK(core.read_global(x, 4, 1 << 28)[(1 << 28) - 1] == std::byte{0});
    CHECK(*reinterpret_cast<const float*>(core.read_global(given, 4, 4)) == 6);
    core.copy_out(output, tile, make_plain_copy(0, 32));
    core.add_out(output, tile, make_plain_copy(0, 32));
  });
  CHECK(list_kinds(remove_findings(launch.finish(), FindingKind::load_imbalance)).empty());
  CHECK(y == std::vector<float>(8, 3));
  CHECK_THROWS_WITH(launch.input("z", {DType::f32, {Number{1} << 45}}),
                    ContainsSubstring("z has 140737488355328 bytes"));
  CHECK_THROWS_WITH(LaunchFixture().launch.input("z", {DType::f32, {4}}),
                    ContainsSubstring("ExecutionMode::dry_run"));
}

TEST_CASE("random strided copies give the same races and gaps in a dry run, and exact duplicates") {
  constexpr Number kBytes = 1 << 14;
  RandomGenerator random;
  const auto draw = [&](Number count) { return static_cast<Number>(random() % count); };
  std::vector<std::uint8_t> data(kBytes);
  for (int trial = 0; trial < 600; ++trial) {
    struct Step {
      Copy copy;
      bool is_read;
    };
    std::array<std::vector<Step>, 3> steps;
    bool has_duplicate = false;
    const Number common_pitch = 40 + draw(100);
    for (std::vector<Step>& core_steps : steps) {
      std::vector<bool> is_unread(kBytes);
      for (Number sequence = draw(3); sequence > 0; --sequence) {
        const Number pitch = draw(4) == 0 ? 40 + draw(100) : common_pitch;
        Copy copy =
            make_padded_copy(kBytes / 4 + draw(kBytes / 2), 1 + draw(draw(2) == 0 ? 8 : 40));
        copy.bursts = draw(2) == 0 ? 1 : 1 + draw(10);
        copy.gm_gap_bytes = pitch - copy.burst_bytes;
        const std::array distances = {copy.burst_bytes, -copy.burst_bytes, copy.bursts * pitch / 2,
                                      draw(200) - 100};
        const Number distance = distances[draw(4)];
        const bool is_read = draw(4) == 0;
        for (Number count = 1 + draw(4); count > 0; --count, copy.gm_offset_bytes += distance) {
          core_steps.push_back({copy, is_read});
          for (Number index = 0; index < copy.bursts * copy.burst_bytes; ++index) {
            auto flag = is_unread.at(copy.gm_offset_bytes + index / copy.burst_bytes * pitch +
                                     index % copy.burst_bytes);
            has_duplicate = has_duplicate || (flag && !is_read);
            flag = !is_read;
          }
        }
      }
    }
    const auto launch_steps = [&](ExecutionMode mode) {
      sim::Launch launch(find_platform("ascend910b"), 3, {.mode = mode});
      const sim::Global y = launch.output("y", data);
      launch.phase([&](Core& core) {
        const sim::Buffer tile = core.allocate("tile", 1024);
        std::ignore = core.write<std::byte>(tile, 1024);
        for (const Step& step : steps[core.index()]) {
          if (trial % 2 == 0) core.next_tile();
          step.is_read ? core.copy_in(tile, y, step.copy) : core.copy_out(y, tile, step.copy);
        }
      });
      sim::Report report = launch.finish();
      for (sim::Finding& finding : report.findings) {
        if (finding.kind != FindingKind::unwritten_output) finding.occurrences = 1;
        if (finding.kind == FindingKind::uninitialized_read) finding = {finding.kind, finding.core};
      }
      return report;
    };
    const sim::Report expected = launch_steps(ExecutionMode::simulate);
    const sim::Report actual = launch_steps(ExecutionMode::dry_run);
    INFO("trial " << trial << "\n" << to_text(expected) << to_text(actual));
    REQUIRE(actual.has(FindingKind::duplicate_write) == has_duplicate);
    REQUIRE(remove_findings(actual, FindingKind::duplicate_write) == expected);
  }
}

TEST_CASE("a rectangle set agrees with a plain array, as its pitch changes") {
  constexpr Number kBytes = 3000;
  RandomGenerator random;
  const auto draw = [&](Number count) { return static_cast<Number>(random() % count); };
  sim::RectangleSet set(kBytes);
  std::string model(kBytes, '0');
  for (int step = 0; step < 1500; ++step) {
    const Number pitch = draw(8) == 0 ? 2 + draw(50) : 7 + step / 200 * 5;
    const sim::Region region{draw(1500), 1 + draw(pitch), 1 + draw(28), pitch};
    const bool present = draw(2) == 0;
    sim::ByteRange expected;
    region.for_each_range([&](sim::ByteRange row) {
      const auto find = [&](Number begin, bool value) {
        return std::min<Number>(
            static_cast<Number>(std::min(model.find(value ? '1' : '0', begin), model.size())),
            row.end);
      };
      const Number begin = find(row.begin, present);
      if (expected.empty() && begin < row.end) expected = {begin, find(begin, !present)};
      model.replace(row.begin, row.size(), row.size(), present ? '1' : '0');
    });
    REQUIRE(set.find_run_in_region(region, present) == expected);
    set.assign(region, present);
    std::string actual(kBytes, '0');
    set.for_each_region([&](const sim::Region& part) {
      part.for_each_range(
          [&](sim::ByteRange row) { actual.replace(row.begin, row.size(), row.size(), '1'); });
    });
    REQUIRE(actual == model);
    REQUIRE(set.count() == std::ranges::count(model, '1'));
    actual.erase(std::ranges::unique(actual).begin(), actual.end());
    REQUIRE(set.count_runs() == std::ranges::count(actual, '1'));
  }
}

TEST_CASE("an overwrite is a duplicate unless the bytes were read in between") {
  // Each character is a step of core 0 on y: write, read or add. '|' starts a phase, 'R' is core
  // 1's read, and 's' writes the workspace.
  const auto [steps, kinds] = GENERATE(table<std::string, std::string>({
      {"ww", "duplicate_write"},
      {"w|w", "duplicate_write"},
      {"wrww", "duplicate_write"},
      {"wrw", ""},
      {"waw", ""},
      {"w|R|w", ""},
      {"ss", ""},
  }));
  CAPTURE(steps);
  LaunchFixture fixture("ascend910b", 2, kDryRun);
  for (const auto phase : std::views::split(steps, '|')) {
    fixture.launch.phase([&](Core& core) {
      const sim::Buffer tile = core.allocate("tile", 32);
      const Copy copy = make_plain_copy(0, 32);
      for (const char step : phase) {
        if (core.index() != (step == 'R' ? 1 : 0)) continue;
        if (step == 'r' || step == 'R') core.copy_in(tile, fixture.y, copy);
        if (step == 'a') core.add_out(fixture.y, tile, copy);
        if (step == 'w') core.copy_out(fixture.y, tile, copy);
        if (step == 's') core.copy_out(fixture.workspace, tile, copy);
      }
    });
  }
  CHECK(list_kinds(fixture.launch.finish()) == kinds);
  CHECK(list_kinds(fixture.launch.finish()) == kinds);
}

TEST_CASE("a tail's overlapping block is no duplicate where there is no padded copy") {
  const auto [soc, tail_bytes, kinds] = GENERATE(table<const char*, Number, std::string>({
      {"ascend310p", 32, ""},
      {"ascend310p", 64, "duplicate_write"},
      {"ascend910b", 32, "duplicate_write"},
  }));
  LaunchFixture fixture(soc, 1, kDryRun);
  fixture.launch.phase([&](Core& core) {
    core.copy_out(fixture.y, allocate_filled(core), make_plain_copy(0, 96));
    core.copy_out(fixture.y, allocate_filled(core), make_plain_copy(100 - tail_bytes, tail_bytes));
  });
  CHECK(list_kinds(fixture.launch.finish()) == kinds);
}

TEST_CASE("an imbalance needs both 16 times the UB and 4 times an even partition") {
  const auto [core_count, ub_multiple, kinds] = GENERATE(table<Number, Number, std::string>({
      {1, 15, ""},
      {1, 16, "load_imbalance"},
      {12, 16, "load_imbalance"},
      {13, 1000, ""},
  }));
  const Platform& platform = find_platform("ascend910b");
  sim::Launch launch(platform, core_count, kDryRun);
  const sim::Global x = launch.input("x", {DType::u8, {1 << 30}});
  launch.phase([&](Core& core) {
    const sim::Buffer tile = core.allocate("tile", platform.ub_bytes);
    for (Number index = 0; index < ub_multiple; ++index) {
      core.copy_in(tile, x, make_plain_copy(0, platform.ub_bytes));
    }
  });
  CHECK(list_kinds(launch.finish()) == kinds);
}

TEST_CASE("a dry run finds each fault of a tiling of 2^33 elements") {
  using enum TilingFault;
  const auto [tiling, kinds] = GENERATE(table<MatrixCopy, std::string>({
      {{none}, ""},
      {{none, /*is_cyclic=*/true}, ""},
      {{drops_column_tail, true}, "unwritten_output"},
      {{drops_row_tail}, "unwritten_output"},
      {{overlaps_tiles}, "duplicate_write"},
      {{overlaps_cores}, "race"},
      {{wraps_offset}, "race unwritten_output"},
      {{misaligns_buffer}, "misaligned"},
      {{uses_one_core}, "load_imbalance"},
  }));
  CAPTURE(static_cast<int>(tiling.fault));
  CHECK(list_kinds(tiling({131075, 65537}, find_platform("ascend910b"))) == kinds);
}

TEST_CASE("a dry run stops a loop whose counter wraps at 2^32 elements") {
  Platform platform = find_platform("ascend910b");
  platform.cores = 2;
  const sim::Report report = MatrixCopy{TilingFault::wraps_counter}({65600, 65536}, platform);
  CHECK_THAT(to_text(report), ContainsSubstring("core 1") && ContainsSubstring("loop forever"));
}

}  // namespace
}  // namespace npuref::test
