#include <npuref/cases/derive.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <npuref/operator.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/tiling/plan.hpp>

#include "core/fail.hpp"
#include "testing/cases/sources.hpp"

namespace npuref {
namespace {

using cases::ProblemSpace;
using cases::TilingClass;

ProblemSpace make_problem_space(const Operator& op, const DeriveOptions& options) {
  if (op.planner_only) {
    fail("{}: it has no tiling keys and no run, so there are no cases; use plan", op.name);
  }
  if (options.max_elements && *options.max_elements < 1) {
    fail("the bound on a case's elements is {}; give 1 or more", *options.max_elements);
  }
  if (options.random_cases < 0 || options.random_cases > limits::kListCases / 2) {
    fail("{} random cases were requested; ask for 0 to {}, and change the seed for more",
         options.random_cases, limits::kListCases / 2);
  }
  return {op, options};
}

/// Whether the operator accepts the case's data, and a correct kernel would pass. An operator that
/// lists its edge cases guarantees that, unless the user holds an attribute.
bool has_conclusive_data(const ProblemSpace& space, const Case& entry) {
  constexpr std::int64_t kMaxCheckedElements = std::int64_t{1} << 18;
  const Operator& op = space.get_operator();
  const auto is_empty = [&](const cases::Axis& axis) { return axis.get_size(entry.problem) == 0; };
  const bool is_guaranteed = op.get_parts().edge_cases && space.get_options().attributes.empty();
  if (is_guaranteed || !op.has_part(Part::reference) ||
      !space.classify_case(entry.problem, kMaxCheckedElements))
    return true;
  const bool has_variant_rank =
      entry.problem.shape.rank() == space.get_variants().front().shape.rank();
  if (entry.inputs.distributions.empty() &&
      !(has_variant_rank && std::ranges::any_of(space.get_axes(), is_empty)))
    return true;
  try {
    const Call call = generate(describe(entry), entry.inputs);
    return check(call, golden(call), {.diagnose = false}).passed;
  } catch (const Error&) {
    return false;
  }
}

/// A list whose names are distinct, and safe in a path or a shell. A case's seed follows from its
/// index, so new kinds of case go at the end: then the earlier ones keep their bytes.
class DerivedList {
 public:
  explicit DerivedList(const ProblemSpace& space) : space_(&space) {}

  /// Adds a case that exists for its tiling, unless the list has that problem.
  void add_problem(const Problem& problem, const TilingClass& tiling_class,
                   std::string_view reason) {
    if (!problems_.insert(cases::format_problem(problem)).second) return;
    add_unseeded(space_->make_case(format_case_name(tiling_class, reason), problem));
  }

  void add_unseeded(Case entry) {
    entry.inputs.seed = space_->get_options().seed + cases_.size();
    if (has_conclusive_data(*space_, entry)) add_seeded(std::move(entry));
  }

  void add_seeded(Case entry) {
    constexpr std::string_view kSafeCharacters =
        "+-._0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    std::erase(entry.name, ',');
    std::ranges::replace_if(
        entry.name, [&](char each) { return !kSafeCharacters.contains(each); }, '_');
    entry.name = fmt::format("{}.{}.{}", entry.op, to_string(entry.problem.dtype), entry.name);
    if (const int count = ++name_counts_[entry.name]; count > 1)
      entry.name += fmt::format(".{}", count);
    cases_.push_back(std::move(entry));
  }

  [[nodiscard]] const std::vector<Case>& get_cases() const { return cases_; }
  [[nodiscard]] std::vector<Case> take_cases() { return std::move(cases_); }

 private:
  const ProblemSpace* space_;
  std::vector<Case> cases_;
  std::set<std::string> problems_;
  std::map<std::string, int> name_counts_;
};

/// The dtype and each attribute of a problem that is not a size, as text.
std::vector<std::string> format_settings(const ProblemSpace& space, const Problem& problem) {
  std::vector<std::string> settings = {"dtype " + std::string(to_string(problem.dtype))};
  for (const auto& [name, value] : problem.attributes) {
    const auto is_axis = [&](const cases::Axis& axis) { return axis.dimension->name == name; };
    if (std::ranges::none_of(space.get_axes(), is_axis))
      settings.push_back(name + " " + to_string(value));
  }
  return settings;
}

/// The search skips dtypes and settings that do not change a plan. This pairs each of them with
/// each strategy once, on several cores if possible.
void add_settings(const ProblemSpace& space, const cases::SamplesByClass& classes,
                  DerivedList& list) {
  std::set<std::pair<std::string, std::string>> pairs;
  // Returns the first setting that is new to the strategy.
  const auto record_settings = [&](const Problem& problem, const TilingClass& tiling_class) {
    std::optional<std::string> first;
    for (const std::string& setting : format_settings(space, problem)) {
      if (pairs.emplace(tiling_class.strategy, setting).second && !first) first = setting;
    }
    return first;
  };
  for (const Case& entry : list.get_cases()) {
    record_settings(entry.problem, cases::classify_tiling(entry.problem, plan(describe(entry))));
  }
  for (const auto& [tiling_class, samples] : classes) {
    const auto uneven = samples.boundaries.find(cases::kShortLastCore);
    const cases::Sample& model =
        uneven == samples.boundaries.end() ? samples.smallest : uneven->second;
    for (const Problem& variant : space.get_variants()) {
      const Problem problem = space.copy_sizes(variant, model.problem);
      if (space.classify_case(problem, space.get_options().max_elements) != tiling_class) continue;
      if (const auto setting = record_settings(problem, tiling_class))
        list.add_problem(problem, tiling_class, *setting);
    }
  }
}

/// Under a tight bound, the search reaches some boundaries only with other sizes of 1, at which
/// incorrect data may not change the result. This repeats each with the largest sizes that fit.
void add_grown_boundaries(const ProblemSpace& space, const cases::SamplesByClass& classes,
                          DerivedList& list) {
  for (const auto& [tiling_class, samples] : classes) {
    for (const auto& [label, sample] : samples.boundaries) {
      const auto keeps_boundary = [&](const Problem& problem) {
        return space.classify_case(problem, samples.max_elements) == tiling_class &&
               std::ranges::any_of(
                   cases::list_split_boundaries(space, problem,
                                                plan(describe(space.get_operator(), problem))),
                   [&](const cases::Boundary& boundary) {
                     return boundary.label == label && boundary.pinned_axis == nullptr;
                   });
      };
      list.add_problem(space.grow_axes(sample.problem, keeps_boundary), tiling_class, label);
    }
  }
}

}  // namespace

std::vector<Case> derive_cases(const Operator& op, const DeriveOptions& options) {
  const ProblemSpace space = make_problem_space(op, options);
  const cases::SamplesByClass classes = cases::search_tiling_classes(space);
  if (classes.empty() && !space.has_planner()) {
    fail("{}: its smallest problem has more elements than the bound; allow more elements", op.name);
  }
  if (classes.empty()) {
    fail(
        "{}: no problem within these bounds has a valid plan on {}; allow more elements, or a "
        "larger Unified Buffer",
        op.name, space.get_platform().name);
  }
  DerivedList list(space);
  if (space.has_planner()) {
    for (const auto& [tiling_class, samples] : classes) {
      list.add_problem(samples.smallest.problem, tiling_class, "least");
      for (const auto& [label, sample] : samples.boundaries)
        list.add_problem(sample.problem, tiling_class, label);
    }
    add_settings(space, classes, list);
  }
  for (Case& entry : cases::list_special_cases(space)) list.add_unseeded(std::move(entry));
  add_grown_boundaries(space, classes, list);
  for (Case& entry : cases::list_signature_cases(space, classes))
    list.add_unseeded(std::move(entry));
  for (Case& entry : cases::list_edge_cases(space, classes)) list.add_unseeded(std::move(entry));
  for (Case& entry : cases::list_random_cases(space)) list.add_seeded(std::move(entry));
  return list.take_cases();
}

std::vector<Case> derive_hazards(const Operator& op, const DeriveOptions& options) {
  op.require_part(Part::planner);
  const ProblemSpace space = make_problem_space(op, options);
  DerivedList list(space);
  for (const auto& [problem, element_count] : cases::search_hazards(space)) {
    if (element_count > options.max_elements.value_or(element_count)) continue;
    list.add_problem(problem, cases::classify_tiling(problem, plan(describe(op, problem))),
                     "hazard");
  }
  return list.take_cases();
}

}  // namespace npuref
