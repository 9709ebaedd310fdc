#include "testing/cases/boundaries.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace npuref::cases {
namespace {

void add_core_boundaries(const Plan& plan, std::int64_t core_count,
                         std::vector<Boundary>& boundaries) {
  std::int64_t busy_count = 0;
  for (const CoreGroup& group : plan.split) busy_count += group.units > 0 ? group.cores : 0;
  if (busy_count == 0) return;
  const bool is_even = plan.split.back().units == plan.split.front().units;
  if (busy_count < core_count) boundaries.push_back({"idle cores"});
  if (busy_count == core_count && is_even) boundaries.push_back({"equal shares on all cores"});
  if (!is_even) boundaries.push_back({std::string(kShortLastCore)});
}

void add_tile_boundaries(const Plan& plan, std::vector<Boundary>& boundaries) {
  for (const TileCut& cut : plan.cuts) {
    // A tile of size 1 is full whatever the kernel does.
    if (cut.size < 2 || cut.total <= cut.size) continue;
    boundaries.push_back(
        {fmt::format("{} last {}", cut.total % cut.size == 0 ? "full" : "partial", cut.piece)});
  }
}

void add_block_boundaries(const Problem& problem, const Axis& row,
                          std::vector<Boundary>& boundaries) {
  const std::int64_t block = kBlockBytes / size_bytes(problem.dtype);
  const std::int64_t length = problem.shape.extents().back();
  if (length % block == block - 1) boundaries.push_back({"row ends just under a block", &row});
  if (length % block == 0) boundaries.push_back({"row ends at a block", &row});
  if (length % block == 1 && length > 1) boundaries.push_back({std::string(kJustOverBlock), &row});
}

}  // namespace

std::vector<Boundary> list_split_boundaries(const ProblemSpace& space, const Problem& problem,
                                            const Plan& plan) {
  std::vector<Boundary> boundaries;
  if (problem.shape.elements() == 0) return boundaries;
  add_core_boundaries(plan, space.get_platform().cores, boundaries);
  add_tile_boundaries(plan, boundaries);
  for (const Axis& axis : space.get_axes()) {
    if (axis.is_innermost) add_block_boundaries(problem, axis, boundaries);
  }
  return boundaries;
}

std::vector<Boundary> list_thresholds(const ProblemSpace& space, const Problem& problem,
                                      const Plan& plan) {
  std::vector<Boundary> boundaries;
  for (const Axis& axis : space.get_axes()) {
    for (const std::int64_t step : {-1, 1}) {
      const std::int64_t size = axis.get_size(problem) + step;
      if (size < 1) continue;
      const auto next = observe_problem(space.get_operator(), axis.resize(problem, size)).plan;
      if (!next) continue;
      std::string neighbour;
      if (next->hazard) {
        neighbour = "a hazard";
      } else if (next->strategy != plan.strategy) {
        neighbour = next->strategy;
      } else if (next->tiling.tiling_key != plan.tiling.tiling_key) {
        neighbour = fmt::format("key {}", next->tiling.tiling_key);
      } else {
        continue;
      }
      boundaries.push_back(
          {fmt::format("{} just {} {}", axis.label, step > 0 ? "before" : "after", neighbour),
           &axis});
    }
  }
  return boundaries;
}

}  // namespace npuref::cases
