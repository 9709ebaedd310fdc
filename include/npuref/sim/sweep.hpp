#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <npuref/platform.hpp>
#include <npuref/shape.hpp>
#include <npuref/sim/report.hpp>

namespace npuref::sim {

/// The extents `min`, `min + step`, and so on, up to and including `max`.
struct DimensionRange {
  std::int64_t min = 1;
  std::int64_t max = min;
  std::int64_t step = 1;
};

struct SweepOptions {
  std::vector<DimensionRange> dimensions;  ///< One for each axis of the shape.
  std::vector<Platform> platforms = {default_platform(SocFamily::ascend910b)};
  /// Any other finding fails a shape, even a warning.
  std::vector<FindingKind> allowed_findings = {};
  /// Shapes with more elements are not part of the sweep.
  std::int64_t max_elements = std::int64_t{1} << 33;
  /// Ranges with at most this many shapes are tried exhaustively. If there are more than 256, each
  /// counts once for every 2^22 elements of the largest.
  std::int64_t max_exhaustive_shapes = std::int64_t{1} << 16;
};

/// Tiles the shape, launches the kernel in `ExecutionMode::dry_run`, and returns
/// `Launch::finish()`.
///
/// It is called from several threads at once. To reject a shape that the tiling does not support,
/// it throws `NoPlanError`. Any other exception fails the shape.
using LaunchFunction = std::function<Report(const Shape& shape, const Platform& platform)>;

struct FailingShape {
  Shape shape;
  Platform platform;
  Report report;
  std::string exception_message;  ///< Empty unless the launch function threw.
};

/// The same on every run and thread count. Counts are of pairs of a shape and a platform.
struct SweepResult {
  /// No shape failed, and at least one was verified on each platform.
  bool passed = false;
  std::optional<FailingShape> failure;
  std::int64_t verified_count = 0;
  /// Shapes for which the launch function threw `NoPlanError`, or made no copy.
  std::int64_t rejected_count = 0;
  std::int64_t max_verified_elements = 0;
  bool is_exhaustive = false;
  std::vector<std::string> unverified_platforms;  ///< Those on which no shape was verified.
};

/// Dry-runs shapes in parallel, and returns the failing one with the fewest elements.
///
/// A small range is tried exhaustively. A large one is tried at its small extents, around powers of
/// two, and on both sides of points where the block dim, the tile count or a tail changes; a
/// failing shape is then reduced by bisection, which finds a local minimum.
/// @throws Error for invalid options, or if `launch` returns the report of another mode.
[[nodiscard]] SweepResult find_failing_shape(const SweepOptions& options,
                                             const LaunchFunction& launch);

/// The verdict and the counts, then the failing shape's report, in whole lines.
[[nodiscard]] std::string to_text(const SweepResult& result);

}  // namespace npuref::sim
