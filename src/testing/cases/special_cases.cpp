#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include <npuref/operator.hpp>

#include "core/fail.hpp"
#include "testing/cases/sources.hpp"

namespace npuref::cases {

std::vector<std::string> list_data_inputs(const ProblemSpace& space, const Problem& variant) {
  const Operator& op = space.get_operator();
  const Call call = describe(op, variant);
  // Otherwise the smaller inputs may be parameters, or be derived from the first.
  const bool takes_any_shape = !space.has_planner() && !op.get_parts().input_generator;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < op.inputs.size(); ++index) {
    const TensorView& input = call.input(index);
    if (input.present() && !op.inputs[index].domain && input.dtype() == variant.dtype &&
        (takes_any_shape || input.shape() == call.input(0).shape())) {
      names.push_back(op.inputs[index].name);
    }
  }
  return names;
}

Problem set_value_range(const Operator& op, Problem problem) {
  const std::vector<std::string>& names = op.range_attributes;
  const auto is_held = [&](const std::string& name) { return problem.attributes.contains(name); };
  if (!names.empty() && std::ranges::none_of(names, is_held)) {
    problem.attributes[names.front()] = std::int64_t{problem.dtype == DType::u8 ? 1 : -4};
    problem.attributes[names.back()] = std::int64_t{4};
  }
  return problem;
}

std::vector<Case> list_special_cases(const ProblemSpace& space) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const std::array<std::pair<const char*, Distribution>, 5> specials = {{
      {"nan", {.specials = {kNan}}},
      {"plus inf", {.specials = {kInf}}},
      {"minus inf", {.specials = {-kInf}}},
      {"mixed inf", {.specials = {kInf, -kInf, kInf, -kInf}}},
      {"zeros", {.low = 0, .high = 0}},
  }};
  std::vector<Case> cases;
  const auto add_case = [&](Case entry) {
    if (space.classify_case(entry.problem, space.get_options().max_elements)) {
      cases.push_back(std::move(entry));
    }
  };
  std::set<DType> dtypes;
  for (const Problem& variant : space.get_variants()) {
    if (!is_float(variant.dtype) || !dtypes.insert(variant.dtype).second) continue;
    const std::vector<std::string> inputs = list_data_inputs(space, variant);
    if (inputs.empty()) continue;
    for (const auto& [name, values] : specials) {
      // One input with a special value is enough, but a constant row needs them all.
      Distributions distributions;
      for (const std::string& input :
           std::span(inputs).first(values.specials.empty() ? inputs.size() : 1)) {
        distributions.emplace(input, values);
      }
      add_case(
          space.make_case(name, set_value_range(space.get_operator(), variant), distributions));
    }
  }
  for (const Axis& axis : space.get_axes()) {
    const Problem empty = space.fill_groups(axis.resize(space.get_variants().front(), 0));
    if (axis.get_size(empty) == 0) add_case(space.make_case(axis.label + " 0", empty));
  }
  return cases;
}

}  // namespace npuref::cases
