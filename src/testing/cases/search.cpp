#include "testing/cases/search.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/optional.hpp"

namespace npuref::cases {
namespace {

struct SearchLimits {
  std::int64_t max_axis_size = 0;
  std::int64_t max_element_count = 0;
  bool finds_hazards = false;
};
constexpr SearchLimits kRunnable{std::int64_t{1} << 24, std::int64_t{1} << 36, false};
constexpr SearchLimits kPast32Bits{std::int64_t{1} << 40, std::int64_t{1} << 46, true};

constexpr std::int64_t kLargeSize = std::int64_t{1} << 18;

/// A hazard's reason without its numbers; empty for a valid plan.
std::string get_hazard_kind(const Plan& plan) {
  std::string kind = plan.hazard.value_or("");
  std::erase_if(kind, [](char character) { return character >= '0' && character <= '9'; });
  return kind;
}

/// A tiling class, or one kind of hazard in it.
using Region = std::pair<TilingClass, std::string>;

/// One point of a line. `counts` encodes whether a core has one, two or more units and tiles.
struct LinePoint {
  std::int64_t size = 0;
  std::int64_t element_count = 0;
  std::optional<Region> region = {};
  std::int64_t counts = 0;

  [[nodiscard]] bool has_same_kind(const LinePoint& other) const {
    return region == other.region && counts == other.counts;
  }
};

std::int64_t encode_counts(const Plan& plan) {
  constexpr std::int64_t kMany = 3;
  std::int64_t counts = plan.split.empty() ? 0 : std::min(plan.split.front().units, kMany);
  for (const TileCut& cut : plan.cuts) {
    const std::int64_t tile_count = ceil_div(cut.total, std::max<std::int64_t>(cut.size, 1));
    counts = counts * (kMany + 1) + std::min(tile_count, kMany);
  }
  return counts;
}

class PlannerSearch {
 public:
  PlannerSearch(const ProblemSpace& space, const SearchLimits& search_limits)
      : space_(&space), limits_(search_limits) {
    // With many axes, a smaller size keeps their product within the limit.
    const std::int64_t large_size = std::min(
        kLargeSize, std::int64_t{1} << (54 / std::max<std::size_t>(space.get_axes().size(), 1)));
    std::set<std::string> fingerprints;
    for (const Problem& variant : space.get_variants()) {
      const std::array starts = {space.resize_all(variant, 2), variant,
                                 space.resize_all(variant, large_size)};
      if (!fingerprints.insert(compute_fingerprint(starts)).second) continue;
      for (const Problem& start : starts) scan_lines(start);
      while (!improved_.empty()) {
        const Problem smallest = smallest_.at(improved_.extract(improved_.begin()).value()).problem;
        scan_lines(smallest);
        scan_lines(make_nondegenerate(smallest));
      }
      if (search_limits.finds_hazards) {
        for (const Axis& axis : space.get_axes()) visit_size(variant, axis, 0);
      }
    }
    shrink_boundaries();
  }

  [[nodiscard]] const std::map<Region, Sample>& get_smallest() const { return smallest_; }

  /// The least degenerate sample of each boundary within the bound.
  [[nodiscard]] std::map<std::string, Sample> select_boundaries(const TilingClass& tiling_class,
                                                                std::int64_t max_elements) const {
    std::map<std::string, Sample> selected;
    if (const auto found = candidates_.find(tiling_class); found != candidates_.end()) {
      for (const auto& [label, sample] : found->second) {
        if (sample.element_count <= max_elements) selected.emplace(label.first, sample);
      }
    }
    return selected;
  }

 private:
  /// A boundary, and how many axes are below their non-degenerate size.
  using Label = std::pair<std::string, std::int64_t>;

  [[nodiscard]] Problem make_nondegenerate(Problem problem) const {
    for (const Axis& axis : space_->get_axes()) {
      problem = axis.resize(problem, std::max(axis.get_size(problem), axis.nondegenerate_size));
    }
    return problem;
  }

  /// Variants whose plans agree at small and at large sizes share one search.
  [[nodiscard]] std::string compute_fingerprint(std::span<const Problem> starts) const {
    std::string fingerprint = std::to_string(size_bytes(starts.front().dtype));
    for (const Problem& start : starts) {
      if (const auto plan =
              observe_problem(space_->get_operator(), space_->fill_groups(start)).plan) {
        fingerprint += fmt::format(" {} {} {}", plan->tiling.tiling_key, plan->ub_peak_bytes,
                                   plan->tiling.hex());
      }
    }
    return fingerprint;
  }

  /// A boundary may first have been found on a line far from the origin.
  void shrink_boundaries() {
    for (const auto& entry : candidates_) {
      for (const auto& [label, sample] :
           select_boundaries(entry.first, limits_.max_element_count)) {
        if (sample.element_count > kLargeSize) scan_lines(sample.problem);
      }
    }
  }

  void scan_lines(const Problem& problem) {
    for (const Axis& axis : space_->get_axes()) {
      if (scanned_.emplace(format_problem(axis.resize(problem, 0))).second)
        scan_line(problem, axis);
    }
  }

  void scan_line(const Problem& origin, const Axis& axis) {
    // A plan that alternates between two kinds would otherwise be bisected at every change.
    constexpr int kChangesPerDoubling = 6;
    LinePoint low = visit_size(origin, axis, 1);
    visit_class_start(origin, axis, 1);
    visit_size(origin, axis, axis.nondegenerate_size);
    visit_size(origin, axis, 2 * space_->get_platform().cores);
    while (low.size < limits_.max_axis_size && low.element_count <= limits_.max_element_count) {
      const LinePoint high = visit_size(origin, axis, 2 * low.size);
      for (int change = 0; change < kChangesPerDoubling && !low.has_same_kind(high); ++change) {
        low = find_next_change(origin, axis, low, high);
      }
      low = high;
    }
  }

  /// The first point after `low` that differs from it in kind.
  LinePoint find_next_change(const Problem& origin, const Axis& axis, LinePoint low,
                             LinePoint high) {
    while (high.size - low.size > 1) {
      LinePoint middle = visit_size(origin, axis, low.size + (high.size - low.size) / 2);
      (middle.has_same_kind(low) ? low : high) = std::move(middle);
    }
    if (low.region != high.region && !limits_.finds_hazards) {
      record_thresholds(space_->fill_groups(axis.resize(origin, low.size)));
      record_thresholds(space_->fill_groups(axis.resize(origin, high.size)));
      visit_class_start(origin, axis, high.size);
    }
    return high;
  }

  /// Tries the sizes that follow the start of a class: the next one, and those around a block.
  void visit_class_start(const Problem& origin, const Axis& axis, std::int64_t first) {
    visit_size(origin, axis, first + 1);
    if (!axis.is_innermost) return;
    const std::int64_t aligned = align_up(first + 1, kBlockBytes / size_bytes(origin.dtype));
    for (const std::int64_t step : {-1, 0, 1}) visit_size(origin, axis, aligned + step);
  }

  LinePoint visit_size(const Problem& origin, const Axis& axis, std::int64_t size) {
    const Problem problem = space_->fill_groups(axis.resize(origin, size));
    const auto [is_valid, observed_plan, element_count] =
        observe_problem(space_->get_operator(), problem);
    if (!is_valid) return {size, problem.shape.elements()};
    const Plan& plan = require_value(observed_plan);
    const Region region{classify_tiling(problem, plan), get_hazard_kind(plan)};
    const bool is_candidate =
        (!plan.hazard || limits_.finds_hazards) && element_count <= limits_.max_element_count;
    if (is_candidate && store_if_smaller(smallest_, region, problem, element_count) && size > 0) {
      improved_.insert(region);
    }
    if (!is_candidate || limits_.finds_hazards) return {size, element_count, region};
    record_boundaries(region.first, list_split_boundaries(*space_, problem, plan), problem,
                      element_count);
    return {size, element_count, region, encode_counts(plan)};
  }

  void record_thresholds(const Problem& problem) {
    const auto [is_valid, plan, element_count] = observe_problem(space_->get_operator(), problem);
    if (!plan || plan->hazard) return;
    record_boundaries(classify_tiling(problem, *plan), list_thresholds(*space_, problem, *plan),
                      problem, element_count);
  }

  void record_boundaries(const TilingClass& tiling_class, const std::vector<Boundary>& reached,
                         const Problem& problem, std::int64_t element_count) {
    auto& candidates = candidates_[tiling_class];
    for (const Boundary& boundary : reached) {
      const auto short_axes = std::ranges::count_if(space_->get_axes(), [&](const Axis& axis) {
        return &axis != boundary.pinned_axis && axis.get_size(problem) < axis.nondegenerate_size;
      });
      store_if_smaller(candidates, {boundary.label, short_axes}, problem, element_count);
    }
  }

  /// By the largest tensor, and then by the sizes themselves.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> compute_cost(
      const Problem& problem, std::int64_t element_count) const {
    std::int64_t sum = 0;
    for (const Axis& axis : space_->get_axes()) sum += axis.get_size(problem);
    return {element_count, sum};
  }

  template <class Key>
  bool store_if_smaller(std::map<Key, Sample>& samples, const Key& key, const Problem& problem,
                        std::int64_t element_count) const {
    const auto found = samples.find(key);
    if (found != samples.end() &&
        compute_cost(found->second.problem, found->second.element_count) <=
            compute_cost(problem, element_count)) {
      return false;
    }
    samples.insert_or_assign(key, Sample{problem, element_count});
    return true;
  }

  const ProblemSpace* space_;
  SearchLimits limits_;
  std::map<Region, Sample> smallest_;
  std::set<Region> improved_;
  std::set<std::string> scanned_;
  std::map<TilingClass, std::map<Label, Sample>> candidates_;
};

}  // namespace

SamplesByClass search_tiling_classes(const ProblemSpace& space) {
  const std::optional<std::int64_t> max_elements = space.get_options().max_elements;
  SamplesByClass classes;
  const auto add_class = [&](const TilingClass& tiling_class, const Sample& smallest) {
    // A class that starts above the default bound still has its boundaries close to that start.
    const std::int64_t count = smallest.element_count;
    const std::int64_t bound =
        max_elements.value_or(std::max(kUsualCaseElements, count + count / 2));
    if (count <= bound) classes.emplace(tiling_class, ClassSamples{smallest, bound});
  };
  if (!space.has_planner()) {
    // The operator may reject sizes that its signature allows.
    const Problem& variant = space.get_variants().front();
    for (const Problem& problem : {space.fill_groups(space.resize_all(variant, 1)), variant}) {
      const Observation observation = observe_problem(space.get_operator(), problem);
      if (observation.is_valid) add_class({}, {problem, observation.element_count});
    }
    return classes;
  }
  const PlannerSearch search(space, kRunnable);
  for (const auto& [region, smallest] : search.get_smallest()) add_class(region.first, smallest);
  for (auto& [tiling_class, samples] : classes) {
    samples.boundaries.insert_range(search.select_boundaries(tiling_class, samples.max_elements));
  }
  return classes;
}

std::vector<Sample> search_hazards(const ProblemSpace& space) {
  const PlannerSearch search(space, kPast32Bits);
  std::vector<Sample> hazards;
  for (const auto& [region, smallest] : search.get_smallest()) {
    if (!region.second.empty()) hazards.push_back(smallest);
  }
  return hazards;
}

}  // namespace npuref::cases
