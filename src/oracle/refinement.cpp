#include "oracle/refinement.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/format.hpp"
#include "oracle/acceptance.hpp"
#include "oracle/diagnosis/mutation_match.hpp"
#include "oracle/tensor_comparator.hpp"

namespace npuref {
namespace {

using Suspects = std::vector<const diagnosis::CheckedOutput*>;

template <class AnyVerdict>
auto& get_bound_rule(AnyVerdict& verdict, const diagnosis::CheckedOutput* output) {
  auto& rules = std::ranges::find(verdict.outputs, output->name, &OutputVerdict::name)->rules;
  return *std::ranges::find(rules, Rule::bound, &RuleVerdict::rule);
}

/// Whether the errors are so large that no allowance without trials is likely to cover them.
bool has_gross_error(const RuleVerdict& rule, DType dtype) {
  constexpr double kMaxWidening = 256;
  return std::ranges::any_of(rule.worst, [&](const Mismatch& each) {
    return !Acceptance(dtype).admits(each.got, each.expected, kMaxWidening * each.allowed);
  });
}

/// Applies a mutation's match to outputs that are within their measured bounds.
RefinedVerdict apply_mutation(const diagnosis::MutationMatch& match, const Suspects& suspects,
                              Verdict typical, RefinedVerdict refined) {
  if (match.is_conclusive) {
    const std::string message =
        fmt::format("the errors are within the bound of a long f32 sum, but match a kernel that {}",
                    match.description);
    for (const auto* output : suspects) get_bound_rule(typical, output).note = message;
    return {.verdict = std::move(typical),
            .mutation = Diagnosis{
                .cause = match.cause, .output = suspects.front()->name, .message = message}};
  }
  for (const auto* output : suspects) {
    rules::set_inconclusive(
        get_bound_rule(refined.verdict, output),
        fmt::format("the errors match a kernel that {}, but a long f32 sum may have the same by "
                    "coincidence; use more rows with distinct values, or shorter sums",
                    match.description));
  }
  update_results(refined.verdict);
  return refined;
}

}  // namespace

RefinedVerdict refine_verdict(Verdict typical, const diagnosis::DiagnosisRequest& request,
                              FunctionRef<Verdict(SumAllowance)> compare_outputs) {
  Suspects suspects;
  for (const diagnosis::CheckedOutput& output : request.subjects) {
    const RuleVerdict& rule = get_bound_rule(typical, &output);
    const bool has_bounds = !rule.figures.empty();
    if (has_bounds && rule.mismatches > 0) suspects.push_back(&output);
  }
  if (suspects.empty()) return {std::move(typical)};

  RefinedVerdict refined;
  const auto widen = [&](SumAllowance allowance) {
    refined = {compare_outputs(allowance), allowance};
  };
  const auto has_mismatch = [&] {
    return std::ranges::any_of(suspects, [&](const auto* output) {
      return get_bound_rule(refined.verdict, output).mismatches > 0;
    });
  };
  const bool is_gross = std::ranges::any_of(suspects, [&](const auto* output) {
    return has_gross_error(get_bound_rule(typical, output), output->got.dtype());
  });
  widen(is_gross ? SumAllowance::worst_case : SumAllowance::estimated);
  // If the worst case leaves nearly all mismatches, trials would change nothing of interest.
  if (is_gross && std::ranges::all_of(suspects, [&](const auto* output) {
        const std::int64_t count = get_bound_rule(typical, output).mismatches;
        return get_bound_rule(refined.verdict, output).mismatches >= count - count / 8;
      })) {
    return refined;
  }
  if (is_gross || has_mismatch()) widen(SumAllowance::measured);
  if (has_mismatch()) return refined;

  Outputs suspect_tensors(request.options.got->op());
  for (const auto* output : suspects) {
    suspect_tensors.set(output->output, (*request.options.got)[output->output]);
  }
  const auto match = diagnosis::match_mutation(request, suspect_tensors);
  return match ? apply_mutation(*match, suspects, std::move(typical), std::move(refined)) : refined;
}

}  // namespace npuref
