#include "testing/cases/space.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <utility>

#include <npuref/operator.hpp>
#include <npuref/tiling/plan.hpp>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "simd/elements.hpp"

namespace npuref::cases {
namespace {

constexpr std::int64_t kMembersPerGroup = 3;
constexpr std::int64_t kInnermostSize = 19;
/// They differ, so that a kernel that confuses two dimensions fails.
constexpr std::array<std::int64_t, 6> kOuterSizes = {5, 7, 3, 11, 13, 17};

/// The values to try for an attribute that is not a size, the default first; none if it has no
/// list.
std::vector<AttributeValue> list_settings(const Operator& op, const AttributeInfo& attribute) {
  std::vector<AttributeValue> settings(std::from_range, attribute.choices);
  if (attribute.kind == AttributeKind::flag) settings = {false, true};
  if (attribute.kind == AttributeKind::integer && attribute.default_value.index() == 0) {
    settings = {std::int64_t{1}};
  }
  if (attribute.kind == AttributeKind::dtype) {
    const auto output = std::ranges::find(op.outputs, attribute.name, &TensorInfo::dtype_like);
    const bool has_list = output != op.outputs.end() && !output->dtypes.empty();
    for (const DType dtype : has_list ? output->dtypes : op.dtypes) {
      settings.emplace_back(std::string(to_string(dtype)));
    }
  }
  const auto preferred = std::ranges::find(settings, attribute.default_value);
  if (preferred != settings.end()) std::rotate(settings.begin(), preferred, preferred + 1);
  return settings;
}

/// The combinations of dtype and settings, defaults first.
std::vector<Problem> list_combinations(const Operator& op, const DeriveOptions& options,
                                       const Shape& shape) {
  // Past this count, a further attribute varies only for the first combination of each dtype.
  constexpr std::size_t kMaxProductSize = 256;
  std::vector<Problem> problems;
  for (const DType dtype : options.dtypes.empty() ? op.dtypes : options.dtypes) {
    problems.push_back({dtype, shape, options.attributes, options.platform});
  }
  for (const AttributeInfo& attribute : op.attributes) {
    const std::vector<AttributeValue> settings = list_settings(op, attribute);
    if (settings.empty() || options.attributes.contains(attribute.name)) continue;
    const bool is_product = problems.size() * settings.size() <= kMaxProductSize;
    for (const Problem& problem : std::exchange(problems, {})) {
      const bool varies = is_product || problems.empty() || problems.back().dtype != problem.dtype;
      for (const AttributeValue& setting :
           std::span(settings).first(varies ? settings.size() : 1)) {
        problems.emplace_back(problem).attributes.emplace(attribute.name, setting);
      }
    }
  }
  return problems;
}

std::vector<std::int64_t> get_extents(const AttributeValue& size) {
  if (const auto* integer = std::get_if<std::int64_t>(&size)) return {*integer};
  return std::get<std::vector<std::int64_t>>(size);
}

}  // namespace

Observation observe_problem(const Operator& op, const Problem& problem) {
  try {
    const Call call = describe(op, problem);
    Observation observation{.is_valid = true, .element_count = problem.shape.elements()};
    if (op.has_part(Part::planner)) observation.plan = plan(call);
    std::int64_t& count = observation.element_count;
    for (std::size_t input = 0; input < op.inputs.size(); ++input) {
      if (call.input(input).present()) count = std::max(count, call.input(input).elements());
    }
    for (const auto& output : infer_outputs(call)) {
      if (output) count = std::max(count, output->shape.elements());
    }
    return observation;
  } catch (const Error&) {
    return {};
  }
}

bool is_setting(const Operator& op, const Dimension& dimension) {
  constexpr std::int64_t kMaxSizeCount = 4;
  return !dimension.is_variadic && dimension.max - dimension.min < kMaxSizeCount &&
         dimension.attribute_index &&
         op.attributes[*dimension.attribute_index].default_value.index() != 0;
}

TilingClass classify_tiling(const Problem& problem, const Plan& plan) {
  return {plan.tiling.tiling_key, plan.strategy, size_bytes(problem.dtype)};
}

std::string format_case_name(const TilingClass& tiling_class, std::string_view reason) {
  return fmt::format("key{}.{}.{}", tiling_class.key, tiling_class.strategy, reason);
}

std::int64_t Axis::get_size(const Problem& problem) const {
  return (extent_indices.empty() ? get_extents(problem.attributes.at(dimension->name)).back()
                                 : problem.shape[extent_indices.front()]) /
         dimension->multiple_of;
}

Problem Axis::resize(Problem problem, std::int64_t size) const {
  const std::int64_t extent = capped_product(size, dimension->multiple_of);
  if (dimension->attribute_index) {
    problem.attributes[dimension->name] =
        dimension->is_variadic ? AttributeValue(std::vector{extent}) : extent;
  }
  std::array<std::int64_t, limits::kRank> extents{};
  std::ranges::copy(problem.shape.extents(), extents.begin());
  for (const std::size_t index : extent_indices) extents.at(index) = extent;
  problem.shape = Shape(std::span(extents).first(problem.shape.rank()));
  return problem;
}

std::optional<std::int64_t> find_largest_size(std::int64_t min_size, std::int64_t max_size,
                                              FunctionRef<bool(std::int64_t)> accepts) {
  if (min_size > max_size) return std::nullopt;
  if (accepts(max_size)) return max_size;
  if (!accepts(min_size)) return std::nullopt;
  while (max_size - min_size > 1) {
    const std::int64_t middle = std::midpoint(min_size, max_size);
    (accepts(middle) ? min_size : max_size) = middle;
  }
  return min_size;
}

ProblemSpace::ProblemSpace(const Operator& op, const DeriveOptions& options)
    : op_(&op), options_(options), platform_(Call(op).set_platform(options.platform).platform()) {
  for (const auto& [name, value] : std::exchange(options_.attributes, {})) {
    const AttributeInfo& attribute = op.attributes[op.attribute_index(name)];
    if (value.index() != 0) options_.attributes.emplace(attribute.name, coerce(attribute, value));
  }
  const Shape shape = add_primary_axes();
  for (const Dimension& dimension : op.dimensions) {
    if (dimension.attribute_index && !is_setting(op, dimension) &&
        !options_.attributes.contains(dimension.name) &&
        !std::ranges::contains(axes_, &dimension, &Axis::dimension)) {
      add_axis(dimension, {});
    }
  }
  std::vector<Problem> candidates = list_combinations(op, options_, shape);
  for (Problem& candidate : candidates) {
    for (const Axis& axis : axes_) candidate = axis.resize(candidate, axis.nondegenerate_size);
    candidate = fill_groups(candidate);
    if (observe_problem(op, candidate).is_valid) variants_.push_back(candidate);
  }
  if (!variants_.empty()) return;
  // One of these throws the operator's reason.
  const Call call = describe(op, candidates.front());
  if (has_planner()) static_cast<void>(plan(call));
  static_cast<void>(infer_outputs(call));
  fail("{}: no small problem is valid; hold fewer attributes", op.name);
}

/// Returns the primary shape, with 1 for each free dimension.
Shape ProblemSpace::add_primary_axes() {
  const Call held = Call(*op_).set_attributes(options_.attributes);
  std::vector<std::int64_t> extents;
  std::vector<std::vector<std::size_t>> extent_indices(op_->dimensions.size());
  std::vector<std::size_t> order;
  for (const ShapeTerm& term : op_->get_primary().shape.terms) {
    if (term.kind == ShapeTerm::Kind::constant) {
      extents.push_back(term.extent);
      continue;
    }
    const Dimension& dimension = op_->dimensions[term.dimension_index];
    if (options_.attributes.contains(dimension.name)) {
      extents.append_range(get_extents(options_.attributes.at(dimension.name)));
      continue;
    }
    const std::int64_t rank =
        dimension.rank_attribute_index ? held.integer(*dimension.rank_attribute_index) : 1;
    if (rank < 1) continue;
    extents.resize(extents.size() + std::min<std::size_t>(rank, limits::kRank + 1), 1);
    if (term.kind == ShapeTerm::Kind::ones) continue;
    if (extent_indices[term.dimension_index].empty()) order.push_back(term.dimension_index);
    extent_indices[term.dimension_index].push_back(extents.size() - 1);
  }
  for (const std::size_t index : order) {
    add_axis(op_->dimensions[index], extent_indices[index]);
    Axis& axis = axes_.back();
    axis.is_innermost = axis.extent_indices.back() + 1 == extents.size();
    if (axis.is_innermost) {
      axis.nondegenerate_size = std::clamp(kInnermostSize / axis.dimension->multiple_of | 1,
                                           axis.min_size, axis.max_size);
    }
    // A planner splits rows, whatever the signature calls them.
    if (has_planner() && order.size() <= 2) {
      axis.label = !axis.is_innermost ? "row count" : order.size() == 1 ? "length" : "row length";
    }
  }
  return Shape(extents);
}

void ProblemSpace::add_axis(const Dimension& dimension, std::vector<std::size_t> extent_indices) {
  const std::int64_t min_size =
      std::max<std::int64_t>(ceil_div(dimension.min, dimension.multiple_of), 1);
  const std::int64_t max_size = std::max(dimension.max / dimension.multiple_of, min_size);
  const std::int64_t size = has_planner() && extent_indices.empty()
                                ? kInnermostSize
                                : kOuterSizes.at(axes_.size() % kOuterSizes.size());
  axes_.push_back({.dimension = &dimension,
                   .label = dimension.name,
                   .extent_indices = std::move(extent_indices),
                   .min_size = min_size,
                   .max_size = max_size,
                   .nondegenerate_size = std::clamp(size, min_size, max_size)});
}

std::optional<TilingClass> ProblemSpace::classify_case(
    const Problem& problem, std::optional<std::int64_t> max_elements) const {
  const auto [is_valid, plan, element_count] = observe_problem(*op_, problem);
  if (!is_valid || (plan && plan->hazard) || element_count > max_elements.value_or(element_count)) {
    return std::nullopt;
  }
  const auto is_excluded = [&](DType dtype) {
    return !options_.dtypes.empty() && std::ranges::contains(op_->dtypes, dtype) &&
           !std::ranges::contains(options_.dtypes, dtype);
  };
  if (is_excluded(problem.dtype) ||
      std::ranges::any_of(problem.input_dtypes | std::views::values, is_excluded)) {
    return std::nullopt;
  }
  // An operator with a range counts the elements in it, and its output must hold that count.
  const auto is_too_narrow = [&](const TensorInfo& output) {
    const auto dtype = problem.attributes.find(output.dtype_like);
    return dtype != problem.attributes.end() &&
           finite_range(parse_dtype(to_string(dtype->second))).highest <
               static_cast<double>(problem.shape.elements());
  };
  if (!op_->range_attributes.empty() && std::ranges::any_of(op_->outputs, is_too_narrow)) {
    return std::nullopt;
  }
  return plan ? classify_tiling(problem, *plan) : TilingClass{};
}

Problem ProblemSpace::fill_groups(Problem problem) const {
  for (const Dimension& groups : op_->dimensions) {
    if (groups.partitions.empty()) continue;
    const auto members = std::ranges::find(axes_, groups.partitions,
                                           [](const Axis& axis) { return axis.dimension->name; });
    const auto count = problem.attributes.find(groups.name);
    if (members == axes_.end() || count == problem.attributes.end()) continue;
    const std::int64_t size = capped_product(kMembersPerGroup, get_extents(count->second).back());
    if (members->get_size(problem) < size) problem = members->resize(std::move(problem), size);
  }
  return problem;
}

Problem ProblemSpace::resize_all(Problem problem, std::int64_t size) const {
  for (const Axis& axis : axes_) {
    problem = axis.resize(std::move(problem), std::clamp(size, axis.min_size, axis.max_size));
  }
  return problem;
}

Problem ProblemSpace::copy_sizes(Problem variant, const Problem& source) const {
  for (const Axis& axis : axes_) variant = axis.resize(std::move(variant), axis.get_size(source));
  return variant;
}

Problem ProblemSpace::grow_axes(Problem problem, ProblemPredicate accepts) const {
  // Every axis reaches 2 before any takes more of a tight bound.
  for (const std::int64_t limit : {std::int64_t{2}, kTwoTo31}) {
    for (const Axis& axis : axes_ | std::views::reverse) {
      const auto resize = [&](std::int64_t size) {
        return fill_groups(axis.resize(problem, size));
      };
      const auto size =
          find_largest_size(axis.get_size(problem), std::min(axis.nondegenerate_size, limit),
                            [&](std::int64_t each) { return accepts(resize(each)); });
      if (size) problem = resize(*size);
    }
  }
  return problem;
}

Problem ProblemSpace::flatten_problem(const Problem& problem) const {
  const Call call = describe(*op_, problem);
  const BoundCall bound(call);
  Problem flat{problem.dtype, variants_.front().shape, {}, problem.platform, problem.input_dtypes};
  for (const auto& [name, value] : problem.attributes) {
    const std::size_t index = op_->attribute_index(name);
    if (!std::ranges::contains(op_->dimensions, index, &Dimension::rank_attribute_index)) {
      flat.attributes.emplace(op_->attributes[index].name, call.attribute(index));
    }
  }
  for (const Axis& axis : axes_) {
    flat = axis.resize(std::move(flat),
                       bound.get_size(axis.dimension->name) / axis.dimension->multiple_of);
  }
  return flat;
}

Case ProblemSpace::make_case(std::string name, Problem problem, Distributions distributions) const {
  return {.name = std::move(name),
          .op = op_->name,
          .problem = std::move(problem),
          .inputs = {.distributions = std::move(distributions)},
          .definition = op_->share()};
}

std::string format_problem(const Problem& problem) {
  const auto format_entry = [](const auto& entry) {
    return fmt::format("{}={}", entry.first, to_string(entry.second));
  };
  return fmt::format("{} {} {} {}", to_string(problem.dtype), to_string(problem.shape),
                     listed(problem.attributes, format_entry),
                     listed(problem.input_dtypes, format_entry));
}

}  // namespace npuref::cases
