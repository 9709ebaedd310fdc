// An operator's function is a built-in that takes Python's vectorcall arguments as they come: no
// tuple or dict is made, and keywords are matched by identity.
#include <deque>
#include <string>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/fail.hpp"
#include "python/arguments.hpp"
#include "python/bindings.hpp"
#include "python/interpreter.hpp"

namespace npuref::python {
namespace {

struct Function {
  const Keywords* keywords;
  nb::handle result_type;  ///< A named tuple; None if there is one output.
  std::string name;
  std::string doc;
  PyMethodDef definition = {};
};

/// A built-in whose `self` is a module prints and pickles as a plain function does, so each one
/// finds its `Function` in the state of a small module of its own.
PyModuleDef holder_definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "npuref.operators", .m_size = sizeof(void*)};

const Function*& function_in(PyObject* holder) {
  return *static_cast<const Function**>(PyModule_GetState(holder));
}

nb::object pack_results(const Function& function, const Arguments& arguments) {
  if (function.result_type.is_none()) return arguments.result(0);
  const std::size_t count = arguments.call.op().outputs.size();
  const nb::object fields = checked(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (std::size_t index = 0; index < count; ++index) {
    PyTuple_SET_ITEM(fields.ptr(), static_cast<Py_ssize_t>(index),
                     arguments.result(index).release().ptr());
  }
  // tuple.__new__ itself: a named tuple's own constructor is Python code.
  return checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(function.result_type.ptr()),
                                     nb::make_tuple(fields).ptr(), nullptr));
}

PyObject* call_operator(PyObject* holder, PyObject* const* values, Py_ssize_t positional,
                        PyObject* names) noexcept try {
  const Function& function = *function_in(holder);
  const Keywords& keywords = *function.keywords;
  const OperatorInfo& op = keywords.op();
  if (positional > std::ssize(op.inputs)) {
    fail<TypeError>(
        "{}: {} arguments were given by position, but only the inputs may be ({}); "
        "give the rest by name",
        op.name, positional, listed(op.inputs, [](const TensorInfo& input) { return input.name; }));
  }
  Arguments arguments(keywords);
  for (Py_ssize_t index = 0; index < positional; ++index) {
    arguments.set(keywords.input(index), values[index]);
  }
  for (Py_ssize_t index = 0; names != nullptr && index < PyTuple_GET_SIZE(names); ++index) {
    arguments.set(keywords.find(PyTuple_GET_ITEM(names, index)), values[positional + index]);
  }
  arguments.finish();
  compute([&] { run(arguments.call, arguments.outputs); });
  return pack_results(function, arguments).release().ptr();
} catch (...) {
  set_python_error();
  return nullptr;
}

nb::object make_function(const std::string& op, const std::string& doc, nb::object result_type) {
  static std::deque<Function> functions;
  Function& function = functions.emplace_back(
      Function{&Keywords::of(find_operator(op)), result_type.release(), op, doc});
  function.definition = {function.name.c_str(),
                         reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_operator)),
                         METH_FASTCALL | METH_KEYWORDS, function.doc.c_str()};
  const nb::object holder = checked(PyModule_Create(&holder_definition));
  function_in(holder.ptr()) = &function;
  return checked(PyCFunction_NewEx(&function.definition, holder.ptr(),
                                   nb::str(holder_definition.m_name).ptr()));
}

nb::list describe_tensors(const std::vector<TensorInfo>& tensors) {
  nb::list described;
  for (const TensorInfo& tensor : tensors) {
    described.append(nb::make_tuple(tensor.name, tensor.summary, tensor.optional));
  }
  return described;
}

/// The fields of the named tuples in python/npuref/registry.py, in their order.
nb::tuple describe_operator(std::string_view name) {
  const OperatorInfo& op = find_operator(name);
  nb::list attributes;
  for (const AttributeInfo& attribute : op.attributes) {
    attributes.append(nb::make_tuple(attribute.name, attribute.summary,
                                     static_cast<int>(attribute.kind), attribute.default_value,
                                     attribute.choices, attribute.describes_problem));
  }
  nb::list dtypes;
  for (const DType dtype : op.dtypes) dtypes.append(to_string(dtype));
  return nb::make_tuple(op.name, op.summary, describe_tensors(op.inputs),
                        describe_tensors(op.outputs), attributes, dtypes, op.planner_only);
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("operator_names", [] {
    nb::list names;
    for (const OperatorInfo* op : operators()) names.append(op->name);
    return names;
  });
  module.def("describe_operator", describe_operator);
  module.def("make_function", make_function, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace npuref::python
