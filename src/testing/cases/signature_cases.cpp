#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <npuref/operator.hpp>

#include "core/fail.hpp"
#include "core/optional.hpp"
#include "operator/binder.hpp"
#include "testing/cases/sources.hpp"

namespace npuref::cases {
namespace {

/// Adds the variations of `base`, a small problem with the default settings of one dtype.
class SignatureCaseBuilder {
 public:
  SignatureCaseBuilder(const ProblemSpace& space, std::int64_t max_elements, Problem base,
                       std::vector<Case>& cases)
      : space_(&space),
        op_(&space.get_operator()),
        max_elements_(max_elements),
        base_(std::move(base)),
        cases_(&cases) {}

  /// Without a planner, nothing says which sizes a kernel treats differently. These lie around the
  /// block, and around a multiple of every common vector width and tile.
  void add_unplanned_cases() {
    add_case("least", space_->resize_all(base_, 1));
    for (const Problem& variant : space_->get_variants()) {
      if (variant.dtype != base_.dtype) continue;
      std::string name;
      for (const auto& [attribute, value] : variant.attributes) {
        if (std::ranges::contains(op_->dimensions, attribute, &Dimension::name)) continue;
        if (value != base_.attributes.at(attribute))
          name += fmt::format(".{} {}", attribute, to_string(value));
      }
      add_case(name.empty() ? "defaults" : name.substr(1), space_->copy_sizes(variant, base_));
    }
    for (const std::int64_t size : {16, 33, 64}) {
      add_case(fmt::format("all sizes {}", size), space_->resize_all(base_, size));
    }
    const std::int64_t block = kBlockBytes / size_bytes(base_.dtype);
    add_sizes({block - 1, block, block + 1, 255, 257});
  }

  void add_size_cases() {
    add_sizes({1, 256});
    // Past a 16-bit index. The work of an unplanned operator may grow with the square of a size.
    const std::int64_t max_size = space_->has_planner() ? 70001 : 4099;
    const std::int64_t bound = std::min(max_elements_, std::int64_t{1} << 18);
    for (const Axis& axis : space_->get_axes()) {
      const Problem narrow = space_->resize_all(base_, 3);
      const auto resize = [&](std::int64_t size) {
        return space_->fill_groups(axis.resize(narrow, size));
      };
      const auto size = find_largest_size(
          axis.nondegenerate_size + 1, std::min(max_size, axis.max_size), [&](std::int64_t each) {
            return space_->classify_case(resize(each), bound).has_value();
          });
      if (size)
        add_case("large " + axis.label, resize(*size == axis.max_size ? *size : (*size - 1) | 1));
    }
  }

  void add_rank_cases() {
    for (const Axis& axis : space_->get_axes()) {
      if (!axis.dimension->is_variadic || axis.extent_indices.size() != 1) continue;
      const auto rank_attribute = axis.dimension->rank_attribute_index;
      for (const std::vector<std::int64_t>& leading : {std::vector<std::int64_t>{}, {2, 3}}) {
        Problem problem = base_;
        std::vector<std::int64_t> extents(std::from_range, base_.shape.extents());
        const auto position =
            extents.begin() + static_cast<std::ptrdiff_t>(axis.extent_indices.front());
        const std::int64_t rank = leading.empty() ? 0 : std::ssize(leading) + 1;
        rank == 0 ? extents.erase(position) : extents.insert_range(position, leading);
        if (extents.size() > limits::kRank) continue;
        problem.shape = Shape(extents);
        if (rank_attribute &&
            !problem.attributes.emplace(op_->attributes[*rank_attribute].name, rank).second)
          continue;
        add_case(fmt::format("{} rank {}", axis.dimension->name, rank), problem);
      }
    }
  }

  void add_setting_cases() {
    for (const Dimension& dimension : op_->dimensions) {
      if (!is_setting(*op_, dimension) || base_.attributes.contains(dimension.name)) continue;
      for (std::int64_t size = dimension.min; size <= dimension.max; ++size) {
        if (op_->attributes[require_value(dimension.attribute_index)].default_value ==
            AttributeValue(size))
          continue;
        Problem problem = base_;
        problem.attributes[dimension.name] = size;
        add_case(fmt::format("{} {}", dimension.name, size), problem);
      }
    }
  }

  void add_input_dtype_cases() {
    const Call call = describe(*op_, base_);
    for (const TensorInfo& input : op_->inputs) {
      for (const DType dtype : input.dtypes) {
        if (dtype == call.input(input.name).dtype()) continue;
        Problem problem = base_;
        problem.input_dtypes[input.name] = dtype;
        add_case(fmt::format("{} {}", input.name, to_string(dtype)), problem);
      }
    }
  }

  /// For an operator that lists no edge cases.
  void add_value_cases() {
    for (const AttributeInfo& attribute : op_->attributes) {
      const auto* value = std::get_if<double>(&attribute.default_value);
      if (value == nullptr || base_.attributes.contains(attribute.name)) continue;
      // Towards 0, which most valid ranges include.
      Problem problem = base_;
      problem.attributes[attribute.name] = *value == 0 ? 0.25 : *value / 4;
      add_data_case("other " + attribute.name, problem, {});
    }
    const std::vector<std::pair<const char*, Distribution>> kinds = {
        {"positive values", {.low = 1, .high = 5}},
        {"negative values", {.low = -5, .high = -1}},
        {"small values", {.low = -0.01, .high = 0.01}},
        {"large values", {.low = -120, .high = 120}},
        {"ties", {.low = -2, .high = 2, .pattern = "integers"}},
        {"sorted values", {.pattern = "sorted"}},
        {"large row ends", {.low = 2, .high = 5, .pattern = "large_row_ends"}}};
    const std::vector<std::string> inputs = list_data_inputs(*space_, base_);
    for (const auto& [name, distribution] : kinds) {
      Distributions distributions;
      for (const std::string& input : inputs) distributions.emplace(input, distribution);
      if (!inputs.empty()) add_data_case(name, base_, distributions);
    }
    const Call call = describe(*op_, base_);
    const BoundCall bound(call);
    for (std::size_t index = 0; index < op_->inputs.size(); ++index) {
      const std::optional<ValueDomain> domain = get_value_domain(bound, index);
      if (!domain) continue;
      const std::string& input = op_->inputs[index].name;
      for (const auto& [name, value] : {std::pair("min", domain->min), {"max", domain->max}}) {
        if (!std::isfinite(value)) continue;
        add_data_case(fmt::format("{} at its {}", input, name), base_,
                      {{input, {.low = value, .high = value}}});
      }
    }
  }

 private:
  void add_sizes(std::initializer_list<std::int64_t> sizes) {
    for (const Axis& axis : space_->get_axes()) {
      for (const std::int64_t size : sizes) {
        // The other axes shrink if the bound requires it.
        const Problem smallest =
            space_->fill_groups(axis.resize(space_->resize_all(base_, 1), size));
        const Problem problem = space_->grow_axes(smallest, [&](const Problem& each) {
          return axis.get_size(each) == size && space_->classify_case(each, max_elements_);
        });
        if (axis.get_size(problem) != size) continue;
        add_case(fmt::format("{} {}", axis.label, size * axis.dimension->multiple_of), problem);
      }
    }
  }

  void add_case(std::string name, const Problem& problem) {
    if (space_->classify_case(problem, max_elements_) &&
        problems_.insert(format_problem(problem)).second) {
      cases_->push_back(space_->make_case(std::move(name), problem));
    }
  }

  void add_data_case(std::string name, const Problem& problem, Distributions distributions) {
    Case entry = space_->make_case(std::move(name), problem, std::move(distributions));
    if (space_->classify_case(problem, max_elements_)) {
      cases_->push_back(std::move(entry));
    }
  }

  const ProblemSpace* space_;
  const Operator* op_;
  std::int64_t max_elements_;
  Problem base_;
  std::set<std::string> problems_;
  std::vector<Case>* cases_;
};

}  // namespace

std::vector<Case> list_signature_cases(const ProblemSpace& space, const SamplesByClass& classes) {
  const ClassSamples& smallest = std::ranges::min_element(classes, {}, [](const auto& entry) {
                                   return entry.second.smallest.element_count;
                                 })->second;
  std::vector<Case> cases;
  std::set<std::int64_t> visited;
  for (const Problem& variant : space.get_variants()) {
    // A planner's cases already take each dtype to each strategy, so one of each width is enough.
    const std::int64_t kind =
        space.has_planner() ? size_bytes(variant.dtype) : std::to_underlying(variant.dtype);
    if (!visited.insert(kind).second) continue;
    const auto fits = [&](const Problem& problem) {
      return space.classify_case(problem, smallest.max_elements).has_value();
    };
    const Problem base =
        fits(variant) ? variant
                      : space.grow_axes(space.copy_sizes(variant, smallest.smallest.problem), fits);
    if (!fits(base)) continue;
    SignatureCaseBuilder builder(space, smallest.max_elements, base, cases);
    if (!space.has_planner()) builder.add_unplanned_cases();
    builder.add_size_cases();
    builder.add_rank_cases();
    builder.add_setting_cases();
    builder.add_input_dtype_cases();
    if (!space.get_operator().get_parts().edge_cases) builder.add_value_cases();
  }
  return cases;
}

}  // namespace npuref::cases
