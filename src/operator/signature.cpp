#include <npuref/signature.hpp>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "operator/signature_rules.hpp"

namespace npuref {
namespace {

/// Names become file names, environment variables and Python keywords.
bool is_identifier(std::string_view name) {
  constexpr std::string_view kCharacters =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && name.find_first_not_of(kCharacters) == std::string_view::npos &&
         name.front() > '9';
}

template <class Info>
std::optional<std::size_t> find_index(const std::vector<Info>& infos, std::string_view name) {
  auto found = std::ranges::find(infos, name, &Info::name);
  if constexpr (requires { &Info::aliases; }) {
    if (found == infos.end()) {
      found = std::ranges::find_if(
          infos, [&](const Info& info) { return std::ranges::contains(info.aliases, name); });
    }
  }
  if (found == infos.end()) return std::nullopt;
  return found - infos.begin();
}

template <class Info>
std::size_t get_index(const Signature& signature, const std::vector<Info>& infos,
                      std::string_view role, std::string_view name) {
  if (const auto index = find_index(infos, name)) return *index;
  fail<TypeError>("{}: there is no {} named '{}'; {}", signature.name, role, name,
                  infos.empty() ? "it has none, so leave it out"
                                : "use one of " + listed(infos, std::mem_fn(&Info::name)));
}

template <class Info>
void require_distinct_identifiers(std::span<const Info> infos, std::string_view role) {
  std::set<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (!is_identifier(name)) {
      fail("{} name '{}' is not an identifier; use letters, digits and underscores", role, name);
    }
    if (!names.insert(name).second) fail("{} name '{}' is used twice; rename one", role, name);
  };
  for (const Info& info : infos) {
    add(info.name);
    if constexpr (requires { info.aliases; }) std::ranges::for_each(info.aliases, add);
  }
}

ShapeTerm parse_term(std::string_view text, std::string_view pattern) {
  using enum ShapeTerm::Kind;
  if (const auto extent = parse_number<std::int64_t>(text); extent && *extent >= 0) {
    return {.kind = constant, .extent = *extent};
  }
  ShapeTerm term{.kind = dimension, .name = std::string(text)};
  if (text.ends_with("...")) {
    term = {.kind = variadic, .name = text == "..." ? "batch" : term.name.erase(text.size() - 3)};
  } else if (text.starts_with("ones(") && text.ends_with(')')) {
    term = {.kind = ones, .name = term.name.substr(5, text.size() - 6)};
  }
  if (!is_identifier(term.name)) {
    fail(
        "'{}' in shape '{}' is not an extent, NAME, NAME... or ones(NAME); for an expression, "
        "name a dimension with a derive function",
        text, pattern);
  }
  return term;
}

std::string format_pattern(const ShapePattern& pattern) {
  if (pattern.kind == ShapePattern::Kind::hook) return "its shape depends on the call";
  return "[" +
         listed(pattern.terms,
                [](const ShapeTerm& term) {
                  using enum ShapeTerm::Kind;
                  if (term.kind == constant) return std::to_string(term.extent);
                  return term.kind == ones ? "ones(" + term.name + ")"
                                           : term.name + (term.kind == variadic ? "..." : "");
                }) +
         "]";
}

class SignatureResolver {
 public:
  explicit SignatureResolver(Signature& signature) : signature_(signature) {}

  SignatureRules resolve() {
    require_distinct_identifiers<Signature>({&signature_, 1}, "operator");
    require_distinct_identifiers<TensorInfo>(signature_.inputs, "input");
    require_distinct_identifiers<TensorInfo>(signature_.outputs, "output");
    require_distinct_identifiers<AttributeInfo>(signature_.attributes, "attribute");
    require_distinct_identifiers<Dimension>(signature_.dimensions, "dimension");
    if (signature_.inputs.empty() || signature_.outputs.empty() || signature_.dtypes.empty() ||
        signature_.families.empty()) {
      fail("inputs, outputs, dtypes or families is empty; give each at least one entry");
    }
    for (AttributeInfo& attribute : signature_.attributes) {
      attribute.default_value = coerce(attribute, attribute.default_value);
    }
    for (const std::string& name : signature_.range_attributes) {
      static_cast<void>(get_attribute(name, AttributeKind::number, AttributeKind::real));
    }
    resolve_primary();
    for (TensorInfo& input : signature_.inputs) rules_.inputs.push_back(resolve_input(input));
    for (TensorInfo& output : signature_.outputs) rules_.outputs.push_back(resolve_output(output));
    for (Dimension& dimension : signature_.dimensions) {
      if (dimension.multiple_of < 1 || dimension.min < 0 || dimension.min > dimension.max ||
          (dimension.derive && dimension.is_variadic) || !used_.contains(dimension.name)) {
        fail(
            "dimension {} must appear in a shape, have 0 <= min <= max and multiple_of >= 1, and "
            "not be both variadic and derived; correct it",
            dimension.name);
      }
    }
    order_inputs();
    add_shortcuts();
    return std::move(rules_);
  }

 private:
  enum class Role : std::uint8_t { primary, input, output };

  std::size_t get_attribute(std::string_view name, AttributeKind kind,
                            std::optional<AttributeKind> other_kind = {}) const {
    const std::size_t index = signature_.attribute_index(name);
    const AttributeKind actual = signature_.attributes[index].kind;
    if (actual != kind && actual != other_kind) {
      fail("attribute {} has a kind that its use in the signature does not allow; change its kind",
           name);
    }
    return index;
  }

  std::size_t get_or_add_attribute(const AttributeInfo& attribute) {
    if (!find_index(signature_.attributes, attribute.name)) {
      signature_.attributes.push_back(attribute);
    }
    return get_attribute(attribute.name, attribute.kind);
  }

  std::size_t get_earlier_input(const TensorInfo& tensor, std::string_view name) const {
    const std::size_t index = signature_.input_index(name);
    if (index >= rules_.inputs.size() || signature_.inputs[index].optional) {
      fail(
          "{} refers to input {}, which is optional or is not declared before it; refer to a "
          "required, earlier input",
          tensor.name, name);
    }
    return index;
  }

  /// Returns whether the shape has a derived dimension.
  bool resolve_terms(TensorInfo& tensor, Role role) {
    if (tensor.shape.kind == ShapePattern::Kind::primary) tensor.shape = primary_->shape;
    if (tensor.shape.kind == ShapePattern::Kind::hook && role != Role::output) {
      fail(
          "the shape of {} is '?', which only an output other than the primary tensor may have; "
          "use a pattern such as [{}_shape...]",
          tensor.name, tensor.name);
    }
    if (tensor.summary.empty()) tensor.summary = format_pattern(tensor.shape);
    bool has_derived_dimension = false;
    int new_variadic_count = 0;
    for (ShapeTerm& term : tensor.shape.terms) {
      if (term.kind == ShapeTerm::Kind::constant) continue;
      if (!find_index(signature_.dimensions, term.name))
        signature_.dimensions.push_back({term.name});
      term.dimension_index = signature_.dimension_index(term.name);
      Dimension& dimension = signature_.dimensions[term.dimension_index];
      has_derived_dimension |= static_cast<bool>(dimension.derive);
      const bool is_variadic = term.kind != ShapeTerm::Kind::dimension;
      const bool is_new = used_.insert(term.name).second;
      if (is_new ? term.kind == ShapeTerm::Kind::ones : dimension.is_variadic != is_variadic) {
        fail(
            "the shape of {} uses {} as another kind of dimension than before; write NAME... "
            "wherever it is variadic, and before any ones(NAME)",
            tensor.name, term.name);
      }
      if (!is_new) continue;
      dimension.is_variadic = is_variadic;
      new_variadic_count += is_variadic ? 1 : 0;
      if (find_index(signature_.attributes, term.name) ||
          (role != Role::primary && !dimension.derive)) {
        dimension.attribute_index = get_or_add_attribute(
            {.name = term.name,
             .kind = is_variadic ? AttributeKind::integer_list : AttributeKind::integer,
             .summary = fmt::format("dimension {} of {}", term.name, tensor.name),
             .describes_problem = role == Role::input});
      }
    }
    if (role != Role::output && new_variadic_count > (role == Role::primary ? 2 : 1)) {
      fail(
          "the shape of {} introduces {} variadic dimensions, so its axes are ambiguous; use fewer",
          tensor.name, new_variadic_count);
    }
    return has_derived_dimension;
  }

  void resolve_primary() {
    if (signature_.primary.empty()) signature_.primary = signature_.inputs.front().name;
    const auto input = find_index(signature_.inputs, signature_.primary);
    rules_.is_primary_output = !input;
    rules_.primary_index = input ? *input : signature_.output_index(signature_.primary);
    TensorInfo& primary = (input ? signature_.inputs : signature_.outputs)[rules_.primary_index];
    primary_ = &primary;
    if (!primary.dtypes.empty()) signature_.dtypes = std::exchange(primary.dtypes, {});
    if (primary.shape.kind == ShapePattern::Kind::primary) primary.shape = "[...]";
    if (resolve_terms(primary, Role::primary) || primary.optional || !primary.condition.empty() ||
        !primary.dtype_like.empty() || !primary.updates.empty()) {
      fail(
          "the primary tensor {} is optional, or depends on another tensor or a derived "
          "dimension; name another as primary",
          primary.name);
    }
    const std::vector<ShapeTerm>& terms = primary.shape.terms;
    const auto is_variadic = [](const ShapeTerm& term) {
      return term.kind == ShapeTerm::Kind::variadic;
    };
    if (std::ranges::count_if(terms, is_variadic) < 2) return;
    if (!input)
      fail("the primary output {} has two variadic dimensions; make an input primary",
           primary.name);
    const auto second = std::ranges::find_last_if(terms, is_variadic).begin();
    const auto source = std::ranges::find_if(signature_.inputs, [&](const TensorInfo& other) {
      return !other.optional && other.shape.terms.size() == 1 &&
             is_variadic(other.shape.terms[0]) && other.shape.terms[0].name == second->name;
    });
    rules_.split = {.dimension_index = second->dimension_index,
                    .following_axis_count = static_cast<std::size_t>(terms.end() - second - 1)};
    if (source != signature_.inputs.end())
      rules_.split->input_index = source - signature_.inputs.begin();
    signature_.dimensions[second->dimension_index].rank_attribute_index =
        get_or_add_attribute({.name = second->name + "_rank",
                              .kind = AttributeKind::integer,
                              .default_value = std::int64_t{1},
                              .summary = fmt::format("the number of axes of {}", second->name),
                              .describes_problem = rules_.split->input_index.has_value()});
  }

  void order_inputs() {
    const auto get_stage = [&](std::size_t input) {
      if (!rules_.is_primary_output && input == rules_.primary_index) return 0;
      return !rules_.inputs[input].shape_inputs.empty()   ? 3
             : rules_.inputs[input].has_derived_dimension ? 2
                                                          : 1;
    };
    rules_.binding_order.assign_range(std::views::iota(0UZ, rules_.inputs.size()));
    std::ranges::stable_sort(rules_.binding_order, {}, get_stage);
    const auto first = std::ranges::find_if(rules_.binding_order, [&](std::size_t input) {
      const TensorInfo& info = signature_.inputs[input];
      return info.dtypes.empty() && info.dtype_like.empty() && !info.optional;
    });
    rules_.primary_dtype_input =
        first != rules_.binding_order.end() ? *first : rules_.inputs.size();
  }

  /// Searches the first `count` inputs of the binding order.
  [[nodiscard]] std::optional<std::size_t> find_same_shape_input(const TensorInfo& tensor,
                                                                 std::size_t count) const {
    for (const std::size_t input : rules_.binding_order | std::views::take(count)) {
      const TensorInfo& other = signature_.inputs[input];
      if (!other.optional && format_pattern(other.shape) == format_pattern(tensor.shape))
        return input;
    }
    return std::nullopt;
  }

  void add_shortcuts() {
    for (const auto [count, input] : std::views::enumerate(rules_.binding_order)) {
      const TensorInfo& info = signature_.inputs[input];
      TensorRule& rule = rules_.inputs[input];
      const bool has_primary_dtype = info.dtypes.empty() && !rule.dtype_input;
      const bool is_source =
          input == rules_.primary_dtype_input || rules_.primary_dtype_input == rules_.inputs.size();
      rule.same_dtype_input = rule.dtype_input.value_or(
          has_primary_dtype && !is_source ? rules_.primary_dtype_input : input);
      const std::vector<DType>& allowed =
          has_primary_dtype && is_source ? signature_.dtypes : info.dtypes;
      if (!allowed.empty()) rule.dtype_mask = 0;
      for (const DType dtype : allowed) rule.dtype_mask |= 1U << std::to_underlying(dtype);
      if (rule.shape_inputs.empty()) rule.same_shape_input = find_same_shape_input(info, count);
      rules_.has_value_domain |= info.domain.has_value();
    }
    for (auto [rule, info] : std::views::zip(rules_.outputs, signature_.outputs)) {
      rule.same_shape_input = find_same_shape_input(info, rules_.inputs.size());
      if (const auto* name = rule.dtype_attribute
                                 ? std::get_if<std::string>(
                                       &signature_.attributes[*rule.dtype_attribute].default_value)
                                 : nullptr;
          name != nullptr && std::ranges::contains(info.dtypes, parse_dtype(*name))) {
        rule.default_dtype = parse_dtype(*name);
      }
      rules_.has_in_place_output |= rule.updated_input.has_value();
    }
    for (const Dimension& dimension : signature_.dimensions) {
      rules_.has_dimension_attribute |= dimension.attribute_index && !dimension.derive;
      rules_.has_derived_or_constrained_dimension |= dimension.derive || dimension.min > 0 ||
                                                     dimension.max < Dimension{}.max ||
                                                     dimension.multiple_of > 1;
    }
  }

  TensorRule resolve_input(TensorInfo& input) {
    TensorRule rule{.has_derived_dimension = resolve_terms(input, Role::input)};
    if (!input.updates.empty()) fail("input {} has 'updates'; give it to the output", input.name);
    if (!input.dtype_like.empty()) rule.dtype_input = get_earlier_input(input, input.dtype_like);
    if (input.condition.empty()) return rule;
    input.optional = true;
    rule.condition_attribute =
        get_attribute(input.condition, AttributeKind::flag, AttributeKind::choice);
    for (const std::string& choice : signature_.attributes[*rule.condition_attribute].choices) {
      if (choice != "none") rule.shape_inputs.push_back(get_earlier_input(input, choice));
    }
    return rule;
  }

  TensorRule resolve_output(TensorInfo& output) {
    TensorRule rule;
    if (!output.updates.empty()) {
      rule.updated_input = get_earlier_input(output, output.updates);
      if (std::ranges::contains(rules_.outputs, rule.updated_input, &TensorRule::updated_input)) {
        fail("two outputs update input {}; let only one do so", output.updates);
      }
      output.shape = signature_.inputs[*rule.updated_input].shape;
      output.dtype_like = output.updates;
    }
    resolve_terms(output, Role::output);
    if (find_index(signature_.inputs, output.dtype_like)) {
      rule.dtype_input = get_earlier_input(output, output.dtype_like);
    } else if (!output.dtype_like.empty()) {
      rule.dtype_attribute = get_attribute(output.dtype_like, AttributeKind::dtype);
    }
    if (!output.condition.empty()) {
      output.optional = true;
      rule.condition_attribute = get_attribute(output.condition, AttributeKind::flag);
    }
    return rule;
  }

  Signature& signature_;
  SignatureRules rules_;
  const TensorInfo* primary_ = nullptr;
  std::set<std::string> used_;  ///< The dimensions that the shapes so far mention.
};

}  // namespace

ShapePattern::ShapePattern(const std::string& text) : kind(text == "?" ? Kind::hook : Kind::terms) {
  if (kind == Kind::hook) return;
  for (const std::string_view term : split_list(text)) terms.push_back(parse_term(term, text));
}

std::size_t Signature::input_index(std::string_view input) const {
  return get_index(*this, inputs, "input", input);
}

std::size_t Signature::output_index(std::string_view output) const {
  return get_index(*this, outputs, "output", output);
}

std::size_t Signature::attribute_index(std::string_view attribute) const {
  return get_index(*this, attributes, "attribute", attribute);
}

std::size_t Signature::dimension_index(std::string_view dimension) const {
  return get_index(*this, dimensions, "dimension", dimension);
}

SignatureRules resolve_signature(Signature& signature) {
  SignatureRules rules = SignatureResolver(signature).resolve();
  for (const TensorInfo& input : signature.inputs) {
    if (input.domain && !input.domain->index_into.empty()) {
      static_cast<void>(signature.dimension_index(input.domain->index_into));
    }
  }
  for (const Dimension& dimension : signature.dimensions) {
    if (!dimension.partitions.empty())
      static_cast<void>(signature.dimension_index(dimension.partitions));
  }
  return rules;
}

}  // namespace npuref
