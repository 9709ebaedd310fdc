#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <ranges>

#include "core/fail.hpp"
#include "core/optional.hpp"
#include "operator/binder.hpp"
#include "operator/validation.hpp"

namespace npuref {
namespace {

using TermKind = ShapeTerm::Kind;

auto skip_unit_axes(std::span<const std::int64_t> extents) {
  return extents | std::views::filter([](std::int64_t extent) { return extent != 1; });
}

bool equals_without_unit_axes(std::span<const std::int64_t> a, std::span<const std::int64_t> b) {
  return std::ranges::equal(a, b, std::equal_to()) ||
         std::ranges::equal(skip_unit_axes(a), skip_unit_axes(b));
}

}  // namespace

Binder::Extents Binder::get_extents(const ShapeTerm& known) const {
  static constexpr std::array<std::int64_t, limits::kRank> kOnes = {1, 1, 1, 1, 1, 1, 1, 1,
                                                                    1, 1, 1, 1, 1, 1, 1, 1};
  static_assert(kOnes.back() == 1);
  if (known.kind == TermKind::constant) return {&known.extent, 1};
  const Value& value = get_value(known.dimension_index);
  if (known.kind == TermKind::dimension) return {&value.size, 1};
  return {known.kind == TermKind::ones ? kOnes.data() : value.extents, value.rank};
}

/// Binds the pattern's unbound dimensions, or none if the extents do not match. `bind_split` has
/// set the rank of a second variadic dimension, so at most one takes the remaining axes.
bool Binder::match_shape(const ShapePattern& pattern, Extents extents, std::int32_t source) {
  const auto get_rank = [&](const ShapeTerm& term, std::size_t open_rank) -> std::size_t {
    if (term.kind < TermKind::variadic) return 1;
    const bool has_rank = is_bound(term.dimension_index) ||
                          (rules_.split && rules_.split->dimension_index == term.dimension_index);
    return has_rank ? get_value(term.dimension_index).rank : open_rank;
  };
  std::size_t open_rank = extents.size();  // If it wraps around, no term fits.
  for (const ShapeTerm& term : pattern.terms) open_rank -= get_rank(term, 0);
  const auto match_term = [&](const ShapeTerm& term) {
    const std::size_t rank = get_rank(term, open_rank);
    if (rank > extents.size()) return false;
    const std::int64_t* axes = extents.data();
    extents = extents.subspan(rank);
    if (is_known(term))
      return std::equal(axes, axes + rank, get_extents(term).data(), std::equal_to());
    get_value(term.dimension_index) = {
        .size = std::accumulate(axes, axes + rank, std::int64_t{1}, std::multiplies()),
        .extents = axes,
        .rank = static_cast<std::uint32_t>(rank),
        .source = source};
    return true;
  };
  if (std::ranges::all_of(pattern.terms, match_term) && extents.empty()) return true;
  for (Value& value : bound_.dimensions_) {
    if (value.source == source) value.source = Value::kUnbound;
  }
  return false;
}

/// The shape of the pattern's rank that differs from `extents` only by axes of extent 1, unless
/// there are several. The caller matches it.
std::optional<Shape> Binder::adjust_unit_axes(const TensorInfo& tensor, Extents extents) const {
  const std::vector<std::int64_t> actual(std::from_range, skip_unit_axes(extents));
  std::ptrdiff_t free_count = std::ssize(actual);  // The extents that no known axis takes.
  std::ptrdiff_t unknown_count = 0;
  for (const ShapeTerm& term : tensor.shape.terms) {
    if (is_known(term)) free_count -= std::ranges::distance(skip_unit_axes(get_extents(term)));
    if (!is_known(term) && term.kind == TermKind::dimension) ++unknown_count;
  }
  // With no free extent, each unknown axis is 1. The primary tensor must have those axes itself.
  const bool are_unknown_axes_unit = free_count == 0 && &tensor != &op_.get_primary();
  if (free_count < unknown_count && !are_unknown_axes_unit) return std::nullopt;
  std::vector<std::int64_t> adjusted;
  auto next = actual.begin();
  const auto add_axis = [&](bool is_unit) {
    adjusted.push_back(is_unit || next == actual.end() ? 1 : *next++);
  };
  for (const ShapeTerm& term : tensor.shape.terms) {
    if (is_known(term)) {
      for (const std::int64_t extent : get_extents(term)) add_axis(extent == 1);
    } else if (term.kind == TermKind::dimension) {
      add_axis(are_unknown_axes_unit);
    } else {
      for (std::ptrdiff_t axis = unknown_count; axis < free_count; ++axis) add_axis(false);
    }
  }
  if (next != actual.end()) return std::nullopt;
  return Shape(adjusted);
}

void Binder::throw_shape_mismatch(const TensorInfo& tensor, const Shape& shape) const {
  std::vector<std::string> axes;
  std::vector<std::string> sources;
  for (const ShapeTerm& term : tensor.shape.terms) {
    if (!is_known(term)) {
      axes.push_back(term.name + (term.kind == TermKind::variadic ? "..." : ""));
      continue;
    }
    for (const std::int64_t extent : get_extents(term)) axes.push_back(std::to_string(extent));
    if (term.kind == TermKind::constant) continue;
    const std::int32_t input = get_value(term.dimension_index).source;
    const std::string& source = input >= 0 ? op_.inputs[input].name : term.name;
    if (!std::ranges::contains(sources, source)) sources.push_back(source);
  }
  const bool has_element_count =
      std::ranges::all_of(tensor.shape.terms,
                          [&](const ShapeTerm& term) { return is_known(term); }) &&
      make_shape(tensor.shape).elements() == shape.elements();
  fail("{} has shape {}, but must be [{}]{}{}; {}", tensor.name, to_string(shape),
       listed(axes, std::identity()), sources.empty() ? "" : " to match ",
       listed(sources, std::identity()),
       has_element_count ? "reshape it" : "pass a tensor of that shape");
}

Shape Binder::make_shape(const ShapePattern& pattern) const {
  std::array<std::int64_t, 2 * limits::kRank> extents;
  std::size_t rank = 0;
  for (const ShapeTerm& term : pattern.terms) {
    if (!is_known(term)) bound_.throw_unbound(term.dimension_index);
    for (const std::int64_t extent : get_extents(term)) extents[rank++] = extent;
    if (rank > limits::kRank) break;  // `Shape` throws.
  }
  return Shape(std::span(extents).first(rank));
}

/// Chooses the rank of the primary tensor's second variadic dimension.
void Binder::bind_split(const Shape& primary_shape) {
  const VariadicSplit& split = require_value(rules_.split);
  if (is_bound(split.dimension_index)) return;
  const std::size_t attribute =
      require_value(op_.dimensions[split.dimension_index].rank_attribute_index);
  const auto max_rank = static_cast<std::int64_t>(primary_shape.rank()) + 2 -
                        std::ssize(op_.get_primary().shape.terms);
  if (max_rank < 0) throw_shape_mismatch(op_.get_primary(), primary_shape);
  const TensorView* source = split.input_index ? &get_call().input(*split.input_index) : nullptr;
  std::int64_t rank = 0;
  if (source != nullptr && source->present()) {
    const Extents leading =
        primary_shape.extents().first(primary_shape.rank() - split.following_axis_count);
    const auto fits = [&](std::int64_t candidate) {
      return candidate >= 0 && candidate <= max_rank &&
             equals_without_unit_axes(leading.last(candidate), source->shape().extents());
    };
    rank = std::min(static_cast<std::int64_t>(source->shape().rank()), max_rank);
    if (get_call().has_attribute(attribute) && fits(get_call().integer(attribute))) {
      rank = get_call().integer(attribute);
    } else if (!fits(rank)) {
      for (std::int64_t candidate = max_rank; candidate >= 0; --candidate) {
        if (fits(candidate)) rank = candidate;
      }
    }
    if (get_call().has_attribute(attribute)) require_attribute_value(attribute, rank);
  } else if (rank = get_call().integer(attribute); rank < 0 || rank > max_rank) {
    fail("{} is {}, but shape {} has {} axes; give a rank from 0 to {}",
         op_.attributes[attribute].name, rank, to_string(primary_shape), primary_shape.rank(),
         max_rank);
  }
  get_value(split.dimension_index).rank = static_cast<std::uint32_t>(rank);
}

void Binder::reshape_input(std::size_t input, const Shape& shape) {
  if (!bound_.reshaped_call_) {
    bound_.reshaped_call_ = std::make_unique<Call>(get_call());
    bound_.call_ = bound_.reshaped_call_.get();
  }
  bound_.reshaped_call_->set_input(input, get_call().input(input).reshape(shape));
}

void Binder::bind_input_shape(std::size_t input) {
  const TensorInfo& tensor = op_.inputs[input];
  const auto source = static_cast<std::int32_t>(input);
  if (match_shape(tensor.shape, get_call().input(input).shape().extents(), source)) return;
  const Shape shape = get_call().input(input).shape();
  // A flat input, such as a forward kernel's output, is unambiguous if its dimensions are bound.
  if (shape.rank() == 1 && std::ranges::all_of(tensor.shape.terms, [&](const ShapeTerm& term) {
        return term.kind == TermKind::constant || is_bound(term.dimension_index);
      })) {
    const Shape expected = make_shape(tensor.shape);
    if (expected.elements() == shape.elements()) return reshape_input(input, expected);
  }
  if (const std::optional<Shape> adjusted = adjust_unit_axes(tensor, shape.extents())) {
    reshape_input(input, *adjusted);
    if (match_shape(tensor.shape, get_call().input(input).shape().extents(), source)) return;
  }
  throw_shape_mismatch(tensor, shape);
}

/// Returns the input whose shape `input` has. If several fit, the one that the condition attribute
/// names has precedence, then one that fits exactly.
std::size_t Binder::bind_alternative_shape(std::size_t input) {
  const TensorRule& rule = rules_.inputs[input];
  const std::size_t condition = require_value(rule.condition_attribute);
  const auto get_shape = [&](std::size_t index) -> const Shape& {
    return get_call().input(index).shape();
  };
  const auto is_named = [&](std::size_t other) {
    return get_call().has_attribute(condition) &&
           get_call().text(condition) == op_.inputs[other].name;
  };
  for (const std::size_t other : rule.shape_inputs) {
    if (have_equal_extents(get_shape(other), get_shape(input)) &&
        (!get_call().has_attribute(condition) || is_named(other)))
      return other;
  }
  const auto get_score = [&](std::size_t other) {
    if (!equals_without_unit_axes(get_shape(other).extents(), get_shape(input).extents())) return 0;
    return is_named(other) ? 3 : get_shape(other) == get_shape(input) ? 2 : 1;
  };
  const std::size_t best = std::ranges::max(rule.shape_inputs, {}, get_score);
  if (get_score(best) == 0) {
    fail("{} has shape {}, but must have one of these: {}; pass a tensor of such a shape",
         op_.inputs[input].name, to_string(get_shape(input)),
         listed(rule.shape_inputs, [&](std::size_t other) {
           return fmt::format("{} like {}", to_string(get_shape(other)), op_.inputs[other].name);
         }));
  }
  reshape_input(input, get_shape(best));
  return best;
}

}  // namespace npuref
