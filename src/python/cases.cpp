// A case crosses into Python, and back, as its line of JSON Lines.
#include <exception>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/io/reports.hpp>

#include "core/fail.hpp"
#include "python/arguments.hpp"
#include "python/bindings.hpp"
#include "python/interpreter.hpp"

namespace npuref::python {
namespace {

nb::handle skip_case;

nb::list lines_of(FunctionRef<std::vector<Case>()> find) {
  std::vector<Case> found;
  compute([&] { found = find(); });
  nb::list lines;
  for (const Case& entry : found) lines.append(to_json_line(entry));
  return lines;
}

/// `fixed` holds the operator, the platform and the attributes that the search must not vary.
nb::list derive(const Arguments& fixed, const nb::list& dtypes,
                std::optional<std::int64_t> max_elements, std::int64_t random, std::uint64_t seed) {
  DeriveOptions options{.platform = fixed.call.platform(),
                        .attributes = given_attributes(fixed.call),
                        .max_elements = max_elements,
                        .random_cases = random,
                        .seed = seed};
  for (const nb::handle dtype : dtypes) options.dtypes.push_back(dtype_from(dtype));
  return lines_of([&] { return derive_cases(fixed.call.op().name, options); });
}

/// Those that the operator's function takes beside these inputs.
nb::dict attributes_of(const Call& call) {
  const OperatorInfo& op = call.op();
  nb::dict attributes;
  for (std::size_t index = 0; index < op.attributes.size(); ++index) {
    const bool has_value = !std::holds_alternative<std::monostate>(call.attribute(index));
    if (has_value && !op.attributes[index].describes_problem) {
      attributes[to_str(op.attributes[index].name)] = call.attribute(index);
    }
  }
  for (std::size_t index = 0; index < op.inputs.size(); ++index) {
    if (call.input(index).present()) attributes.attr("pop")(op.inputs[index].name, nb::none());
  }
  return attributes;
}

nb::dict case_arguments(std::string_view line, bool as_torch) {
  const Case entry = parse_case(line);
  if (entry.skip_reason) fail("case {} cannot be run: {}", entry.name, *entry.skip_reason);
  if (entry.error) fail("case {} cannot be run: {}", entry.name, *entry.error);
  Call call = describe(entry.op, entry.problem);
  compute([&] { call = generate(call, entry.inputs); });
  nb::dict arguments = share_inputs(call, as_torch ? Framework::torch : Framework::numpy);
  arguments.update(attributes_of(call));
  arguments["soc"] = to_string(call.platform().family);
  arguments["cores"] = call.platform().cores;
  arguments["ub_bytes"] = call.platform().ub_bytes;
  return arguments;
}

/// Tensors are copied both ways, so a kernel that writes into its inputs cannot move the golden.
void call_kernel(nb::handle kernel, Framework framework, Trial& trial) {
  const Call& call = trial.call();
  nb::dict inputs;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    if (!call.input(index).present()) continue;
    try {
      inputs[to_str(call.op().inputs[index].name)] =
          share(Tensor::copy_of(call.input(index)), framework);
    } catch (const TypeError& error) {
      throw SkipCase(error.what());  // The framework has no such dtype; the kernel is not at fault.
    }
  }
  nb::object plan = nb::none();
  if (const auto& planned = trial.plan()) {
    plan = nb::make_tuple(to_json(call, *planned), to_text(call, *planned));
  }
  const auto got =
      nb::cast<nb::dict>(kernel(to_json_line(trial.entry()), inputs, attributes_of(call), plan));
  for (const auto& [name, tensor] : got) {
    if (tensor.is_none()) continue;  // The test fails the case if the call produces this output.
    trial.set_output(text_of(name),
                     Tensor::copy_of(borrow(tensor, text_of(name), Access::read).view));
  }
}

/// An exception that is no `Exception`, such as Ctrl-C, ends the test and is kept in `interrupt`.
Kernel wrap_kernel(nb::handle kernel, Framework framework, std::exception_ptr& interrupt) {
  return [kernel, framework, &interrupt](Trial& trial) {
    const HeldGil held;
    try {
      call_kernel(kernel, framework, trial);
    } catch (const nb::python_error& error) {
      if (error.matches(skip_case)) throw SkipCase(nb::str(error.value()).c_str());
      if (!error.matches(PyExc_Exception)) {
        interrupt = std::current_exception();
        throw StopTest("interrupted");
      }
      trial.log = error.what();
      throw KernelFailure(FailureKind::error, nb::repr(error.value()).c_str());
    }
  };
}

nb::tuple test(const std::vector<std::string>& lines, nb::handle kernel, bool as_torch,
               const std::vector<std::string>& outputs, const RuleOptions& rules,
               nb::handle intermediates) {
  std::vector<Case> cases;
  cases.reserve(lines.size());
  for (const std::string& line : lines) cases.push_back(parse_case(line));
  const TestOptions options{
      .outputs = outputs, .rules = rules, .intermediates = dtype_from(intermediates)};
  std::exception_ptr interrupt;
  const Kernel wrapped =
      wrap_kernel(kernel, as_torch ? Framework::torch : Framework::numpy, interrupt);
  TestReport report;
  try {
    compute([&] {
      report = kernel.is_none() ? test_cases(cases, options) : test_cases(cases, wrapped, options);
    });
  } catch (const StopTest&) {
    if (interrupt) std::rethrow_exception(interrupt);
    throw;
  }
  return nb::make_tuple(to_json(report), to_text(report), to_junit(report));
}

}  // namespace

void bind_cases(nb::module_& module) {
  const auto any = nb::arg();
  const auto or_none = nb::arg().none();
  skip_case =
      add_exception(module, "SkipCase", "A kernel does not support this case.", PyExc_Exception);
  module.def("tidy_case", [](std::string_view line) { return to_json_line(parse_case(line)); });
  module.def("case_arguments", case_arguments);
  module.def("derive_cases", derive, any, any, or_none, any, any);
  module.def("read_cases", [](const nb::bytes& path, std::uint64_t seed) {
    const std::string name(path.c_str(), path.size());
    return lines_of([&] { return read_case_list(name, {seed}); });
  });
  module.def("test_cases", test, any, or_none, any, any, any, any);
}

}  // namespace npuref::python
