// Reports cross into Python as the JSON and the text that the command line prints.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <npuref/generate.hpp>
#include <npuref/io/reports.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/read.hpp>

#include "core/fail.hpp"
#include "python/arguments.hpp"
#include "python/bindings.hpp"
#include "python/interpreter.hpp"

namespace npuref::python {
namespace {

/// Views of tensors by name, with what keeps them alive. It omits those that are None.
struct BorrowedTensors {
  explicit BorrowedTensors(const nb::dict& tensors) {
    for (const auto& [name, tensor] : tensors) {
      if (tensor.is_none()) continue;
      Borrowed borrowed = borrow(tensor, text_of(name), Access::read);
      views.emplace(text_of(name), borrowed.view);
      owners.push_back(std::move(borrowed.owner));
    }
  }

  NamedTensors views;
  std::vector<nb::object> owners;
};

RuleOptions make_rules(const std::vector<std::string>& names, std::optional<double> rtol,
                       std::optional<double> atol, std::optional<double> ratio) {
  RuleOptions rules{.rtol = rtol, .atol = atol, .ratio = ratio};
  for (const std::string& name : names) rules.add(name);
  return rules;
}

/// Replaces the call, which has attributes and a platform only, by one whose inputs have no data.
void describe_inputs(Arguments& self, nb::handle dtype, std::string_view shape,
                     const nb::dict& input_dtypes) {
  const OperatorInfo& op = self.call.op();
  for (std::size_t index = 0; index < op.inputs.size(); ++index) {
    if (self.call.input(index).present()) {
      fail<TypeError>("{}: both a shape and input {} were given; give the shape or the inputs",
                      op.name, op.inputs[index].name);
    }
  }
  Problem problem{dtype_from(dtype), parse_shape(shape), given_attributes(self.call),
                  self.call.platform()};
  for (const auto& [name, input_dtype] : input_dtypes) {
    problem.input_dtypes.emplace(text_of(name), dtype_from(input_dtype));
  }
  self.call = describe(op.name, problem);
}

using Ranges = std::vector<std::pair<std::string, std::pair<double, double>>>;

nb::dict generate_inputs(const Arguments& self, std::uint64_t seed, const Ranges& ranges,
                         bool as_torch) {
  GenerateOptions options{.seed = seed};
  for (const auto& [name, range] : ranges) {
    options.distributions[name] = {.low = range.first, .high = range.second};
  }
  Call generated = self.call;
  compute([&] { generated = generate(self.call, options); });
  return share_inputs(generated, as_torch ? Framework::torch : Framework::numpy);
}

nb::tuple plan_call(const Arguments& self) {
  const Plan planned = plan(self.call);
  return nb::make_tuple(to_json(self.call, planned), to_text(self.call, planned));
}

Tiling read_record(const Arguments& self, const nb::bytes& content,
                   std::optional<std::int64_t> tiling_key, std::optional<std::int64_t> block_dim) {
  return parse_tiling(
      self.call, {content.c_str(), content.size()},
      {tiling_key.value_or(Tiling::kNotGiven), block_dim.value_or(Tiling::kNotGiven)});
}

nb::tuple simulate_call(Arguments& self, const std::optional<Tiling>& tiling) {
  sim::Report report;
  compute([&] {
    report =
        tiling ? simulate(self.call, *tiling, self.outputs) : simulate(self.call, self.outputs);
  });
  // After a fault, the outputs may hold memory that was never written.
  return nb::make_tuple(to_json(report), to_text(report),
                        report.has_fault() ? nb::dict() : self.results());
}

nb::tuple dry_run_call(const Arguments& self, const std::optional<Tiling>& tiling) {
  sim::Report report;
  compute([&] { report = tiling ? dry_run(self.call, *tiling) : dry_run(self.call); });
  return nb::make_tuple(to_json(report), to_text(report), nb::dict());
}

nb::dict compute_golden(Arguments& self, bool unrounded) {
  const OperatorInfo& op = self.call.op();
  Outputs wide(op);
  compute([&] { golden(self.call, self.outputs, {unrounded ? &wide : nullptr}); });
  nb::dict results = self.results();
  for (std::size_t index = 0; index < op.outputs.size(); ++index) {
    if (wide[index].present()) {
      results[to_str(op.outputs[index].name)] = share(wide[index], self.framework);
    }
  }
  return results;
}

Verdict compute_verdict(FunctionRef<Verdict()> make_verdict) {
  Verdict verdict;
  compute([&] { verdict = make_verdict(); });
  return verdict;
}

/// None stands only for an output that the call does not produce: a kernel that returns None by
/// mistake must not pass.
void reject_missing_outputs(const Call& call, const nb::dict& got) {
  for (const auto& [name, tensor] : got) {
    if (tensor.is_none() && infer_outputs(call)[call.op().output_index(text_of(name))]) {
      fail(
          "{}: output {} is None, but this call produces it; give its tensor, or give a dict of "
          "only the outputs to check",
          call.op().name, text_of(name));
    }
  }
}

Verdict check_call(const Arguments& self, const nb::dict& got, const RuleOptions& rules,
                   const nb::dict& baseline, nb::handle intermediates,
                   const std::optional<Tiling>& tiling) {
  reject_missing_outputs(self.call, got);
  const BorrowedTensors outputs(got);
  const BorrowedTensors baselines(baseline);
  const CheckOptions options{.rules = rules,
                             .baseline = baselines.views,
                             .intermediates = dtype_from(intermediates),
                             .tiling = tiling};
  return compute_verdict([&] { return check(self.call, outputs.views, options); });
}

/// `tensors` holds "got", "golden" and perhaps "baseline".
Verdict compare_tensors(const nb::dict& tensors, const RuleOptions& rules) {
  BorrowedTensors borrowed(tensors);
  const CompareOptions options{rules, borrowed.views["baseline"]};
  return compute_verdict(
      [&] { return compare(borrowed.views["got"], borrowed.views["golden"], options); });
}

}  // namespace

void bind_calls(nb::module_& module) {
  const auto any = nb::arg();
  const auto or_none = nb::arg().none();
  const nb::class_<Tiling> tiling(module, "Tiling");
  const nb::class_<RuleOptions> rules(module, "Rules");
  // Its reports cost more than a small check does, so they are made only when asked for.
  nb::class_<Verdict>(module, "Verdict")
      .def_ro("passed", &Verdict::passed)
      .def_ro("inconclusive", &Verdict::inconclusive)
      .def_ro("warnings", &Verdict::warnings)
      .def("json", [](const Verdict& verdict) { return to_json(verdict); })
      .def("text", [](const Verdict& verdict) { return to_text(verdict); });
  nb::class_<Arguments>(module, "Call")
      .def(nb::init<std::string_view, const nb::dict&>())
      .def("describe", describe_inputs)
      .def("generate", generate_inputs)
      .def("plan", plan_call)
      .def("read_tiling", read_record, any, or_none, or_none)
      .def("simulate", simulate_call, or_none)
      .def("dry_run", dry_run_call, or_none)
      .def("golden", compute_golden)
      .def("check", check_call, any, any, any, any, or_none);
  module.def("make_rules", make_rules, any, or_none, or_none, or_none);
  module.def("compare", compare_tensors);
}

}  // namespace npuref::python
