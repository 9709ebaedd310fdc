#include <npuref/sim/sweep.hpp>

#include <stdexcept>

#include <npuref/error.hpp>
#include <npuref/runtime.hpp>
#include <npuref/testing/catch2.hpp>

#include "core/optional.hpp"
#include "sim/faulty_tiling.hpp"
#include "support/catch.hpp"

namespace npuref::test {
namespace {

using sim::FindingKind;
using sim::SweepOptions;
using sim::SweepResult;
using testing::HasNoFailingShape;

const SweepOptions kSmallRanges{.dimensions = {{1, 60}, {1, 9}}};

/// Few cores keep the launches cheap.
SweepOptions make_large_ranges() {
  Platform platform = find_platform("ascend910b");
  platform.cores = 5;
  return {.dimensions = {{1, 1 << 20}, {1, 1 << 16}}, .platforms = {platform}};
}

TEST_CASE("a correct tiling passes, exhaustively where the ranges are small") {
  SweepOptions options = kSmallRanges;
  options.platforms.push_back(find_platform("ascend950"));
  options.dimensions[1].step = 4;
  const SweepResult result = find_failing_shape(options, MatrixCopy{});
  CHECK_THAT(result, HasNoFailingShape());
  CHECK(result.is_exhaustive);
  CHECK(result.verified_count == std::int64_t{2} * 60 * 3);
  CHECK(result.max_verified_elements == std::int64_t{60} * 9);
}

TEST_CASE("a correct tiling passes a sampled sweep, which reaches max_elements") {
  SweepOptions options = make_large_ranges();
  options.max_elements = 1 << 27;
  options.dimensions[0].max = 1 << 12;
  const SweepResult result = find_failing_shape(options, MatrixCopy{});
  CHECK_THAT(result, HasNoFailingShape());
  CHECK_FALSE(result.is_exhaustive);
  CHECK(result.max_verified_elements == 1 << 27);
}

TEST_CASE("a sweep returns the smallest shape that shows each fault") {
  using enum TilingFault;
  const auto [fault, shape, kind] = GENERATE(table<TilingFault, Shape, FindingKind>({
      {drops_column_tail, {1, 2001}, FindingKind::unwritten_output},
      {drops_row_tail, {6, 1}, FindingKind::unwritten_output},
      {overlaps_tiles, {1, 2001}, FindingKind::duplicate_write},
      {overlaps_cores, {2, 1}, FindingKind::race},
      {misaligns_buffer, {1, 778}, FindingKind::misaligned},
  }));
  const SweepResult result = find_failing_shape(make_large_ranges(), MatrixCopy{fault});
  INFO(to_text(result));
  REQUIRE(result.failure.has_value());
  CHECK_FALSE(HasNoFailingShape().match(result));
  CHECK(require_value(result.failure).shape == shape);
  CHECK(require_value(result.failure).report.has(kind));
}

TEST_CASE("a sweep finds an overflow of the UB at a few widths") {
  SweepOptions options = make_large_ranges();
  options.platforms[0].ub_bytes = 150'000;
  // The first width for which as many unpadded rows as fit, up to 24, no longer fit once padded.
  std::int64_t width = 1;
  while (std::min<std::int64_t>(149'968 / (4 * width), 24) * ((width + 7) / 8 * 32) <= 149'968) {
    ++width;
  }
  const SweepResult result = find_failing_shape(options, MatrixCopy{TilingFault::ignores_padding});
  INFO(to_text(result));
  REQUIRE(result.failure.has_value());
  CHECK(require_value(result.failure).shape == Shape{1, width});
  CHECK(require_value(result.failure).report.has(FindingKind::ub_overflow));
}

TEST_CASE("a sweep finds a 32-bit offset, just above 2^32 elements") {
  const SweepResult result = sim::find_failing_shape({.dimensions = {{48, 1 << 30}, {2000, 2000}}},
                                                     MatrixCopy{TilingFault::wraps_offset});
  REQUIRE(result.failure.has_value());
  CHECK(require_value(result.failure).shape.elements() > std::int64_t{1} << 32);
  CHECK(require_value(result.failure).shape[0] <= (std::int64_t{1} << 32) / 2000 + 25);
}

TEST_CASE("a sweep finds a fault that shows only where the tile count changes") {
  constexpr std::int64_t kMinLength = 3'000'000;
  const auto launch = [](const Shape& shape, const Platform& platform) {
    const bool is_faulty = shape[0] == kMinLength + 1;
    const std::int64_t row_count = shape[0] > kMinLength ? 96 : 48;
    return MatrixCopy{is_faulty ? TilingFault::overlaps_cores : TilingFault::none}(
        {row_count * 24, 8}, platform);
  };
  const SweepResult result = sim::find_failing_shape({.dimensions = {{1, 1 << 24}}}, launch);
  REQUIRE(result.failure.has_value());
  CHECK(require_value(result.failure).shape == Shape{kMinLength + 1});
}

TEST_CASE("a warning fails a sweep unless it is allowed, on any number of threads") {
  SweepOptions options{.dimensions = {{1, 1 << 13}, {100, 100}}};
  const MatrixCopy tiling{TilingFault::uses_one_core};
  const SweepResult result = find_failing_shape(options, tiling);
  REQUIRE(result.failure.has_value());
  CHECK(require_value(result.failure).shape == Shape{16 * 196352 / 800 + 1, 100});
  with_threads(GENERATE(1, 64),
               [&] { CHECK(to_text(find_failing_shape(options, tiling)) == to_text(result)); });
  options.allowed_findings = {FindingKind::load_imbalance};
  CHECK_THAT(find_failing_shape(options, tiling), HasNoFailingShape());
}

TEST_CASE("NoPlanError rejects a shape, and any other exception fails it") {
  const int exception_kind = GENERATE(0, 1, 2);
  const SweepResult result =
      find_failing_shape(kSmallRanges, [&](const Shape& shape, const Platform& platform) {
        if (shape[1] < 8) return MatrixCopy{}(shape, platform);
        if (exception_kind == 0) throw NoPlanError("too wide");
        if (exception_kind == 1) throw std::out_of_range("too wide");
        throw exception_kind;  // NOLINT(bugprone-std-exception-baseclass): users may
      });
  CHECK(result.passed == (exception_kind == 0));
  if (exception_kind == 0) {
    CHECK(result.rejected_count == 120);
  } else {
    CHECK_THAT(to_text(result),
               ContainsSubstring("shape [1, 8] on ascend910b\nthe launch function threw: ") &&
                   ContainsSubstring(exception_kind == 1 ? "too wide" : "no std::exception"));
  }
}

TEST_CASE("a sweep that verifies nothing on a platform does not pass") {
  SweepOptions options = kSmallRanges;
  options.platforms.push_back(find_platform("ascend950"));
  const int variant = GENERATE(0, 1, 2);
  const SweepResult result =
      find_failing_shape(options, [&](const Shape& shape, const Platform& platform) {
        if (platform.family != SocFamily::ascend950) return MatrixCopy{}(shape, platform);
        if (variant == 0) throw NoPlanError("unsupported SoC");
        if (variant == 1) return sim::Report{};
        return sim::Launch(platform, 1, {.mode = sim::ExecutionMode::dry_run}).finish();
      });
  CHECK_FALSE(result.passed);
  CHECK_FALSE(result.failure.has_value());
  CHECK_THAT(to_text(result), ContainsSubstring("on ascend950, every shape was rejected"));
}

TEST_CASE("invalid options and reports of other modes are errors") {
  const auto [options, message] = GENERATE(table<SweepOptions, std::string>({
      {SweepOptions{}, "has 0 dimensions"},
      {{.dimensions = {{1, 4}, {5, 4}}}, "dimension 1 has min 5, max 4"},
      {{.dimensions = {{1, 4, 0}}}, "step 0"},
      {{.dimensions = {{1, 4}}, .platforms = {}}, "no platforms"},
      {{.dimensions = {{9, 10}}, .max_elements = 8}, "max_elements is 8"},
  }));
  CHECK_THROWS_WITH(find_failing_shape(options, MatrixCopy{}), ContainsSubstring(message));
  const auto launch_directly = [](const Shape&, const Platform& platform) {
    return sim::Launch(platform, 1, {.mode = sim::ExecutionMode::direct}).finish();
  };
  CHECK_THROWS_WITH(find_failing_shape(kSmallRanges, launch_directly),
                    ContainsSubstring("mode direct"));
}

}  // namespace
}  // namespace npuref::test
