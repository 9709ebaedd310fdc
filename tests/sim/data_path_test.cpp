#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include <npuref/runtime.hpp>

#include "core/interruption.hpp"
#include "sim/launch_fixture.hpp"
#include "sim/random_generator.hpp"
#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/bitmap_set.hpp"
#include "sim/sanitizer/interval_set.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"
#include "tiling/tile_core.hpp"

namespace npuref::test {
namespace {

using sim::Core;
using Floats = std::vector<float>;

TEST_CASE("an inward copy lays out bursts and padding as the device does") {
  using enum sim::CopyKind;
  const std::uint64_t nine = std::bit_cast<std::uint32_t>(9.0F);
  const auto [description, copy, expected] = GENERATE_COPY(table<std::string, sim::Copy, Floats>({
      {"a plain burst is rounded down", {.burst_bytes = 60}, {1, 2, 3, 4, 5, 6, 7, 8, 0}},
      {"the first element fills the block",
       {.kind = padded, .gm_offset_bytes = 4, .burst_bytes = 12},
       {2, 3, 4, 2, 2, 2, 2, 2, 0}},
      {"each burst starts a block",
       {.kind = padded, .burst_bytes = 4, .bursts = 2, .gm_gap_bytes = 8},
       {1, 1, 1, 1, 1, 1, 1, 1, 4, 4}},
      {"side padding takes the chosen value",
       {.kind = padded, .burst_bytes = 8, .left_pad_bytes = 8, .pad_bits = nine},
       {9, 9, 1, 2, 9, 9, 9, 9, 0}},
      {"compact bursts are packed",
       {.kind = compact, .burst_bytes = 8, .bursts = 2, .gm_gap_bytes = 8},
       {1, 2, 5, 6}},
  }));
  CAPTURE(description);
  LaunchFixture fixture("ascend950", 1);
  Floats actual;
  fixture.launch.phase([&, &chosen = copy, count = std::ssize(expected)](Core& core) {
    const sim::Buffer tile = allocate_filled(core, 0);
    core.copy_in(tile, fixture.x, chosen);
    std::ranges::copy(core.read<float>(tile, count), std::back_inserter(actual));
  });
  CHECK(actual == expected);
}

TEST_CASE("buffers are adjacent in one array, and every undefined byte of them is poison") {
  LaunchFixture fixture;
  for (int phase = 0; phase < 2; ++phase) {
    fixture.launch.phase([&](Core& core) {
      const sim::Buffer first = core.allocate("first", 20);
      const sim::Buffer second = core.allocate("second", 64);
      const std::uint8_t* const ub = core.write<std::uint8_t>(first, 0).data();
      CHECK(std::count(ub, ub + 96, 0xFF) == 96);
      core.copy_in(second, fixture.x, make_plain_copy(0, 64));
      CHECK(core.read<std::uint8_t>(second, 64).data() == ub + 32);
      core.copy_in(second, fixture.x, make_plain_copy(228, 32));  // Reads 4 bytes past x.
      CHECK(std::count(ub + 32, ub + 96, 0xFF) == 4);
    });
  }
}

TEST_CASE("an interruption stops a core in the middle of a long phase") {
  LaunchFixture fixture("ascend910b", 1, {.most_passes = std::int64_t{1} << 40});
  const auto copy_forever = [&](Core& core) {
    const sim::Buffer tile = core.allocate("tile", 256);
    while (true) core.copy_in(tile, fixture.x, make_plain_copy(0, 256));
  };
  CHECK_FALSE(run_interruptibly([&] { fixture.launch.phase(copy_forever); }, [] { return true; }));
}

TEST_CASE("float atomics sum within a core, then in core order, on any number of threads") {
  // In order: (2^24 + 1) rounds back to 2^24, and core 2's 1 + 1 is then kept. Other orders differ.
  const std::array<Floats, 3> terms = {{{0x1p24F}, {1}, {1, 1}}};
  with_threads(GENERATE(1, 3), [&] {
    LaunchFixture fixture("ascend910b", 3);
    const Floats ballast(1 << 18);
    fixture.launch.input("ballast", ballast);
    fixture.launch.phase([&](Core& core) {
      for (const float term : terms.at(core.index())) {
        core.add_out(fixture.y, allocate_filled(core, term), make_padded_copy(4, 4));
      }
      core.add_out(fixture.y, allocate_filled(core, core.index() == 0 ? INFINITY : -INFINITY),
                   make_padded_copy(8, 4));
    });
    CHECK(fixture.launch.finish().findings.empty());
    CHECK(fixture.y_data[1] == 0x1p24F + 2);
    CHECK(std::bit_cast<std::uint32_t>(fixture.y_data[2]) == 0x7FC00000);
  });
}

TEST_CASE("a core sees its own additions, in order with its writes") {
  LaunchFixture fixture("ascend910b", 1);
  float seen = 0;
  fixture.launch.phase([&](Core& core) {
    const sim::Buffer tile = allocate_filled(core, 3);
    core.add_out(fixture.y, tile, make_plain_copy(0, 32));
    core.copy_out(fixture.y, tile, make_padded_copy(0, 4));
    core.add_out(fixture.y, tile, make_padded_copy(4, 4));
    std::memcpy(&seen, core.read_global(fixture.y, 4, 4), 4);
  });
  CHECK(seen == 6);
  CHECK(Floats(fixture.y_data.begin(), fixture.y_data.begin() + 3) == Floats{3, 6, 3});
}

TEST_CASE("atomics work in the tensor's own type") {
  const DType dtype =
      GENERATE(DType::i8, DType::i16, DType::i32, DType::f16, DType::bf16, DType::f32);
  CAPTURE(to_string(dtype));
  const Tensor terms = tensor_of(dtype, {2, 3}, {-3, 5, -1, -2, -7, 20});
  const Tensor sums(dtype, {3});
  const Tensor greatest = tensor_of(dtype, {3}, {-9, -9, 30});
  sim::Launch launch(find_platform("ascend910b"), 2);
  const sim::Global from = launch.input("terms", terms);
  const sim::Global add_to = launch.output("sums", sums, sim::Initially::zeroed);
  const sim::Global max_to = launch.output("greatest", greatest, sim::Initially::given);
  launch.phase([&](Core& core) {
    const sim::Buffer tile = core.allocate("tile", 32);
    core.copy_in(tile, from, make_padded_copy(core.index() * sums.bytes(), sums.bytes()));
    core.add_out(add_to, tile, make_padded_copy(0, sums.bytes()));
    core.max_out(max_to, tile, make_padded_copy(0, sums.bytes()));
  });
  CHECK(launch.finish().findings.empty());
  CHECK(doubles_of(sums) == std::vector<double>{-5, -2, 19});
  CHECK(doubles_of(greatest) == std::vector<double>{-2, 5, 30});
}

TEST_CASE("the report counts tiles, bytes, padding and repeated reads") {
  LaunchFixture fixture;
  fixture.launch.phase([&](Core& core) {
    const sim::Buffer tile = core.allocate("tile", 40);
    core.next_tile();
    core.copy_in(tile, fixture.x, make_padded_copy(0, 40));
    if (core.index() == 0) core.copy_out(fixture.y, tile, make_padded_copy(0, 40));
  });
  const sim::Report report = fixture.launch.finish();
  CHECK(report.cores == std::vector<sim::CoreUsage>{{64, 40, 40, 1}, {64, 40, 0, 1}});
  CHECK(report.traffic ==
        sim::Traffic{.moved_bytes = 192, .padding_bytes = 72, .reread_bytes = 40, .copies = 3});
  CHECK_THAT(to_text(report), ContainsSubstring("1.33 times the mean") &&
                                  ContainsSubstring("37.5 % padding, 20.8 % read before") &&
                                  ContainsSubstring("0 faults, 0 warnings"));
}

TEST_CASE("a tile core moves any region exactly, with or without padded copies") {
  const auto [description, region] = GENERATE(table<std::string, sim::Region>({
      {"whole blocks", {64, 96, 3, 128}},
      {"rows shorter than a block", {3, 5, 7, 9}},
      {"rows with a tail", {1, 45, 4, 64}},
      {"more rows than one copy takes", {0, 4, 5000}},
      {"a gap too long for a plain copy", {0, 32, 2, 3 << 20}},
      {"a row too long for one burst", {1, (3 << 20) + 1}},
  }));
  Platform platform = find_platform(GENERATE("ascend910b", "ascend310p"));
  platform.ub_bytes = 4 << 20;
  CAPTURE(description, platform.name);
  const sim::Region rows = region;
  const std::int64_t bytes =
      rows.offset_bytes + (rows.row_count - 1) * rows.pitch_bytes + rows.row_bytes;
  const Tensor x = guarded({DType::u8, {bytes}});
  const Tensor y = guarded(x.spec());
  RandomGenerator random;
  for (std::int64_t at = 0; at < bytes; at += 1 + at / 512) {
    x.data()[at] = static_cast<std::byte>(random());
  }
  std::vector<std::uint8_t> expected(bytes);
  for (std::int64_t row = 0; row < rows.row_count; ++row) {
    const std::int64_t at = rows.offset_bytes + row * rows.pitch_bytes;
    std::memcpy(&expected[at], x.data() + at, rows.row_bytes);
  }

  sim::Launch launch(platform, 1);
  const sim::Global from = launch.input("x", x);
  const sim::Global to = launch.output("y", y, sim::Initially::zeroed);
  run_phase(launch, 1, [&](sim::TileCore& core) {
    const sim::Buffer tile = core.allocate({"tile", platform.ub_bytes});
    core.load(tile, from, rows);
    core.store(tile, to, rows);
  });
  const bool widened = !platform.has_padded_copy() && rows.row_bytes % 32 != 0;
  const sim::Report report = launch.finish();
  CHECK(list_kinds(report) == (widened ? "over_read" : ""));
  CHECK(report.cores[0].written_bytes == rows.row_count * rows.row_bytes);
  CHECK(same_bits(y, TensorView(expected)));
}

TEST_CASE("a tile core returns no tile that is larger than its buffer") {
  const std::int64_t rows = GENERATE(std::int64_t{2}, 3, std::int64_t{1} << 62);
  LaunchFixture fixture;
  run_phase(fixture.launch, 1, [&](sim::TileCore& core) {
    core.stage(core.allocate({"tile", 64}), fixture.y, {0, 4, rows});
  });
  CHECK(list_kinds(fixture.launch.finish()) == (rows == 2 ? "" : "out_of_bounds"));
}

TEST_CASE("a viewed tile is checked and counted as a loaded one, but cannot be stored") {
  const auto [region, stores, kinds] = GENERATE(table<sim::Region, bool, std::string>({
      {{8, 44}, false, ""},
      {{8, 44}, true, "uninitialized_read"},
      {{8, 68}, false, "out_of_bounds"},    // Past the buffer.
      {{256, 32}, false, "out_of_bounds"},  // Past the tensor.
  }));
  LaunchFixture fixture;
  run_phase(fixture.launch, 1, [&](sim::TileCore& core) {
    const sim::Buffer buffer = core.allocate({"tile", 64});
    core.load(buffer, fixture.x, {0, 64});
    const sim::InTile tile = core.view(buffer, fixture.x, region);
    CHECK(reinterpret_cast<const float*>(tile.data)[10] == 13);
    if (stores) core.store(buffer, fixture.y, region);
  });
  const sim::Report report = fixture.launch.finish();
  CHECK(list_kinds(report) == kinds);
  if (!kinds.empty()) return;
  CHECK(report.traffic.copies == 2);
  CHECK(report.traffic.moved_bytes == 128);
  CHECK(report.traffic.reread_bytes == 44);
}

TEST_CASE("the byte sets and a log of scattered ranges agree with plain arrays") {
  const std::int64_t size = 3 * sim::kPageBytes + GENERATE(77, 4096);
  RandomGenerator random;
  // Ranges lie on ever smaller powers of two, so that the set changes its unit.
  const auto draw = [&](std::int64_t step) {
    const std::int64_t unit = std::int64_t{1} << std::max<std::int64_t>(10 - step / 40, 0);
    const auto begin = static_cast<std::int64_t>(random() % size) & -unit;
    const auto length = static_cast<std::int64_t>(unit + random() % (1U << random() % 14)) & -unit;
    return sim::ByteRange{begin, std::min(size, begin + length)};
  };
  sim::BitmapSet set(size);
  sim::IntervalSet intervals;
  std::string model(size, '0');
  sim::AccessLog log;
  std::int64_t last_tile = 0;
  std::vector<std::array<std::int64_t, 3>> appended;
  for (std::int64_t step = 0; step < 1000; ++step) {
    const sim::ByteRange range = draw(step);
    const bool present = random() % 2 == 0;
    intervals.assign(range, present);
    present ? set.insert(range) : set.erase(range);
    model.replace(range.begin, range.size(), range.size(), present ? '1' : '0');
    // Every second entry keeps the shape, far away, and tiles advance by 0, 1 or 2.
    const std::int64_t far = std::int64_t{1} << (15 + step % 32);
    for (const std::int64_t shift : {std::int64_t{0}, far}) {
      last_tile += static_cast<std::int64_t>(random() % 3);
      log.append({range.begin + shift, range.size()}, last_tile);
      appended.push_back({range.begin + shift, range.end + shift, last_tile});
    }

    std::string runs(size, '0');
    std::int64_t count = 0;
    set.for_each_run({0, size}, true, [&](sim::ByteRange run) {
      runs.replace(run.begin, run.size(), run.size(), '1');
      count += run.size();
    });
    REQUIRE((runs == model && count == set.count()));
    const sim::ByteRange probe = draw(1000);
    const auto first = std::min<std::size_t>(model.find('1', probe.begin), probe.end);
    const sim::ByteRange run = set.find_first_run(probe, true);
    REQUIRE(run.begin == static_cast<std::int64_t>(first));
    REQUIRE(intervals.find_first_run(probe, true).begin == run.begin);
    REQUIRE(intervals.find_first_run(probe, true).end == run.end);
  }
  log.shrink_to_fit();
  std::vector<std::array<std::int64_t, 3>> replayed;
  log.for_each_sequence([&](const sim::AccessSequence& sequence) {
    sequence.for_each_access([&](const sim::Region& region, std::int64_t tile_index) {
      replayed.push_back({region.offset_bytes, region.get_extent().end, tile_index});
    });
  });
  CHECK(replayed == appended);
}

}  // namespace
}  // namespace npuref::test
