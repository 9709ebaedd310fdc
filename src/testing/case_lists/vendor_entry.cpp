#include "testing/case_lists/vendor_entry.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <npuref/operator.hpp>
#include <npuref/run.hpp>

#include "core/fail.hpp"
#include "core/float_environment.hpp"
#include "core/text.hpp"
#include "operator/validation.hpp"
#include "simd/elements.hpp"
#include "simd/random.hpp"
#include "testing/case_lists/spelling.hpp"

namespace npuref::io {
namespace {

template <class Info>
std::optional<std::size_t> find_named(const std::vector<Info>& infos, std::string_view name) {
  const auto found = std::ranges::find_if(infos, [&](const Info& info) {
    return info.name == name || std::ranges::count(info.aliases, name) != 0;
  });
  if (found == infos.end()) return std::nullopt;
  return found - infos.begin();
}

double to_real(const AttributeValue& value) {
  const auto real = parse_number<double>(to_string(value));
  if (!real) fail("'{}' is not a number, as the start of a range must be", to_string(value));
  return *real;
}

/// The SoCs that the entry allows, among those that npuref knows.
std::vector<Platform> find_allowed_platforms(const OperatorInfo& op,
                                             const std::vector<std::string>& socs) {
  std::vector<Platform> allowed;
  std::vector<SocFamily> excluded;
  for (const std::string& soc : socs) {
    try {
      const Platform& platform = find_platform(without_prefix(soc, "-"));
      soc.starts_with('-') ? excluded.push_back(platform.family) : allowed.push_back(platform);
    } catch (const Error&) {
      continue;  // A SoC that npuref does not know is neither allowed nor excluded.
    }
  }
  if (std::ranges::all_of(socs, [](const std::string& soc) { return soc.starts_with('-'); })) {
    allowed.push_back(Call(op).platform());
    for (const SocFamily family : op.families) allowed.push_back(default_platform(family));
    allowed.append_range(known_platforms());
  }
  std::erase_if(allowed,
                [&](const Platform& each) { return std::ranges::contains(excluded, each.family); });
  return allowed;
}

class Adapter {
 public:
  Adapter(const VendorEntry& entry, Case& result)
      : entry_(&entry),
        result_(&result),
        op_(&find_operator(entry.op)),
        call_(*op_),
        assigned_(op_->inputs.size()) {
    result.op = op_->name;
  }

  void adapt() {
    assign_inputs();
    for (std::size_t input = 0; input < op_->inputs.size(); ++input) bind_tensor(input);
    std::set<std::size_t> bound_attributes;
    for (const VendorAttribute& attribute : entry_->attributes) {
      if (!bound_attributes.insert(op_->attribute_index(attribute.name)).second) {
        fail("attribute {} is listed twice; keep one", attribute.name);
      }
      bind_attribute(attribute);
    }
    sort_bounds();
    Problem problem = problem_of(call_);
    std::erase_if(problem.attributes, [&](const auto& each) {
      const std::size_t index = op_->attribute_index(each.first);
      return !call_.has_attribute(index) && each.second == op_->attributes[index].default_value;
    });
    problem.platform = choose_platform();
    compare_outputs();
    result_->problem = std::move(problem);
  }

 private:
  template <class... Args>
  void add_note(fmt::format_string<const Args&...> what, const Args&... args) {
    result_->adaptations.push_back(fmt::vformat(pattern_of(what), fmt::make_format_args(args...)));
  }

  /// By name or alias; failing that, by position if no named tensor has that position.
  void assign_inputs() {
    const std::vector<VendorTensor>& tensors = entry_->inputs;
    for (const VendorTensor& tensor : tensors) {
      const auto input = find_named(op_->inputs, tensor.name);
      if (input && std::exchange(assigned_.at(*input), &tensor) != nullptr) {
        fail("input {} is listed twice; keep one", tensor.name);
      }
    }
    for (std::size_t position = 0; position < tensors.size(); ++position) {
      const VendorTensor& tensor = tensors[position];
      if (find_named(op_->inputs, tensor.name) || !tensor.extents) continue;
      if (position < op_->inputs.size() && assigned_.at(position) == nullptr) {
        assigned_.at(position) = &tensor;
        if (!tensor.name.empty())
          add_note("took {} as {}", tensor.name, op_->inputs[position].name);
      } else {
        add_note("ignored surplus input {}",
                 tensor.name.empty() ? std::to_string(position + 1) : tensor.name);
      }
    }
  }

  void bind_tensor(std::size_t input) {
    const VendorTensor* tensor = assigned_.at(input);
    if (tensor == nullptr || !tensor->extents) return;
    const std::string_view name = op_->inputs[input].name;
    if (tensor->has_null_range) {
      const bool is_optional = op_->inputs[input].optional;
      add_note("took the range \"null\" of {} as {}", name, is_optional ? "absent" : "the default");
      if (is_optional) return;
    }
    TensorSpec spec{parse_dtype(tensor->dtype), Shape(*tensor->extents)};
    if (!op_->forward.empty() && find_named(find_operator(op_->forward).outputs, name) &&
        !is_integral(spec.dtype)) {
      fit_saved_statistic(input, spec);
    }
    const DType dtype = spec.dtype;
    call_.set_input(input, placeholder(spec));
    if (!tensor->values) return;
    Distribution values = *tensor->values;
    if (values.low > values.high) {
      std::swap(values.low, values.high);
      add_note("swapped the ends of the range of {}", name);
    }
    if (find_named(op_->attributes, name)) {
      // A tensor that stands for an attribute holds one value, which has to be valid.
      if (values.kind != Distribution::Kind::uniform || !values.specials.empty()) {
        fail("{} holds one value; give that value, or [low, high]", name);
      }
      bind_attribute({std::string(name), values.low,
                      values.low < values.high ? std::optional(values.high) : std::nullopt});
    } else if (holds_indices(input)) {
      add_note("ignored the range of {}, whose indices must be valid", name);
    } else {
      clamp_range(op_->inputs[input], dtype, tensor->includes_range_ends, values);
      if (tensor->includes_range_ends) add_range_ends(spec, values);
      result_->inputs.distributions.emplace(name, std::move(values));
    }
  }

  /// The signature may say so. Otherwise they are integers beside floats, and the operator
  /// generates its inputs itself.
  [[nodiscard]] bool holds_indices(std::size_t input) const {
    const std::optional<ValueDomain>& domain = op_->inputs[input].domain;
    return (domain && !domain->index_into.empty()) ||
           (op_->get_parts().input_generator && is_integral(call_.input(input).dtype()) &&
            !is_integral(call_.input(0).dtype()));
  }

  void fit_saved_statistic(std::size_t input, TensorSpec& spec) {
    const std::string_view name = op_->inputs[input].name;
    if (spec.dtype == DType::f16 || spec.dtype == DType::bf16) {
      add_note("widened {} to f32", name);
      spec.dtype = DType::f32;
    }
    const TensorView& primary = call_.input(0);
    if (spec.shape.elements() == 0 && primary.present() && primary.elements() > 0) {
      add_note("gave {}, which is empty, a value for each row", name);
      spec.shape = describe(op_->name, {primary.dtype(), primary.shape()}).input(input).shape();
    }
  }

  void clamp_range(const TensorInfo& input, DType dtype, bool keeps_infinities,
                   Distribution& values) {
    const FiniteRange range = finite_range(real_part_type(dtype));
    const ValueDomain domain = input.domain.value_or(ValueDomain{});
    keeps_infinities = (keeps_infinities || values.low == values.high) && !is_integral(dtype);
    bool is_changed = false;
    for (double* end : {&values.low, &values.high}) {
      if (std::isnan(*end)) continue;
      double clamped = std::clamp(*end, domain.min, domain.max);
      if (!keeps_infinities || !std::isinf(clamped)) {
        clamped = std::clamp(clamped, range.lowest, range.highest);
      }
      is_changed = std::exchange(*end, clamped) != clamped || is_changed;
    }
    if (is_changed && values.kind == Distribution::Kind::uniform) {
      add_note("clamped the range of {} to {}", input.name,
               input.domain ? "its domain" : to_string(dtype));
    }
  }

  /// A tensor that is too small for all of them keeps its random values.
  static void add_range_ends(const TensorSpec& spec, Distribution& values) {
    if (!(values.low < values.high) || spec.shape.elements() < std::ssize(values.specials) + 2) {
      return;
    }
    values.specials.push_back(is_integral(spec.dtype) ? std::ceil(values.low) : values.low);
    values.specials.push_back(is_integral(spec.dtype) ? std::floor(values.high) : values.high);
  }

  /// None for the operator's default, which is preferred.
  std::optional<Platform> choose_platform() {
    const std::vector<Platform> allowed = find_allowed_platforms(*op_, entry_->socs);
    if (allowed.empty()) {
      add_note("took {}, since npuref knows no SoC that {} allows", call_.platform().name,
               listed(entry_->socs, std::identity{}));
    }
    if (allowed.empty() || std::ranges::contains(allowed, call_.platform())) return std::nullopt;
    return allowed.front();
  }

  /// The operator determines its outputs, so the listed ones are only compared with those.
  void compare_outputs() {
    if (entry_->outputs.empty()) return;
    const OutputSpecs specs = infer_outputs(call_);
    for (std::size_t index = 0; index < std::min(entry_->outputs.size(), op_->outputs.size());
         ++index) {
      const VendorTensor& output = entry_->outputs[index];
      const std::optional<TensorSpec>& spec = specs[index];
      if (!spec || !output.extents || is_compatible(output, *spec)) continue;
      add_note("ignored the listed dtype or shape of {}, which is not the operator's",
               op_->outputs[index].name);
    }
  }

  static bool is_compatible(const VendorTensor& output, const TensorSpec& spec) {
    try {
      return (output.dtype.empty() || parse_dtype(output.dtype) == spec.dtype) &&
             Shape(output.extents.value_or(std::vector<std::int64_t>())).elements() ==
                 spec.shape.elements();
    } catch (const Error&) {
      return false;
    }
  }

  void bind_attribute(const VendorAttribute& given) {
    const std::size_t index = op_->attribute_index(given.name);
    const AttributeInfo& attribute = op_->attributes[index];
    AttributeValue value = given.value;
    if (value.index() == 0) return;  // The default, or what a tensor of that name gave.
    if (given.up_to) {
      value = draw_attribute(index, to_real(value), *given.up_to);
      add_note("drew {} from its range", attribute.name);
    }
    value = coerce(attribute, value);
    if (std::ranges::contains(op_->range_attributes, attribute.name)) {
      value = fit_bound(attribute.name, value);
    }
    call_.set_attribute(index, value);
  }

  [[nodiscard]] AttributeValue draw_attribute(std::size_t attribute, double low,
                                              double high) const {
    const AttributeKind kind = op_->attributes[attribute].kind;
    const bool is_real = kind == AttributeKind::real ||
                         (kind == AttributeKind::number && !is_integral(call_.input(0).dtype()));
    if (!is_real) {
      low = std::ceil(std::max(low, -0x1p52));
      high = std::floor(std::min(high, 0x1p52));
    }
    if (!(low <= high) || !std::isfinite(high - low)) {
      fail("no value of {} can be drawn from its range", op_->attributes[attribute].name);
    }
    if (is_real) return entry_->draw_real(attribute, low, high);
    const std::uint64_t bits = RandomStream{entry_->seed, kAttributeStream}.bits(attribute);
    return static_cast<std::int64_t>(low) +
           static_cast<std::int64_t>(below(static_cast<std::uint64_t>(high - low) + 1, bits));
  }

  /// A bound on the data must be a value of their dtype.
  AttributeValue fit_bound(std::string_view name, const AttributeValue& bound) {
    const DType dtype = call_.input(op_->get_primary().name).dtype();
    const FiniteRange range = finite_range(real_part_type(dtype));
    const double given = to_real(bound);
    if (std::isnan(given) || (std::isinf(given) && !is_integral(dtype))) return bound;
    const double fitted = std::clamp(given, range.lowest, range.highest);
    if (fitted != given) add_note("clamped {} to {}", name, to_string(dtype));
    if (!is_integral(dtype)) return fitted == given ? bound : fitted;
    if (fitted != std::trunc(fitted)) add_note("dropped the fraction of {}", name);
    if (fitted == given && std::holds_alternative<std::int64_t>(bound)) return bound;
    return saturated<std::int64_t>(fitted);
  }

  void sort_bounds() {
    if (op_->range_attributes.empty()) return;
    const std::size_t min = op_->attribute_index(op_->range_attributes.front());
    const std::size_t max = op_->attribute_index(op_->range_attributes.back());
    if (!call_.has_attribute(min) || !call_.has_attribute(max)) return;
    const AttributeValue low = call_.attribute(min);
    const AttributeValue high = call_.attribute(max);
    if (to_real(low) > to_real(high)) {
      call_.set_attribute(min, high).set_attribute(max, low);
      add_note("swapped {} and {}", op_->attributes[min].name, op_->attributes[max].name);
    }
  }

  const VendorEntry* entry_;
  Case* result_;
  const OperatorInfo* op_;
  Call call_;
  std::vector<const VendorTensor*> assigned_;  ///< By input index.
};

}  // namespace

bool VendorEntry::skip_other_operator() {
  try {
    static_cast<void>(find_operator(op));
    return false;
  } catch (const Error&) {
    reject_misspelt_operator(op);
  }
  skip_reason = fmt::format("'{}' is not an operator that npuref has", op);
  return true;
}

double VendorEntry::draw_real(std::uint64_t counter, double low, double high) const {
  const DefaultFloatEnvironment environment;
  const std::uint64_t bits = RandomStream{seed, kAttributeStream}.bits(counter);
  return low + (high - low) * static_cast<double>(bits >> 11U) * 0x1p-53;
}

Case adapt_entry(const VendorEntry& entry) {
  const DefaultFloatEnvironment environment;
  Case result{.op = entry.op, .problem = {}, .adaptations = entry.adaptations};
  Adapter(entry, result).adapt();
  return result;
}

}  // namespace npuref::io
