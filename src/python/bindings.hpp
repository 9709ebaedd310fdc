#pragma once

#include <nanobind/nanobind.h>

// The parts of `npuref._core`. The package in python/npuref gives them their public form.
namespace npuref::python {

/// The registry, and a function for each operator.
void bind_operators(nanobind::module_& module);

/// What any operator can be asked: generate, plan, sim, golden and check; and compare.
void bind_calls(nanobind::module_& module);

/// Case lists, and testing a Python kernel on one.
void bind_cases(nanobind::module_& module);

}  // namespace npuref::python
