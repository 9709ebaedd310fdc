#include <algorithm>
#include <set>
#include <utility>

#include <npuref/operator.hpp>

#include "core/fail.hpp"
#include "testing/cases/sources.hpp"

namespace npuref::cases {
namespace {

using Scope = EdgeCase::Scope;

/// A small problem of one dtype in one tiling class.
struct BaseProblem {
  Problem problem;
  const TilingClass* tiling_class = nullptr;
  const ClassSamples* samples = nullptr;
};

void add_base_problems(const ProblemSpace& space, const TilingClass& tiling_class,
                       const ClassSamples& samples, std::vector<BaseProblem>& bases) {
  const auto is_in_class = [&](const Problem& problem) {
    return space.classify_case(problem, samples.max_elements) == tiling_class;
  };
  // Such a row has the most padding, and is the smallest that has both a full block and a tail.
  const auto unaligned = samples.boundaries.find(kJustOverBlock);
  const bool keeps_row = unaligned != samples.boundaries.end();
  const Problem& model = (keeps_row ? unaligned->second : samples.smallest).problem;
  const Problem sizes = space.grow_axes(model, [&](const Problem& problem) {
    return is_in_class(problem) && (!keeps_row || problem.shape.last(1) == model.shape.last(1));
  });
  std::set<DType> dtypes;
  for (const Problem& variant : space.get_variants()) {
    const Problem problem = space.copy_sizes(variant, sizes);
    if (dtypes.contains(problem.dtype) || !is_in_class(problem)) continue;
    dtypes.insert(problem.dtype);
    bases.push_back({problem, &tiling_class, &samples});
  }
}

/// A held size replaces the edge case's. Any other held value that differs defeats its purpose.
bool apply_held_attributes(const ProblemSpace& space, Problem& problem) {
  for (const auto& [name, value] : space.get_options().attributes) {
    if (std::exchange(problem.attributes[name], value) == value) continue;
    if (!std::holds_alternative<std::int64_t>(value)) return false;
    problem = space.fill_groups(std::move(problem));
  }
  return true;
}

/// The edge case's problem, reduced if necessary to fit its bound and its tiling class.
std::optional<Problem> fit_problem(const ProblemSpace& space, const BaseProblem& base,
                                   const EdgeCase& entry) {
  Problem problem = entry.problem;
  if (!apply_held_attributes(space, problem)) return std::nullopt;
  const auto fits = [&](const Problem& each) {
    const auto tiling_class =
        space.classify_case(each, entry.scope == Scope::list ? space.get_options().max_elements
                                                             : base.samples->max_elements);
    return tiling_class &&
           (entry.scope != Scope::tiling_key || *tiling_class == *base.tiling_class);
  };
  if (fits(problem)) return problem;
  if (!entry.min_first_extent || problem.shape.rank() == 0) return std::nullopt;
  const auto resize = [&](std::int64_t extent) {
    std::vector<std::int64_t> extents(std::from_range, problem.shape.extents());
    extents.front() = extent;
    Problem resized = problem;
    resized.shape = Shape(extents);
    return resized;
  };
  return find_largest_size(*entry.min_first_extent, problem.shape[0],
                           [&](std::int64_t extent) { return fits(resize(extent)); })
      .transform(resize);
}

}  // namespace

std::vector<Case> list_edge_cases(const ProblemSpace& space, const SamplesByClass& classes) {
  const auto& make_edge_cases = space.get_operator().get_parts().edge_cases;
  if (!make_edge_cases) return {};
  std::vector<BaseProblem> bases;
  for (const auto& [tiling_class, samples] : classes)
    add_base_problems(space, tiling_class, samples, bases);
  // An edge case that is not repeated for each key takes the smallest base problem.
  std::ranges::stable_sort(
      bases, {}, [](const BaseProblem& base) { return base.samples->smallest.element_count; });
  std::set<std::pair<std::string, DType>> selected;
  std::vector<Case> cases;
  for (const BaseProblem& base : bases) {
    for (const EdgeCase& entry : make_edge_cases(base.problem)) {
      const std::string name = entry.scope == Scope::tiling_key && space.has_planner()
                                   ? format_case_name(*base.tiling_class, entry.name)
                                   : entry.name;
      const std::pair key(name, entry.scope == Scope::list ? DType{} : entry.problem.dtype);
      if (selected.contains(key)) continue;
      const std::optional<Problem> problem = fit_problem(space, base, entry);
      if (!problem) continue;
      selected.insert(key);
      cases.push_back(space.make_case(name, *problem, entry.distributions));
    }
  }
  return cases;
}

}  // namespace npuref::cases
