#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include <npuref/sim/sweep.hpp>

namespace npuref::sim {

/// A shape and a platform of a sweep. The order is that in which failures are preferred.
struct SweepPoint {
  std::int64_t element_count = 0;
  std::vector<std::int64_t> indices;  ///< For each axis, the index of the extent in its range.
  std::size_t platform_index = 0;

  friend auto operator<=>(const SweepPoint&, const SweepPoint&) = default;
};

/// What a search needs to know of a launch, to see where its tiling changes.
struct TilingSummary {
  std::int64_t block_dim = 0;  ///< 0 for a rejected shape.
  std::int64_t active_core_count = 0;
  std::int64_t max_tile_count = 0;  ///< Of one core.
  std::int64_t copy_count = 0;
  std::int64_t tail_bytes = 0;  ///< Moved by the last core that moves any.
  std::int64_t ub_peak_bytes = 0;
};

/// Dry-runs the points that a search proposes, once each, and keeps the smallest that fails.
class ShapeRunner {
 public:
  /// @throws Error if `options` are invalid.
  ShapeRunner(const SweepOptions& options, const LaunchFunction& launch);

  [[nodiscard]] std::int64_t get_max_index(std::size_t axis) const;
  /// The index of the greatest extent of `axis` that is at most `extent`; negative if none is.
  [[nodiscard]] std::int64_t find_index(std::size_t axis, std::int64_t extent) const;
  [[nodiscard]] SweepPoint make_point(std::vector<std::int64_t> indices,
                                      std::size_t platform_index) const;
  /// `point` with the index of `axis` replaced by `index`, clamped to the range.
  [[nodiscard]] SweepPoint move_point(const SweepPoint& point, std::size_t axis,
                                      std::int64_t index) const;
  /// The product of the extents of all axes but `skipped_axis`.
  [[nodiscard]] std::int64_t count_elements(const std::vector<std::int64_t>& indices,
                                            std::size_t skipped_axis = limits::kRank) const;

  /// Runs the points in parallel and in ascending order, omitting those above the smallest failure.
  void run_points(std::vector<SweepPoint> points);
  /// Null for a point that has failed or has not run.
  [[nodiscard]] const TilingSummary* find_summary(const SweepPoint& point) const;
  [[nodiscard]] const std::optional<SweepPoint>& get_failing_point() const {
    return failing_point_;
  }
  [[nodiscard]] SweepResult make_result(bool is_exhaustive) const;

 private:
  struct Outcome {
    TilingSummary summary;
    std::optional<FailingShape> failure;
  };

  [[nodiscard]] std::int64_t get_extent(std::size_t axis, std::int64_t index) const;
  [[nodiscard]] Outcome run_point(const SweepPoint& point) const;

  const SweepOptions& options_;
  const LaunchFunction& launch_;
  std::map<SweepPoint, TilingSummary> summaries_;
  std::optional<SweepPoint> failing_point_;
  std::optional<FailingShape> failure_;
};

}  // namespace npuref::sim
