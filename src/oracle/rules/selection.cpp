#include "oracle/rules/selection.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "simd/elements.hpp"

namespace npuref {
namespace {

struct RuleInfo {
  Rule rule;
  std::string_view name;
  std::vector<std::string_view> aliases;
  std::unique_ptr<rules::Comparator> (*make_comparator)(const rules::Task&);
};

/// In the order of `Rule`.
const std::vector<RuleInfo>& get_rule_table() {
  static const std::vector<RuleInfo> table = {
      {Rule::bound, "bound", {"default"}, rules::make_bound_comparator},
      {Rule::close, "close", {"isclose", "is_close"}, rules::make_close_comparator},
      {Rule::mere_mare,
       "mere_mare",
       {"stat_rel_err", "mere", "mare"},
       rules::make_mere_mare_comparator},
      {Rule::mixed, "mixed", {"mix_tolerance", "mixed_tolerance"}, rules::make_mixed_comparator},
      {Rule::l0, "l0", {}, rules::make_level_comparator},
      {Rule::l1, "l1", {"cross_check"}, rules::make_level_comparator},
      {Rule::l2, "l2", {}, rules::make_level_comparator},
      {Rule::torch, "torch", {"pytorch", "assert_close"}, rules::make_torch_comparator},
      {Rule::bitwise, "bitwise", {"exact"}, rules::make_exact_comparator},
      {Rule::binary, "binary", {"binary_equal"}, rules::make_exact_comparator},
      {Rule::quant, "quant", {}, rules::make_integer_comparator},
  };
  return table;
}

const RuleInfo& get_rule_info(Rule rule) {
  return get_rule_table().at(static_cast<std::size_t>(rule));
}

void append_new(std::vector<Rule>& target, std::span<const Rule> more) {
  for (const Rule rule : more) {
    if (std::ranges::count(target, rule) == 0) target.push_back(rule);
  }
}

void require_use(std::string_view name, const std::optional<double>& figure,
                 const std::vector<Rule>& accepting_rules, const std::vector<Rule>& applied) {
  if (!figure) return;
  if (!(*figure >= 0) || std::isinf(*figure)) {
    fail("{} is {}, but must be finite and not negative; give a figure such as 1e-3", name,
         *figure);
  }
  if (std::ranges::find_first_of(applied, accepting_rules) == applied.end()) {
    const auto get_name = [](Rule rule) { return to_string(rule); };
    fail("{} was given, but is no figure of {}; leave it out, or use one of {}", name,
         listed(applied, get_name), listed(accepting_rules, get_name));
  }
}

bool can_compare(const rules::Task& task) {
  const DType got = task.got.dtype;
  const DType golden = task.golden_dtype;
  if (got == golden) return true;
  if (task.rule == Rule::torch || task.rule == Rule::bitwise) return false;
  if (is_integral(got) || is_integral(golden)) return is_integral(got) && is_integral(golden);
  return task.rule != Rule::binary && got != DType::c64 && golden != DType::c64;
}

}  // namespace

std::span<const Rule> all_rules() {
  static const std::vector<Rule> all = [] {
    std::vector<Rule> each;
    for (const RuleInfo& info : get_rule_table()) each.push_back(info.rule);
    return each;
  }();
  return all;
}

std::string_view to_string(Rule rule) { return get_rule_info(rule).name; }

Rule parse_rule(std::string_view text) {
  std::string key = lowercase(trimmed(text));
  std::ranges::replace(key, '-', '_');
  std::ranges::replace(key, '/', '_');
  for (const RuleInfo& info : get_rule_table()) {
    if (info.name == key || std::ranges::count(info.aliases, key) != 0) return info.rule;
  }
  fail("'{}' is not a rule; use one of {}", text,
       listed(all_rules(), [](Rule rule) { return to_string(rule); }));
}

RuleOptions& RuleOptions::add(std::string_view name) {
  if (lowercase(trimmed(name)) == "all") {
    show_all = true;
  } else {
    required.push_back(parse_rule(name));
  }
  return *this;
}

namespace rules {

RuleOptions resolved(RuleOptions options, bool has_baseline) {
  append_new(options.required, std::exchange(options.required, {}));
  if (options.required.empty()) {
    const bool has_specified_figures =
        !options.show_all && (options.rtol || options.atol || options.ratio);
    options.required = {has_specified_figures ? Rule::close : Rule::bound};
    if (has_specified_figures) options.ratio = options.ratio.value_or(0);
  }
  const std::vector<Rule> all = applied(options);
  require_use("rtol", options.rtol, {Rule::close, Rule::mixed, Rule::torch}, all);
  require_use("atol", options.atol, {Rule::close, Rule::mixed, Rule::torch}, all);
  require_use("ratio", options.ratio, {Rule::close, Rule::mixed, Rule::quant}, all);
  if (const double ratio = options.ratio.value_or(0); ratio > 1) {
    fail("ratio is {}, but is a share of the elements; give one from 0 to 1", ratio);
  }
  if (has_baseline && std::ranges::none_of(all, needs_baseline)) {
    fail(
        "a baseline was given, but only l0, l1 and l2 use one; choose one of them, or leave it "
        "out");
  }
  return options;
}

void require_intermediates(DType dtype) {
  if (!is_float(dtype) || dtype == DType::f64) {
    fail("intermediates cannot be {}; use f32, f16 or bf16", to_string(dtype));
  }
}

std::vector<Rule> applied(const RuleOptions& options) {
  std::vector<Rule> all = options.required;
  if (options.show_all) append_new(all, all_rules());
  return all;
}

std::unique_ptr<Comparator> make_comparator(const Task& task) {
  if (!can_compare(task)) return nullptr;
  if (is_real_float(task.got.dtype) || task.rule == Rule::quant) {
    return get_rule_info(task.rule).make_comparator(task);
  }
  const bool takes_figures =
      task.rule == Rule::close || task.rule == Rule::mixed || task.rule == Rule::torch;
  const bool has_tolerance = takes_figures && !task.is_index && is_integral(task.got.dtype) &&
                             (task.options->rtol || task.options->atol || task.options->ratio);
  return has_tolerance ? make_integer_comparator(task) : make_exact_comparator(task);
}

}  // namespace rules
}  // namespace npuref
