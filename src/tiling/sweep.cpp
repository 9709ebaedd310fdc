// Chooses the shapes of `find_failing_shape`. docs/test-your-tiling.md describes the search.

#include <npuref/sim/sweep.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/optional.hpp"
#include "tiling/shape_runner.hpp"

namespace npuref::sim {
namespace {

// Within both of these limits, a dry run is cheap enough to repeat thousands of times.
constexpr std::int64_t kMaxSmallElements = std::int64_t{1} << 26;
constexpr std::int64_t kMaxCheapCopyCount = std::int64_t{1} << 14;

using ChangePredicate = bool (*)(const TilingSummary& low, const TilingSummary& high);

bool changes_block_dim(const TilingSummary& low, const TilingSummary& high) {
  return low.block_dim != high.block_dim || low.active_core_count != high.active_core_count;
}

/// A tail or a UB peak grows with most steps of an extent, so its change point is where it drops.
constexpr std::array<ChangePredicate, 5> kChangePredicates = {
    changes_block_dim,
    [](const auto& low, const auto& high) { return low.max_tile_count != high.max_tile_count; },
    [](const auto& low, const auto& high) { return low.copy_count != high.copy_count; },
    [](const auto& low, const auto& high) { return low.tail_bytes > high.tail_bytes; },
    [](const auto& low, const auto& high) { return low.ub_peak_bytes > high.ub_peak_bytes; }};

/// The points that differ from `anchor` along `axis` only.
struct SweepLine {
  SweepPoint anchor;
  std::size_t axis = 0;

  friend auto operator<=>(const SweepLine&, const SweepLine&) = default;
};

/// Indices on a line between which a predicate holds.
struct Bracket {
  const SweepLine* line;
  std::int64_t low;
  std::int64_t high;
  ChangePredicate has_change;
  int quota;  ///< The most change points to locate within it.
};

class ShapeSearch {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a sweep must be reproducible
  ShapeSearch(const SweepOptions& options, const LaunchFunction& launch)
      : options_(options),
        runner_(options, launch),
        boundary_indices_(get_rank()),
        max_cheap_indices_(get_rank()) {}

  SweepResult run() {
    if (is_exhaustible()) {
      run_all_points();
      return runner_.make_result(true);
    }
    const std::set<SweepLine> lines = make_lines();
    // Small shapes come first, since a failure among them makes the large ones unnecessary.
    search_lines(lines, /*is_small=*/true);
    run_combinations();
    search_lines(lines, /*is_small=*/false);
    reduce_failure();
    return runner_.make_result(false);
  }

 private:
  [[nodiscard]] std::size_t get_rank() const { return options_.dimensions.size(); }

  [[nodiscard]] std::vector<std::int64_t> find_indices(std::int64_t extent) const {
    std::vector<std::int64_t> indices(get_rank());
    for (std::size_t axis = 0; axis < get_rank(); ++axis) {
      indices[axis] = std::clamp<std::int64_t>(runner_.find_index(axis, extent), 0,
                                               runner_.get_max_index(axis));
    }
    return indices;
  }

  [[nodiscard]] bool is_exhaustible() const {
    std::int64_t shape_count = 1;
    for (std::size_t axis = 0; axis < get_rank(); ++axis) {
      shape_count = capped_product(shape_count, runner_.get_max_index(axis) + 1);
    }
    const std::int64_t max_elements = std::min(
        runner_.count_elements(find_indices(options_.max_elements)), options_.max_elements);
    const std::int64_t cost = capped_product(shape_count, ceil_div(max_elements, 1 << 22));
    return shape_count <= options_.max_exhaustive_shapes &&
           (shape_count <= 256 || cost <= options_.max_exhaustive_shapes);
  }

  void run_all_points() {
    std::vector<SweepPoint> points;
    std::vector<std::int64_t> indices(get_rank());
    for (std::size_t axis = 0; axis < get_rank();) {
      for (std::size_t platform = 0; platform < options_.platforms.size(); ++platform) {
        points.push_back(runner_.make_point(indices, platform));
      }
      for (axis = 0; axis < get_rank() && ++indices[axis] > runner_.get_max_index(axis); ++axis) {
        indices[axis] = 0;
      }
    }
    runner_.run_points(std::move(points));
  }

  /// The other axes are at their minimum, at two primes that give each core a few rows and many
  /// rows with a tail, at an aligned extent, and at their maximum.
  [[nodiscard]] std::set<SweepLine> make_lines() const {
    std::set<SweepLine> lines;
    for (const std::int64_t extent : {std::int64_t{0}, std::int64_t{101}, std::int64_t{4099},
                                      std::int64_t{1024}, options_.max_elements}) {
      for (std::size_t platform = 0; platform < options_.platforms.size(); ++platform) {
        const SweepPoint anchor = runner_.make_point(find_indices(extent), platform);
        for (std::size_t axis = 0; axis < get_rank(); ++axis) {
          lines.insert({runner_.move_point(anchor, axis, 0), axis});
        }
      }
    }
    return lines;
  }

  [[nodiscard]] SweepPoint get_point(const SweepLine& line, std::int64_t index) const {
    return runner_.move_point(line.anchor, line.axis, index);
  }

  /// An index up to `max_index` whose logarithm is uniformly distributed.
  std::int64_t draw_index(std::int64_t max_index) {
    const auto count = static_cast<std::uint64_t>(max_index) + 1;
    const std::uint64_t bit_count = random_() % (std::bit_width(count) + 1);
    return static_cast<std::int64_t>((random_() & ((1ULL << bit_count) - 1)) % count);
  }

  /// The ends of the small or the large part of `line`, and its indices near powers of two.
  [[nodiscard]] std::set<std::int64_t> choose_seeds(const SweepLine& line, bool is_small) const {
    const std::size_t axis = line.axis;
    const std::int64_t other_elements =
        std::max<std::int64_t>(runner_.count_elements(line.anchor.indices, axis), 1);
    const std::int64_t max_index = runner_.find_index(axis, options_.max_elements / other_elements);
    const std::int64_t max_small_index =
        std::min(runner_.find_index(axis, kMaxSmallElements / other_elements), max_index);
    const std::int64_t first = is_small ? 0 : std::max<std::int64_t>(max_small_index, 0);
    const std::int64_t last = is_small ? max_small_index : max_index;
    std::set<std::int64_t> seeds;
    const auto add = [&](std::int64_t index) {
      if (index >= first && index <= last) seeds.insert(index);
    };
    for (const std::int64_t index : {first, last - 1, last}) add(index);
    for (int log2 = 0; (std::int64_t{1} << log2) <= options_.max_elements; ++log2) {
      // Both the extent and the element count can overflow a narrow integer.
      const std::int64_t power = std::int64_t{1} << log2;
      for (const std::int64_t extent : {power, power / other_elements}) {
        const std::int64_t index = runner_.find_index(axis, extent);
        add(index + 1);
        if (log2 > 16 && log2 != 31 && log2 != 32) continue;
        add(index - 1);
        add(index);
        // An offset overflows only once a tile starts beyond the power.
        add(runner_.find_index(axis, extent + extent / 8) + 1);
      }
    }
    return seeds;
  }

  /// Adds the first indices and random ones, as far as the seeds have proved cheap.
  void add_cheap_seeds(const SweepLine& line, std::set<std::int64_t>& seeds) {
    constexpr std::int64_t kDenseCount = 1024;
    constexpr int kRandomCount = 256;
    std::int64_t max_index = 0;
    for (const std::int64_t index : seeds) {
      const TilingSummary* summary = runner_.find_summary(get_point(line, index));
      if (summary == nullptr || summary->copy_count > kMaxCheapCopyCount) break;
      max_index = index;
    }
    max_cheap_indices_[line.axis] = std::max(max_cheap_indices_[line.axis], max_index);
    for (std::int64_t index = 0; index < std::min(kDenseCount, max_index); ++index) {
      seeds.insert(index);
    }
    for (int draw = 0; draw < kRandomCount; ++draw) seeds.insert(draw_index(max_index));
  }

  void search_lines(const std::set<SweepLine>& lines, bool is_small) {
    std::vector<SweepPoint> points;
    for (const SweepLine& line : lines) {
      for (const std::int64_t index : choose_seeds(line, is_small)) {
        points.push_back(get_point(line, index));
      }
    }
    runner_.run_points(std::exchange(points, {}));
    std::vector<Bracket> brackets;
    for (const SweepLine& line : lines) {
      std::set<std::int64_t> seeds = choose_seeds(line, is_small);
      if (is_small && !seeds.empty()) add_cheap_seeds(line, seeds);
      for (std::int64_t previous = -1; const std::int64_t index : seeds) {
        points.push_back(get_point(line, index));
        for (const ChangePredicate predicate : kChangePredicates) {
          if (previous >= 0 && (is_small || predicate == changes_block_dim)) {
            brackets.push_back({&line, previous, index, predicate, is_small ? 2 : 1});
          }
        }
        previous = index;
      }
    }
    // Each round bisects every bracket that still contains a change.
    while (!points.empty() || !brackets.empty()) {
      runner_.run_points(std::exchange(points, {}));
      brackets = bisect_brackets(brackets, points);
    }
  }

  [[nodiscard]] bool has_change(const Bracket& bracket) const {
    const TilingSummary* low = runner_.find_summary(get_point(*bracket.line, bracket.low));
    const TilingSummary* high = runner_.find_summary(get_point(*bracket.line, bracket.high));
    return low != nullptr && high != nullptr && bracket.has_change(*low, *high) &&
           (bracket.has_change == changes_block_dim || high->copy_count <= kMaxCheapCopyCount);
  }

  /// Returns the brackets of the next round, and appends to `points` those that it needs.
  std::vector<Bracket> bisect_brackets(const std::vector<Bracket>& brackets,
                                       std::vector<SweepPoint>& points) {
    std::vector<Bracket> next;
    for (const Bracket& bracket : brackets) {
      if (!has_change(bracket)) continue;
      const SweepLine& line = *bracket.line;
      if (bracket.high == bracket.low + 1) {
        for (const std::int64_t index : {bracket.low - 1, bracket.high + 1}) {
          points.push_back(get_point(line, index));
        }
        boundary_indices_[line.axis].insert({bracket.low, bracket.high});
        continue;
      }
      Bracket left = bracket;
      Bracket right = bracket;
      left.high = right.low = std::midpoint(bracket.low, bracket.high);
      if (SweepPoint middle = get_point(line, left.high); !runner_.find_summary(middle)) {
        // A point at or above the smallest failure never runs.
        if (runner_.get_failing_point() && middle >= *runner_.get_failing_point()) continue;
        points.push_back(std::move(middle));
        next.push_back(bracket);
        continue;
      }
      if (has_change(left) && has_change(right)) {
        right.quota = bracket.quota / 2;
        left.quota -= right.quota;
      }
      next.push_back(left);
      if (right.quota > 0) next.push_back(right);
    }
    return next;
  }

  [[nodiscard]] bool is_cheap(const std::vector<std::int64_t>& indices) const {
    return runner_.count_elements(indices) <= kMaxSmallElements &&
           std::ranges::equal(indices, max_cheap_indices_, std::less_equal());
  }

  /// Combines the change points of different axes, and random extents.
  void run_combinations() {
    constexpr int kCombinationCount = 4096;
    if (get_rank() == 1) return;
    std::vector<std::vector<std::int64_t>> boundaries;
    boundaries.reserve(boundary_indices_.size());
    for (const auto& indices : boundary_indices_) boundaries.emplace_back(std::from_range, indices);
    std::vector<SweepPoint> points;
    for (int attempt = 0, count = 0; attempt < 16 * kCombinationCount && count < kCombinationCount;
         ++attempt) {
      std::vector<std::int64_t> indices(get_rank());
      for (std::size_t axis = 0; axis < get_rank(); ++axis) {
        const bool is_random = boundaries[axis].empty() || random_() % 2 == 0;
        indices[axis] = is_random ? draw_index(max_cheap_indices_[axis])
                                  : boundaries[axis][random_() % boundaries[axis].size()];
      }
      if (!is_cheap(indices)) continue;
      ++count;
      for (std::size_t platform = 0; platform < options_.platforms.size(); ++platform) {
        points.push_back(runner_.make_point(indices, platform));
      }
    }
    runner_.run_points(std::move(points));
  }

  /// Reduces one axis at a time, until none can be reduced.
  void reduce_failure() {
    const std::optional<SweepPoint>& failure = runner_.get_failing_point();
    for (std::optional<SweepPoint> previous; failure != previous;) {
      previous = failure;
      for (std::size_t axis = 0; axis < get_rank(); ++axis) {
        // Failures can be sparse, so the first indices and the nearest ones precede a bisection.
        const bool is_small = require_value(failure).element_count <= kMaxSmallElements;
        const std::int64_t start = require_value(failure).indices[axis];
        const std::int64_t neighbor_count = is_small && start < kMaxCheapCopyCount ? 256 : 2;
        std::vector<SweepPoint> points;
        for (std::int64_t distance = 1; distance <= neighbor_count; ++distance) {
          points.push_back(runner_.move_point(require_value(failure), axis, start - distance));
          points.push_back(runner_.move_point(require_value(failure), axis, distance - 1));
        }
        runner_.run_points(std::move(points));
        for (std::int64_t passing = -1; require_value(failure).indices[axis] - passing > 1;) {
          const std::int64_t middle = std::midpoint(passing, require_value(failure).indices[axis]);
          runner_.run_points({runner_.move_point(require_value(failure), axis, middle)});
          if (require_value(failure).indices[axis] != middle) passing = middle;
        }
      }
    }
  }

  const SweepOptions& options_;
  ShapeRunner runner_;
  std::vector<std::set<std::int64_t>> boundary_indices_;  ///< By axis.
  std::vector<std::int64_t> max_cheap_indices_;           ///< By axis.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a sweep is reproducible
  std::mt19937_64 random_;
};

}  // namespace

SweepResult find_failing_shape(const SweepOptions& options, const LaunchFunction& launch) {
  return ShapeSearch(options, launch).run();
}

std::string to_text(const SweepResult& result) {
  const std::string counts =
      fmt::format("{} shapes verified, of up to {} elements; {} rejected; the search was {}\n",
                  result.verified_count, result.max_verified_elements, result.rejected_count,
                  result.is_exhaustive ? "exhaustive" : "sampled");
  if (result.passed) return "pass: " + counts;
  if (!result.failure) {
    return fmt::format("fail: on {}, every shape was rejected or made no copy\n{}",
                       listed(result.unverified_platforms, std::identity()), counts);
  }
  const FailingShape& failure = *result.failure;
  return fmt::format(
      "fail: shape {} on {}\n{}{}", to_string(failure.shape), failure.platform.name,
      failure.exception_message.empty()
          ? to_text(failure.report)
          : fmt::format("the launch function threw: {}\n", failure.exception_message),
      counts);
}

}  // namespace npuref::sim
