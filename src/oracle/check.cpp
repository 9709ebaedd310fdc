#include <npuref/oracle/check.hpp>

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "operator/entry.hpp"
#include "operator/operator.hpp"
#include "operator/reference.hpp"
#include "oracle/diagnosis/diagnose.hpp"
#include "oracle/progress_meter.hpp"
#include "oracle/refinement.hpp"
#include "oracle/rules/selection.hpp"
#include "oracle/tensor_comparator.hpp"
#include "simd/elements.hpp"

namespace npuref {
namespace {

/// By output index.
using Views = OperandArray<TensorView>;

/// One call of `check`.
class Checker {
 public:
  Checker(const BoundCall& call, const NamedTensors& got, const CheckOptions& options)
      : call_(&call),
        op_(&call.op()),
        options_(&options),
        rules_(rules::resolved(options.rules, !options.baseline.empty())),
        specs_(call.outputs) {
    rules::require_intermediates(options.intermediates);
    if (got.empty()) {
      fail("no output was given to check; give at least one of {}",
           listed(op_->outputs, std::mem_fn(&TensorInfo::name)));
    }
    for (const auto& [name, tensor] : got) {
      const std::size_t index = get_output_index(name, got_);
      if (const std::string& input = op_->outputs[index].updates;
          !input.empty() && tensor.elements() != 0 && tensor.data() == call.input(input).data()) {
        fail(
            "output {} shares the memory of input {}, but check needs that input's values before "
            "the update; give the call a copy made earlier",
            name, input);
      }
      shape_errors_[index] = describe_extent_mismatch(index, tensor);
      got_[index] = shape_errors_[index] ? tensor : conformed(name, tensor, get_spec(index).shape);
    }
    for (const auto& [name, tensor] : options.baseline) {
      const std::size_t index = get_output_index(name, baseline_);
      baseline_[index] = conformed_baseline(name, tensor, get_spec(index));
    }
    reference_ = make_reference(call);
  }

  [[nodiscard]] Verdict make_verdict() {
    const bool has_kernel = op_->has_part(Part::cpu_kernel);
    if (has_kernel && std::ranges::any_of(rules::applied(rules_), rules::needs_baseline)) {
      complete_baseline();
    }
    RefinedVerdict refined = compare_and_refine(rules_, options_->progress);
    Verdict verdict = std::move(refined.verdict);
    for (std::size_t index = 0; index < op_->outputs.size(); ++index) {
      if (specs_[index] && !got_[index].present()) {
        verdict.unchecked.emplace_back(op_->outputs[index].name);
      }
    }
    if (has_kernel) mark_rules_failing_correct_result(verdict);
    if (verdict.passed || verdict.inconclusive) return verdict;
    if (options_->diagnose) {
      diagnose(verdict, has_bound_rule(rules_) ? refined.allowance
                                               : compare_and_refine({{Rule::bound}}, {}).allowance);
    }
    if (const std::optional<Diagnosis>& mutation = refined.mutation) {
      // The diagnosis has also located the errors, if it found the same cause.
      std::erase_if(verdict.diagnosis, [&](const Diagnosis& each) {
        return each.cause != mutation->cause && each.cause != Cause::wrong_dtype;
      });
      if (!std::ranges::contains(verdict.diagnosis, mutation->cause, &Diagnosis::cause)) {
        verdict.diagnosis.push_back(*mutation);
      }
    }
    return verdict;
  }

 private:
  [[nodiscard]] const TensorSpec& get_spec(std::size_t index) const {
    const std::optional<TensorSpec>& found = specs_[index];
    if (!found) {
      fail("output {} was given, which this call does not produce ({}); leave it out",
           op_->outputs[index].name, op_->outputs[index].summary);
    }
    return *found;
  }

  [[nodiscard]] std::size_t get_output_index(std::string_view name, const Views& assigned) const {
    const std::size_t index = op_->output_index(name);
    if (assigned[index].present()) {
      fail("output {} was given twice, under two of its names; give it once",
           op_->outputs[index].name);
    }
    return index;
  }

  /// A kernel that computes an output's first extent can miscompute it, which is a failure of the
  /// kernel and not an error of the caller.
  [[nodiscard]] std::optional<std::string> describe_extent_mismatch(
      std::size_t index, const TensorView& tensor) const {
    const std::vector<ShapeTerm>& terms = op_->outputs[index].shape.terms;
    if (!tensor.present() || terms.empty() || terms.front().kind != ShapeTerm::Kind::dimension) {
      return std::nullopt;
    }
    const Dimension& dimension = op_->dimensions[terms.front().dimension_index];
    if (!dimension.derive || dimension.is_variadic) return std::nullopt;
    const Shape& expected = get_spec(index).shape;
    const Shape row = expected.last(expected.rank() - 1);
    const Shape& actual = tensor.shape();
    std::int64_t extent = expected[0];
    if (actual.rank() == expected.rank() && actual.last(row.rank()) == row) {
      extent = actual[0];
    } else if (actual.rank() == 1 && row.elements() > 0 && actual[0] % row.elements() == 0) {
      extent = actual[0] / row.elements();
    }
    if (extent == expected[0]) return std::nullopt;
    return fmt::format("it has {} {}, but the inputs give {}; correct how the kernel counts them",
                       extent, dimension.name, expected[0]);
  }

  /// The CPU kernel's result, computed when it is first needed.
  const Outputs& get_builtin_outputs() {
    if (!builtin_outputs_) run(*call_, builtin_outputs_.emplace(*op_));
    return *builtin_outputs_;
  }

  void complete_baseline() {
    for (std::size_t index = 0; index < op_->outputs.size(); ++index) {
      if (got_[index].present() && !baseline_[index].present() &&
          is_real_float(get_spec(index).dtype)) {
        baseline_[index] = get_builtin_outputs()[index];
      }
    }
  }

  /// Those of `views` that have the expected spec, in the form that a `Reference` takes.
  [[nodiscard]] Outputs collect_valid_outputs(const Views& views) const {
    Outputs outputs(*op_);
    for (std::size_t index = 0; index < op_->outputs.size(); ++index) {
      const TensorView& view = views[index];
      if (view.present() && view.spec() == get_spec(index)) {
        outputs.set(index, {const_cast<std::byte*>(view.data()), view.dtype(), view.shape()});
      }
    }
    return outputs;
  }

  [[nodiscard]] static bool has_bound_rule(const RuleOptions& chosen) {
    return std::ranges::contains(rules::applied(chosen), Rule::bound);
  }

  [[nodiscard]] RefinedVerdict compare_and_refine(const RuleOptions& chosen,
                                                  const Progress& progress) const {
    Verdict typical = compare_outputs(got_, chosen, progress, SumAllowance::typical);
    const bool is_decided = typical.passed && !chosen.show_all;
    if (is_decided || !reference_->has_long_sums() || !has_bound_rule(chosen)) {
      return {std::move(typical)};
    }
    const Outputs checked = collect_valid_outputs(got_);
    return refine_verdict(std::move(typical), make_request(checked), [&](SumAllowance allowance) {
      return compare_outputs(got_, chosen, {}, allowance);
    });
  }

  /// One pass over the reference.
  [[nodiscard]] Verdict compare_outputs(const Views& views, const RuleOptions& chosen,
                                        const Progress& progress, SumAllowance allowance) const {
    std::vector<std::optional<TensorComparator>> comparators(op_->outputs.size());
    const bool has_float_output = std::ranges::any_of(
        specs_, [](const auto& spec) { return spec && is_real_float(spec->dtype); });
    std::int64_t elements = 0;
    for (std::size_t index = 0; index < op_->outputs.size(); ++index) {
      if (!views[index].present()) continue;
      elements += views[index].elements();
      comparators[index].emplace(
          TensorComparator::CheckedOutput{.name = std::string(op_->outputs[index].name),
                                          .got = views[index],
                                          .golden_dtype = get_spec(index).dtype,
                                          .baseline = baseline_[index],
                                          .is_operator_output = true,
                                          .shape_error = shape_errors_[index],
                                          .is_index = has_float_output},
          chosen);
    }
    const Outputs checked = collect_valid_outputs(views);
    ProgressMeter meter(progress, elements);
    Verdict verdict{.op = std::string(op_->name)};
    reference_->stream({.with_bounds = has_bound_rule(chosen),
                        .intermediates = options_->intermediates,
                        .got = &checked,
                        .warnings = &verdict.warnings,
                        .sum_allowance = allowance},
                       [&](const ReferenceBlock& block) {
                         std::optional<TensorComparator>& comparator = comparators.at(block.output);
                         if (!comparator) return;
                         comparator->add(block);
                         meter.advance(block.first, block.count);
                       });
    meter.finish();
    const bool has_compared_output = std::ranges::any_of(comparators, [](const auto& comparator) {
      return comparator && comparator->has_compared_element();
    });
    for (const std::optional<TensorComparator>& comparator : comparators) {
      if (comparator) comparator->report(verdict, has_compared_output);
    }
    return verdict;
  }

  /// Applies the named rules that failed to the CPU kernel's result.
  void mark_rules_failing_correct_result(Verdict& verdict) {
    RuleOptions failed = rules_;
    failed.required.clear();
    failed.show_all = false;
    Views views;
    for (const OutputVerdict& output : verdict.outputs) {
      const std::size_t index = op_->output_index(output.name);
      if (output.spec != get_spec(index) || !is_real_float(output.spec.dtype)) continue;
      for (const RuleVerdict& rule : output.rules) {
        if (rule.passed || rule.inconclusive || rule.rule == Rule::bound) continue;
        views[index] = get_builtin_outputs()[index];
        if (std::ranges::count(failed.required, rule.rule) == 0)
          failed.required.push_back(rule.rule);
      }
    }
    if (failed.required.empty()) return;
    const Verdict builtin_verdict = compare_outputs(views, failed, {}, SumAllowance::typical);
    for (OutputVerdict& output : verdict.outputs) {
      if (!views[op_->output_index(output.name)].present()) continue;
      for (RuleVerdict& rule : output.rules) {
        if (rule.passed || rule.inconclusive || rule.rule == Rule::bound) continue;
        rule.fails_correct_result = !builtin_verdict.output(output.name).rule(rule.rule).passed;
      }
    }
  }

  /// Tiling data that is not executable must not cost the user the verdict.
  [[nodiscard]] Locator select_locator(std::vector<std::string>& warnings) const {
    try {
      if (options_->tiling) return make_locator(*call_, &*options_->tiling);
    } catch (const Error& error) {
      warnings.push_back(
          fmt::format("cores and tiles are the planner's, since the given tiling is unusable: {}",
                      error.what()));
    }
    return make_locator(*call_, nullptr);
  }

  /// It borrows `checked`.
  [[nodiscard]] diagnosis::DiagnosisRequest make_request(const Outputs& checked) const {
    diagnosis::DiagnosisRequest request{
        .reference = reference_.get(),
        .options = {
            .with_bounds = true, .intermediates = options_->intermediates, .got = &checked}};
    for (std::size_t index = 0; index < op_->outputs.size(); ++index) {
      if (!checked[index].present()) continue;
      request.subjects.push_back({.output = index,
                                  .name = std::string(op_->outputs[index].name),
                                  .got = got_[index],
                                  .golden_dtype = got_[index].dtype()});
    }
    return request;
  }

  void diagnose(Verdict& verdict, SumAllowance allowance) const {
    const Outputs checked = collect_valid_outputs(got_);
    diagnosis::DiagnosisRequest request = make_request(checked);
    request.options.sum_allowance = allowance;
    request.locator = select_locator(verdict.warnings);
    diagnosis::diagnose(request, verdict);
  }

  const BoundCall* call_;
  const Operator* op_;
  const CheckOptions* options_;
  RuleOptions rules_;
  OutputSpecs specs_;
  Views got_;
  Views baseline_;
  OperandArray<std::optional<std::string>> shape_errors_;
  std::unique_ptr<Reference> reference_;
  std::optional<Outputs> builtin_outputs_;
};

}  // namespace

NamedTensors named_tensors(const Outputs& outputs) {
  NamedTensors tensors;
  for (std::size_t index = 0; index < outputs.op().outputs.size(); ++index) {
    if (outputs[index].present()) tensors.emplace(outputs.op().outputs[index].name, outputs[index]);
  }
  return tensors;
}

Verdict check(const Call& call, const NamedTensors& got, const CheckOptions& options) {
  return enter(call, Part::reference,
               [&](const BoundCall& bound) { return Checker(bound, got, options).make_verdict(); });
}

Verdict check(const Call& call, const Outputs& got, const CheckOptions& options) {
  return check(call, named_tensors(got), options);
}

}  // namespace npuref
