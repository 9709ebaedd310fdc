#include "python/arguments.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include "core/fail.hpp"
#include "operator/entry.hpp"

namespace npuref::python {
namespace {

using Role = Keywords::Role;

nb::handle interned(std::string_view name) {
  return checked(PyUnicode_InternFromString(std::string(name).c_str())).release();
}

bool is_number(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) || is_numpy_scalar(value);
}

AttributeValue attribute_from(const AttributeInfo& attribute, nb::handle value) {
  PyObject* object = value.ptr();
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) {
    int overflow = 0;
    const std::int64_t whole = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0 ? AttributeValue(whole) : std::string(nb::str(value).c_str());
  }
  if (PyUnicode_Check(object)) return std::string(text_of(value));
  if (attribute.kind == AttributeKind::dtype) return std::string(to_string(dtype_from(value)));
  if (nb::hasattr(value, "item")) {
    // A NumPy scalar or a tensor of one element. A long double's item is itself.
    const nb::object item = value.attr("item")();
    if (!nb::hasattr(item, "item")) return attribute_from(attribute, item);
  }
  fail<TypeError>("attribute {} is a {}; give a number, a bool or a str", attribute.name,
                  Py_TYPE(object)->tp_name);
}

std::int64_t count_from(const Keywords::Keyword& keyword, nb::handle value) {
  const AttributeInfo count{.name = std::string(text_of(keyword.name)),
                            .kind = AttributeKind::integer};
  return std::get<std::int64_t>(coerce(count, attribute_from(count, value)));
}

/// A path object is made absolute, so that it cannot be taken for a name.
std::string soc_from(nb::handle soc) {
  const bool is_text = PyUnicode_Check(soc.ptr());
  if (is_text && PyUnicode_IS_ASCII(soc.ptr())) return std::string(text_of(soc));
  const nb::module_ os = nb::module_::import_("os");
  const nb::object path = is_text ? nb::borrow(soc) : os.attr("path").attr("abspath")(soc);
  return nb::bytes(os.attr("fsencode")(path)).c_str();
}

}  // namespace

std::string_view text_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (characters == nullptr) throw nb::python_error();
  return {characters, static_cast<std::size_t>(size)};
}

Keywords::Keywords(const OperatorInfo& op) : op_(&op) {
  const auto add = [&](std::string_view name, Role role, std::size_t index = 0) {
    keywords_.push_back({interned(name), role, index, keywords_.size()});
  };
  for (std::size_t index = 0; index < op.inputs.size(); ++index) {
    add(op.inputs[index].name, Role::input, index);
  }
  for (std::size_t index = 0; index < op.attributes.size(); ++index) {
    const std::string_view name = op.attributes[index].name;
    const auto input = std::ranges::find(op.inputs, name, &TensorInfo::name);
    if (input == op.inputs.end()) {
      add(name, Role::attribute, index);
    } else {
      keywords_[input - op.inputs.begin()].twin = index;
    }
  }
  add("out", Role::out);
  add("soc", Role::soc);
  add("cores", Role::cores);
  add("ub_bytes", Role::ub_bytes);
  for (Keyword keyword : std::vector(keywords_)) {
    if (keyword.role > Role::attribute) continue;
    const auto& aliases = keyword.role == Role::input ? op.inputs[keyword.index].aliases
                                                      : op.attributes[keyword.index].aliases;
    for (const std::string_view alias : aliases) {
      keyword.name = interned(alias);
      keywords_.push_back(keyword);
    }
  }
}

const Keywords& Keywords::of(const OperatorInfo& op) {
  static std::map<const OperatorInfo*, Keywords> known;
  const auto found = known.find(&op);
  return (found != known.end() ? found : known.emplace(&op, Keywords(op)).first)->second;
}

const Keywords::Keyword& Keywords::find(nb::handle name) const {
  for (const Keyword& keyword : keywords_) {
    if (keyword.name.is(name)) return keyword;
  }
  const auto name_of = [](const Keyword& keyword) { return text_of(keyword.name); };
  const auto found = std::ranges::find(keywords_, text_of(name), name_of);
  if (found != keywords_.end()) return *found;
  fail<TypeError>("{}: there is no argument '{}'; use one of {}", op_->name, text_of(name),
                  listed(keywords_, name_of));
}

Arguments::Arguments(std::string_view op, const nb::dict& arguments)
    : Arguments(Keywords::of(find_operator(op))) {
  const Keywords& keywords = Keywords::of(call.op());
  for (const auto& [name, value] : arguments) set(keywords.find(name), value);
  finish();
}

void Arguments::set(const Keywords::Keyword& keyword, nb::handle value) try {
  if (given_[keyword.slot]) {
    fail<TypeError>("{} was given twice, by position or by another name; give it once",
                    text_of(keyword.name));
  }
  given_[keyword.slot] = true;
  if (value.is_none()) return;
  switch (keyword.role) {
    case Role::input:
      return set_input(keyword, value);
    case Role::attribute:
      return set_attribute(keyword.index, value);
    case Role::out:
      return set_outputs(value);
    case Role::soc:
      platform_.soc = soc_from(value);
      return;
    case Role::cores:
    case Role::ub_bytes:
      (keyword.role == Role::cores ? platform_.cores : platform_.ub_bytes) =
          count_from(keyword, value);
  }
} catch (const Error&) {
  rethrow_named(call.op());
}

void Arguments::finish() try {
  if (!platform_.empty()) call.set_platform(platform_.applied_to(call.platform()));
} catch (const Error&) {
  rethrow_named(call.op());
}

void Arguments::set_input(const Keywords::Keyword& keyword, nb::handle value) {
  if (keyword.twin && is_number(value)) return set_attribute(*keyword.twin, value);
  Borrowed tensor = borrow(value, call.op().inputs[keyword.index].name, Access::read);
  call.set_input(keyword.index, TensorView(tensor.view));
  owners_[keyword.index] = std::move(tensor.owner);
  framework = std::max(framework, tensor.framework);
}

void Arguments::set_attribute(std::size_t index, nb::handle value) {
  call.set_attribute(index, attribute_from(call.op().attributes[index], value));
}

void Arguments::set_outputs(nb::handle out) {
  const OperatorInfo& op = call.op();
  if (PyDict_Check(out.ptr())) {
    for (const auto& [name, value] : nb::borrow<nb::dict>(out)) {
      set_output(op.output_index(text_of(name)), value);
    }
  } else if (PyTuple_Check(out.ptr()) && nb::len(out) == op.outputs.size()) {
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      set_output(index, PyTuple_GET_ITEM(out.ptr(), static_cast<Py_ssize_t>(index)));
    }
  } else if (op.outputs.size() == 1) {
    set_output(0, out);
  } else {
    fail<TypeError>("out is a {}; give a dict by output name, or a tuple of all of {}",
                    Py_TYPE(out.ptr())->tp_name,
                    listed(op.outputs, [](const TensorInfo& output) { return output.name; }));
  }
}

void Arguments::set_output(std::size_t index, nb::handle value) {
  if (value.is_none()) return;
  Borrowed tensor = borrow(value, call.op().outputs[index].name, Access::write);
  outputs.set(index, tensor.view);
  owners_[limits::kOperands + index] = std::move(tensor.owner);
  callers_outputs_[index] = nb::borrow(value);
}

nb::object Arguments::result(std::size_t index) const {
  if (callers_outputs_[index].is_valid()) return callers_outputs_[index];
  return outputs[index].present() ? share(outputs[index], framework) : nb::none();
}

nb::dict Arguments::results() const {
  nb::dict named;
  for (std::size_t index = 0; index < call.op().outputs.size(); ++index) {
    if (outputs[index].present()) named[to_str(call.op().outputs[index].name)] = result(index);
  }
  return named;
}

Attributes given_attributes(const Call& call) {
  Attributes attributes;
  for (std::size_t index = 0; index < call.op().attributes.size(); ++index) {
    if (call.has_attribute(index)) {
      attributes.emplace(call.op().attributes[index].name, call.attribute(index));
    }
  }
  return attributes;
}

nb::dict share_inputs(const Call& call, Framework framework) {
  const auto owner = std::make_shared<Call>(call);
  nb::dict named;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    const TensorView& input = call.input(index);
    if (!input.present()) continue;
    // The call owns this memory, which was allocated writable.
    const MutableTensorView view(const_cast<std::byte*>(input.data()), input.dtype(),
                                 input.shape());
    named[to_str(call.op().inputs[index].name)] = share(Tensor(view, owner), framework);
  }
  return named;
}

}  // namespace npuref::python
