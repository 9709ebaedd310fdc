"""What each operator says about itself, and the signature and docstring that follow from it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from . import _core

# By the position of the attribute's kind in the library's `AttributeKind`.
_ANNOTATIONS = ("bool", "int", "float", "float", "str", "DType", "Sequence[int]")


class TensorInfo(NamedTuple):
    """An input or output."""

    name: str
    summary: str
    optional: bool


class Attribute(NamedTuple):
    """An argument that is no tensor. One that `describes_problem` is read off any inputs."""

    name: str
    summary: str
    annotation: str
    default: bool | int | float | str | None
    choices: list[str]
    describes_problem: bool


class Parameter(NamedTuple):
    """A parameter of an operator's function. `default` is source text, or empty if required."""

    name: str
    summary: str
    annotation: str
    default: str
    keyword_only: bool = True


_COMMON_PARAMETERS = (
    Parameter("out", "memory to write outputs into, by name", "Tensors | None", "None"),
    Parameter("soc", "the device, by name or platform .ini file", "Soc | None", "None"),
    Parameter("cores", "replaces the device's core count", "int | None", "None"),
    Parameter("ub_bytes", "replaces the size of its Unified Buffer", "int | None", "None"),
)


class Operator(NamedTuple):
    """One entry of the registry. One that is `planner_only` has a `plan` and no function."""

    name: str
    summary: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    attributes: list[Attribute]
    dtypes: list[str]
    planner_only: bool

    @property
    def result_name(self) -> str | None:
        """The name of the function's named tuple; None if one output comes bare."""
        return self.name.title().replace("_", "") + "Result" if len(self.outputs) > 1 else None

    @property
    def parameters(self) -> list[Parameter]:
        """The inputs, the attributes that the inputs do not imply, and the common options."""
        attributes = {each.name: each for each in self.attributes if not each.describes_problem}
        inputs = [_input_parameter(each, attributes.pop(each.name, None)) for each in self.inputs]
        return [*inputs, *map(_attribute_parameter, attributes.values()), *_COMMON_PARAMETERS]

    def parameter_list(self, *, annotated: bool) -> list[str]:
        """The parameters as a `def` lists them."""
        texts = []
        for each in self.parameters:
            if each.keyword_only and "*" not in texts:
                texts.append("*")
            name, equals = (
                (f"{each.name}: {each.annotation}", " = ") if annotated else (each.name, "=")
            )
            texts.append(name + equals + each.default if each.default else name)
        return texts

    @property
    def docstring(self) -> str:
        """The function's help."""
        lines = [f"{self.summary[0].upper()}{self.summary[1:]}.", "", "Args:"]
        lines += [f"    {each.name}: {each.summary}" for each in self.parameters]
        lines += ["", "Returns:"]
        lines += [f"    {each.name}: {each.summary}" for each in self.outputs]
        return "\n".join(lines)


def _input_parameter(tensor: TensorInfo, twin: Attribute | None) -> Parameter:
    """An input that shares its name with an attribute may be a number."""
    annotation = "Tensor" + " | float" * bool(twin) + " | None" * tensor.optional
    summary = tensor.summary + "; or a number" * bool(twin)
    return Parameter(tensor.name, summary, annotation, "None" * tensor.optional, keyword_only=False)


def _attribute_parameter(attribute: Attribute) -> Parameter:
    annotation = f"Literal{attribute.choices}" if attribute.choices else attribute.annotation
    if attribute.default is None:
        annotation += " | None"
    return Parameter(attribute.name, attribute.summary, annotation, repr(attribute.default))


def find_operator(name: str) -> Operator:
    """Finds an operator by its own name or the vendor's."""
    name, summary, inputs, outputs, attributes, dtypes, planner_only = _core.describe_operator(name)
    return Operator(
        name,
        summary,
        [TensorInfo(*each) for each in inputs],
        [TensorInfo(*each) for each in outputs],
        [Attribute._make((*each[:2], _ANNOTATIONS[each[2]], *each[3:])) for each in attributes],
        dtypes,
        planner_only,
    )


OPERATORS: Mapping[str, Operator] = MappingProxyType(
    {name: find_operator(name) for name in _core.operator_names()}
)
