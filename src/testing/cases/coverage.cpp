#include <npuref/cases/coverage.hpp>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "testing/cases/search.hpp"

namespace npuref {
namespace {

using cases::TilingClass;
using BoundariesByClass = std::map<TilingClass, std::set<std::string>>;

/// More platforms of one family are a sweep. Searching the planner for each would take longer than
/// the cases, and nobody could read the report.
constexpr std::size_t kMaxSeparatePlatforms = 4;

/// By core count, then by UB size.
struct PlatformOrder {
  bool operator()(const Platform& a, const Platform& b) const {
    return std::tie(a.cores, a.ub_bytes, a.name) < std::tie(b.cores, b.ub_bytes, b.name);
  }
};

/// The cases of one operator on one platform, or on a sweep over the platforms of one family.
struct CaseGroup {
  const Operator* op = nullptr;
  Platform first_platform;
  std::map<Platform, std::vector<const Problem*>, PlatformOrder> problems = {};
};

std::vector<CaseGroup> group_cases(std::span<const Case> entries) {
  std::vector<std::tuple<const Operator*, Platform, const Problem*>> planned;
  std::map<std::pair<const Operator*, SocFamily>, std::set<Platform, PlatformOrder>> platforms;
  for (const Case& entry : entries) {
    if (entry.skip_reason || entry.error) continue;
    try {
      const Call call = Call(entry.get_operator()).set_platform(entry.problem.platform);
      const Operator& op = call.op();
      if (op.planner_only || !op.has_part(Part::planner) ||
          !std::ranges::contains(op.families, call.platform().family))
        continue;
      planned.emplace_back(&op, call.platform(), &entry.problem);
      platforms[{&op, call.platform().family}].insert(call.platform());
    } catch (const Error&) {
      continue;  // An invalid case reaches nothing.
    }
  }
  std::vector<CaseGroup> groups;
  for (const auto& [op, platform, problem] : planned) {
    const bool is_sweep = platforms[{op, platform.family}].size() > kMaxSeparatePlatforms;
    auto group = std::ranges::find_if(groups, [&](const CaseGroup& each) {
      return each.op == op && (is_sweep ? each.first_platform.family == platform.family
                                        : each.first_platform == platform);
    });
    if (group == groups.end()) group = groups.insert(group, {op, platform});
    group->problems[platform].push_back(problem);
  }
  return groups;
}

/// The search cannot choose a value for a real attribute that has no default.
Attributes get_required_reals(const Operator& op, const Problem& problem) {
  Attributes required;
  for (const AttributeInfo& attribute : op.attributes) {
    const auto found = problem.attributes.find(attribute.name);
    if (attribute.kind == AttributeKind::real && attribute.default_value.index() == 0 &&
        found != problem.attributes.end()) {
      required.insert(*found);
    }
  }
  return required;
}

void add_reached_boundaries(const cases::ProblemSpace& space, const Problem& specified,
                            BoundariesByClass& reached) {
  const std::optional<Plan> plan = cases::observe_problem(space.get_operator(), specified).plan;
  if (!plan || plan->hazard) return;
  const Problem problem = space.flatten_problem(specified);
  std::set<std::string>& labels = reached[cases::classify_tiling(problem, *plan)];
  for (const auto list_boundaries : {cases::list_split_boundaries, cases::list_thresholds}) {
    for (cases::Boundary& each : list_boundaries(space, problem, *plan)) {
      labels.insert(std::move(each.label));
    }
  }
}

Coverage compute_coverage(const CaseGroup& group) {
  BoundariesByClass reached;
  BoundariesByClass reachable;
  for (const auto& [platform, problems] : group.problems) {
    const cases::ProblemSpace space(
        *group.op,
        {.platform = platform, .attributes = get_required_reals(*group.op, *problems.front())});
    for (const Problem* problem : problems) add_reached_boundaries(space, *problem, reached);
    // The two ends of a sweep stand for its other platforms.
    if (platform != group.problems.begin()->first && platform != group.problems.rbegin()->first) {
      continue;
    }
    for (const auto& [tiling_class, samples] : cases::search_tiling_classes(space)) {
      reachable[tiling_class].insert_range(samples.boundaries | std::views::keys);
    }
  }
  std::map<std::int64_t, bool> keys;
  for (const TilingClass& tiling_class : reached | std::views::keys) keys[tiling_class.key] = true;

  Coverage covered{.op = group.op->name,
                   .platform = group.first_platform,
                   .platform_count = std::ssize(group.problems)};
  for (const auto& [tiling_class, labels] : reachable) {
    keys.emplace(tiling_class.key, false);
    for (const std::string& label : labels) {
      (reached[tiling_class].contains(label) ? covered.reached_boundaries
                                             : covered.missed_boundaries)
          .push_back(fmt::format("key {} ({}, {}-byte): {}", tiling_class.key,
                                 tiling_class.strategy, tiling_class.element_bytes, label));
    }
  }
  for (const auto& [key, is_reached] : keys) {
    (is_reached ? covered.reached_keys : covered.missed_keys).push_back(key);
  }
  return covered;
}

}  // namespace

std::vector<Coverage> coverage(std::span<const Case> cases) {
  return group_cases(cases) | std::views::transform(compute_coverage) |
         std::ranges::to<std::vector>();
}

std::string to_string(const Coverage& covered) {
  constexpr std::size_t kMaxListedBoundaries = 8;
  const std::vector<std::string>& missed = covered.missed_boundaries;
  const std::string platforms = covered.platform_count == 1
                                    ? covered.platform.name
                                    : fmt::format("{} {} platforms", covered.platform_count,
                                                  to_string(covered.platform.family));
  std::string text = fmt::format(
      "{} on {}: reached {} of {} tiling keys and {} of {} boundaries\n", covered.op, platforms,
      covered.reached_keys.size(), covered.reached_keys.size() + covered.missed_keys.size(),
      covered.reached_boundaries.size(), covered.reached_boundaries.size() + missed.size());
  if (!covered.missed_keys.empty()) {
    text += fmt::format("  keys never reached: {}\n",
                        listed(covered.missed_keys, [](auto key) { return std::to_string(key); }));
  }
  for (const std::string& boundary : missed | std::views::take(kMaxListedBoundaries)) {
    text += fmt::format("  never reached: {}\n", boundary);
  }
  if (missed.size() > kMaxListedBoundaries) {
    text += fmt::format("  and {} more; `npuref cases {}` derives cases that reach them\n",
                        missed.size() - kMaxListedBoundaries, covered.op);
  }
  return text;
}

}  // namespace npuref
