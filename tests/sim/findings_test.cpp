#include <npuref/error.hpp>
#include <npuref/runtime.hpp>

#include "sim/mutation_cases.hpp"
#include "support/catch.hpp"

namespace npuref::test {
namespace {

using namespace mutations;

TEST_CASE("each mutated kernel gives one finding, and the correct kernel none") {
  for (const MutationCase& mutation : kMutationCases) {
    CAPTURE(mutation.description);
    CHECK(list_kinds(launch_mutation(mutation, mutation.correct_value)).empty());
    CHECK(list_kinds(launch_mutation(mutation, mutation.faulty_value)) == mutation.kinds);
  }
}

TEST_CASE("an unwritten tail is named with the core that stopped short of it") {
  const Number bytes = GENERATE(128, 120);
  std::vector<float> out(64);
  sim::Launch launch(find_platform("ascend910b"), 2);
  const sim::Global z = launch.output("z", out);
  launch.phase([&](Core& core) {
    core.next_tile();
    core.copy_out(z, allocate_filled(core), make_plain_copy(128 * core.index(), bytes));
  });
  const std::vector<sim::Finding> expected = {
      {.kind = sim::FindingKind::unwritten_output,
       .core = 0,
       .tile = 0,
       .tensor = "z",
       .begin_byte = 96,
       .end_byte = 128,
       .occurrences = 2,
       .message = "core 0 (tile 0) stops short of bytes [96, 128) of z; 64 of its 256 bytes are "
                  "never written"}};
  CHECK(launch.finish().findings == (bytes == 128 ? std::vector<sim::Finding>{} : expected));
}

TEST_CASE("the excess of an over-read is poisoned") {
  const Number count = GENERATE(7, 8);
  LaunchFixture fixture;
  fixture.launch.phase([&](Core& core) {
    const sim::Buffer tile = allocate_filled(core);
    core.copy_in(tile, fixture.x, make_plain_copy(228, 32));
    std::ignore = core.read<float>(tile, count);
  });
  CHECK(list_kinds(fixture.launch.finish()) ==
        (count == 7 ? "over_read" : "uninitialized_read over_read"));
}

TEST_CASE("a barrier orders a write before a read, unless the cores cannot all run at once") {
  const Number cores = GENERATE(8, 9);
  LaunchFixture fixture("ascend310p", cores);
  fixture.launch.phase([&](Core& core) {
    if (core.index() == 1)
      core.copy_out(fixture.workspace, allocate_filled(core), make_plain_copy(0, 32));
  });
  fixture.launch.phase([&](Core& core) {
    core.copy_in(allocate_filled(core), fixture.workspace, make_plain_copy(0, 32));
  });
  CHECK(list_kinds(fixture.launch.finish()) == (cores == 8 ? "" : "barrier_mismatch"));
}

TEST_CASE("SIMT's data cache takes 32 KiB of UB") {
  const Number bytes = GENERATE(221184, 221185);
  LaunchFixture fixture("ascend950", 1, {.simt = true});
  fixture.launch.phase([&](Core& core) { core.allocate("tile", bytes); });
  CHECK(list_kinds(fixture.launch.finish()) == (bytes == 221184 ? "" : "ub_overflow"));
}

TEST_CASE("what follows from a stopped core is not reported again") {
  LaunchFixture fixture;
  std::vector<float> out(8);
  fixture.launch.output("z", out);
  fixture.launch.phase([&](Core& core) {
    core.allocate("tile", core.index() == 1 ? kMaxInt64 : 32);
    core.barrier();
  });
  fixture.launch.phase([&](Core& core) {
    core.copy_in(allocate_filled(core), fixture.workspace, make_plain_copy(0, 32));
  });
  CHECK(list_kinds(fixture.launch.finish()) == "ub_overflow");
}

TEST_CASE("a race names both cores and tiles, on any number of threads") {
  constexpr Number kBytesPerCore = 1 << 16;
  std::vector<float> out(48 * kBytesPerCore / 4 + 8);
  const auto simulate_with_threads = [&](Number threads) {
    sim::Report report;
    with_threads(threads, [&] {
      sim::Launch launch(find_platform("ascend910b"), 48);
      const sim::Global z = launch.output("z", out);
      launch.phase([&](Core& core) {
        const sim::Buffer tile = allocate_filled(core);
        for (Number offset = 0; offset <= kBytesPerCore; offset += 256) {
          core.next_tile();
          core.copy_out(z, tile,
                        make_plain_copy(core.index() * kBytesPerCore + offset,
                                        offset < kBytesPerCore ? 256 : 32));
        }
      });
      report = launch.finish();
    });
    return report;
  };
  const sim::Report report = simulate_with_threads(1);
  CHECK(report.findings ==
        std::vector<sim::Finding>{
            {.kind = sim::FindingKind::race,
             .core = 1,
             .other_core = 0,
             .tile = 0,
             .tensor = "z",
             .begin_byte = kBytesPerCore,
             .end_byte = kBytesPerCore + 32,
             .occurrences = 47,
             .message = "core 1 (tile 0) writes bytes [65536, 65568) of z, which core 0 (tile "
                        "256) writes in the same phase; either value may be left"}});
  CHECK(simulate_with_threads(2) == report);
  CHECK(simulate_with_threads(7) == report);
}

TEST_CASE("scattered rows give the same report on any number of threads") {
  // Rows of 12 bytes, so that some straddle every power of two.
  constexpr Number kCores = 6;
  constexpr Number kRowsPerCore = 5000;
  constexpr Number kRows = kCores * kRowsPerCore;
  const auto get_row_index = [](Number step) { return step * 7919 % kRows; };
  const auto [description, repeated_step, kinds] =
      GENERATE(table<std::string, Number, std::string>({
          {"each row once", kRows - 1, ""},
          {"the last core repeats a row of its own", kRows - 2, "unwritten_output"},
          {"the last core repeats a row of core 1", kRowsPerCore + 3, "race unwritten_output"},
      }));
  CAPTURE(description);
  const std::vector<float> in(3 * kRows);
  std::vector<float> out(3 * kRows);
  const auto simulate_with_threads = [&, last_step = repeated_step](Number threads) {
    sim::Report report;
    with_threads(threads, [&] {
      sim::Launch launch(find_platform("ascend910b"), kCores);
      const sim::Global x = launch.input("x", in);
      const sim::Global z = launch.output("z", out);
      launch.phase([&](Core& core) {
        const sim::Buffer tile = allocate_filled(core);
        for (Number step = core.index() * kRowsPerCore; step / kRowsPerCore == core.index();
             ++step) {
          core.next_tile();
          core.copy_in(tile, x, make_padded_copy(12 * get_row_index(step % 10000), 12));
          core.copy_out(
              z, tile,
              make_padded_copy(12 * get_row_index(step == kRows - 1 ? last_step : step), 12));
        }
      });
      report = launch.finish();
    });
    return report;
  };
  const sim::Report report = simulate_with_threads(1);
  REQUIRE(list_kinds(report) == kinds);
  CHECK(report.traffic.reread_bytes == 12 * (kRows - 10000));
  for (const sim::Finding& finding : report.findings) {
    const bool is_race = finding.kind == sim::FindingKind::race;
    CHECK(finding.begin_byte == 12 * get_row_index(is_race ? repeated_step : kRows - 1));
    CHECK(finding.end_byte == finding.begin_byte + 12);
    CHECK(finding.occurrences == 1);
    if (is_race) CHECK_THAT(finding.message, ContainsSubstring("which core 1 (tile 3) writes"));
  }
  CHECK(simulate_with_threads(2) == report);
  CHECK(simulate_with_threads(64) == report);
}

TEST_CASE("misuse of a launch is an error, and a kernel's own exception passes through") {
  const Platform& platform = find_platform("ascend910b");
  CHECK_THROWS_WITH(sim::Launch(platform, 0), ContainsSubstring("block dim is 0"));
  CHECK_THROWS_AS(sim::Launch(platform, kMaxInt64), Error);
  LaunchFixture fixture;
  CHECK_THROWS_WITH(fixture.launch.output("again", fixture.x_data),
                    ContainsSubstring("overlaps x"));
  CHECK_THROWS_WITH(fixture.launch.phase(
                        [](Core& core) { throw std::logic_error(std::to_string(core.index())); }),
                    "0");
}

}  // namespace
}  // namespace npuref::test
