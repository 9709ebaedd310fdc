#include "tiling/shape_runner.hpp"

#include <algorithm>
#include <span>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interruption.hpp"
#include "core/parallel.hpp"

namespace npuref::sim {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{1} << 42;

TilingSummary summarize_tiling(const Report& report) {
  if (report.traffic.copies == 0) return {};
  TilingSummary summary{.block_dim = std::ssize(report.cores), .copy_count = report.traffic.copies};
  for (const CoreUsage& core : report.cores) {
    summary.max_tile_count = std::max(summary.max_tile_count, core.tiles);
    summary.ub_peak_bytes = std::max(summary.ub_peak_bytes, core.ub_peak_bytes);
    if (core.read_bytes + core.written_bytes == 0) continue;
    ++summary.active_core_count;
    summary.tail_bytes = core.read_bytes + core.written_bytes;
  }
  return summary;
}

}  // namespace

ShapeRunner::ShapeRunner(const SweepOptions& options, const LaunchFunction& launch)
    : options_(options), launch_(launch) {
  if (!launch) fail("the launch function is empty; give one that dry-runs the kernel");
  if (options.dimensions.empty() || options.dimensions.size() > limits::kRank) {
    fail("the sweep has {} dimensions; give from 1 to {}", options.dimensions.size(),
         limits::kRank);
  }
  for (std::size_t axis = 0; const DimensionRange& range : options.dimensions) {
    if (range.min < 0 || range.max < range.min || range.step < 1) {
      fail("dimension {} has min {}, max {} and step {}; give 0 <= min <= max and step >= 1", axis,
           range.min, range.max, range.step);
    }
    ++axis;
  }
  if (options.platforms.empty()) fail("the sweep has no platforms; give at least one");
  for (const Platform& platform : options.platforms) validate(platform);
  const std::int64_t min_elements =
      count_elements(std::vector<std::int64_t>(options.dimensions.size()));
  if (options.max_elements < min_elements || options.max_elements > kMaxElements) {
    fail("max_elements is {}; give a count from {}, that of the smallest shape, to {}",
         options.max_elements, min_elements, kMaxElements);
  }
}

std::int64_t ShapeRunner::get_extent(std::size_t axis, std::int64_t index) const {
  return options_.dimensions[axis].min + index * options_.dimensions[axis].step;
}

std::int64_t ShapeRunner::find_index(std::size_t axis, std::int64_t extent) const {
  const DimensionRange& range = options_.dimensions[axis];
  return extent < range.min ? -1 : (std::min(extent, range.max) - range.min) / range.step;
}

std::int64_t ShapeRunner::get_max_index(std::size_t axis) const {
  return std::max<std::int64_t>(find_index(axis, options_.max_elements), 0);
}

std::int64_t ShapeRunner::count_elements(const std::vector<std::int64_t>& indices,
                                         std::size_t skipped_axis) const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (axis != skipped_axis) count = capped_product(count, get_extent(axis, indices[axis]));
  }
  return count;
}

SweepPoint ShapeRunner::make_point(std::vector<std::int64_t> indices,
                                   std::size_t platform_index) const {
  const std::int64_t element_count = count_elements(indices);
  return {element_count, std::move(indices), platform_index};
}

SweepPoint ShapeRunner::move_point(const SweepPoint& point, std::size_t axis,
                                   std::int64_t index) const {
  std::vector<std::int64_t> indices = point.indices;
  indices[axis] = std::clamp<std::int64_t>(index, 0, get_max_index(axis));
  return make_point(std::move(indices), point.platform_index);
}

ShapeRunner::Outcome ShapeRunner::run_point(const SweepPoint& point) const {
  Shape shape;
  for (std::size_t axis = 0; axis < point.indices.size(); ++axis) {
    shape = shape.appended(get_extent(axis, point.indices[axis]));
  }
  const Platform& platform = options_.platforms[point.platform_index];
  Report report;
  try {
    report = launch_(shape, platform);
  } catch (const NoPlanError&) {
    return {};
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    const std::string message = error.what();
    return {.failure = {{shape, platform, {}, message.empty() ? "(no message)" : message}}};
  } catch (...) {
    return {.failure = {{shape, platform, {}, "an exception that is no std::exception"}}};
  }
  if (report.mode == ExecutionMode::direct ||
      (report.mode == ExecutionMode::simulate && !report.cores.empty())) {
    fail(
        "the launch function returned a report of mode {}, which lacks checks of a dry run; launch "
        "with ExecutionMode::dry_run",
        to_string(report.mode));
  }
  const auto is_allowed = [&](const Finding& finding) {
    return std::ranges::contains(options_.allowed_findings, finding.kind);
  };
  if (std::ranges::all_of(report.findings, is_allowed)) return {summarize_tiling(report)};
  return {.failure = {{shape, platform, std::move(report), {}}}};
}

void ShapeRunner::run_points(std::vector<SweepPoint> points) {
  // A batch does not depend on the thread count, so neither do the counts after a failure.
  constexpr std::size_t kMaxBatchSize = 512;
  constexpr std::int64_t kMaxBatchElements = std::int64_t{1} << 35;
  constexpr std::int64_t kWorkBytesPerPoint = 1 << 20;
  std::erase_if(points, [&](const SweepPoint& point) {
    return point.element_count > options_.max_elements || summaries_.contains(point) ||
           (failing_point_ && point >= *failing_point_);
  });
  std::ranges::sort(points);
  points.erase(std::ranges::unique(points).begin(), points.end());
  for (std::span<SweepPoint> rest = points; !rest.empty();) {
    std::size_t size = 0;
    for (std::int64_t elements = 0;
         size < std::min(rest.size(), kMaxBatchSize) && elements < kMaxBatchElements; ++size) {
      elements += rest[size].element_count;
    }
    std::vector<Outcome> outcomes(size);
    parallel_for(std::ssize(outcomes), std::ssize(outcomes) * kWorkBytesPerPoint,
                 [&](std::int64_t index) { outcomes[index] = run_point(rest[index]); });
    for (std::size_t index = 0; index < size; ++index) {
      if (outcomes[index].failure) {
        failing_point_ = std::move(rest[index]);
        failure_ = std::move(outcomes[index].failure);
        return;
      }
      summaries_.emplace(std::move(rest[index]), outcomes[index].summary);
    }
    rest = rest.subspan(size);
  }
}

const TilingSummary* ShapeRunner::find_summary(const SweepPoint& point) const {
  const auto found = summaries_.find(point);
  return found == summaries_.end() ? nullptr : &found->second;
}

SweepResult ShapeRunner::make_result(bool is_exhaustive) const {
  SweepResult result{.failure = failure_, .is_exhaustive = is_exhaustive};
  std::vector<bool> is_verified(options_.platforms.size());
  for (const auto& [point, summary] : summaries_) {
    ++(summary.block_dim == 0 ? result.rejected_count : result.verified_count);
    if (summary.block_dim == 0) continue;
    is_verified[point.platform_index] = true;
    result.max_verified_elements = point.element_count;
  }
  for (std::size_t index = 0; index < is_verified.size(); ++index) {
    if (!is_verified[index]) result.unverified_platforms.push_back(options_.platforms[index].name);
  }
  result.passed = !failure_ && result.unverified_platforms.empty();
  return result;
}

}  // namespace npuref::sim
