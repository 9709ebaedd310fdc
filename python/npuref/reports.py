"""Plans, simulations, verdicts and test reports. Each prints as it does on the command line."""

import json
from typing import Any, NamedTuple, TypeVar

from . import _core

_Record = TypeVar("_Record", bound=tuple[Any, ...])


def _record(kind: type[_Record], entry: dict[str, Any]) -> _Record:
    """A named tuple from the JSON object that has its fields, where `passed` is "pass"."""
    fields: tuple[str, ...] = kind._fields  # type: ignore[attr-defined]
    return kind(*(entry["pass" if field == "passed" else field] for field in fields))


class _Report:
    _repr_fields: tuple[str, ...] = ()

    def __init__(self, json_text: str, text: str) -> None:
        self._json_text = json_text
        self._text = text

    def to_dict(self) -> dict[str, Any]:
        """A fresh copy of the object that the command line prints with --json."""
        report: dict[str, Any] = json.loads(self._json_text)
        return report

    def __str__(self) -> str:
        return self._text.rstrip("\n")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._repr_fields)
        return f"{type(self).__name__}({fields})"


class Plan(_Report):
    """How a device would split one problem. `record` is the serialised tiling data."""

    _repr_fields = ("op", "soc", "strategy", "tiling_key", "block_dim", "hazard")

    def __init__(self, json_text: str, text: str) -> None:
        super().__init__(json_text, text)
        report = self.to_dict()
        self.op: str = report["op"]
        self.soc: str = report["soc"]
        self.strategy: str = report["strategy"]
        self.tiling_key: int | None = report.get("tiling_key")
        self.block_dim: int | None = report.get("block_dim")
        self.workspace_bytes: int | None = report.get("workspace_bytes")
        self.ub_peak_bytes: int = report["ub_peak_bytes"]
        self.hazard: str | None = report.get("hazard")
        self.fields: dict[str, Any] = report["fields"]
        self.record = bytes.fromhex(report["hex"])


class Finding(NamedTuple):
    """A bug that the simulator saw; its severity is "fault" or "warning"."""

    kind: str
    severity: str
    core: int | None
    tensor: str
    message: str


class CoreUsage(NamedTuple):
    """What one core held and moved."""

    ub_peak_bytes: int
    read_bytes: int
    written_bytes: int
    tiles: int


class Simulation(_Report):
    """A launch on the simulated NPU. It is true if it `passed`; after a fault it has no outputs."""

    _repr_fields = ("passed", "findings")

    def __init__(self, json_text: str, text: str, outputs: dict[str, Any]) -> None:
        super().__init__(json_text, text)
        report = self.to_dict()
        self.outputs = outputs
        self.findings = [_record(Finding, each) for each in report["findings"]]
        self.cores = [_record(CoreUsage, each) for each in report["cores"]]
        self.passed = all(finding.severity != "fault" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed


class OutputVerdict(NamedTuple):
    """One output's verdict, with each rule's figures and the elements that are furthest out."""

    passed: bool
    mismatches: int
    rules: dict[str, dict[str, Any]]
    worst: list[dict[str, Any]]

    @property
    def inconclusive(self) -> bool:
        """Whether no required rule failed, and at least one could not decide."""
        results = {rule["verdict"] for rule in self.rules.values() if rule["required"]}
        return "inconclusive" in results and "fail" not in results


class Diagnosis(NamedTuple):
    """A likely cause of a failure, and the cores that own the bad elements."""

    cause: str
    output: str
    cores: list[int]
    message: str


class Verdict(_Report):
    """What `check` or `compare` found. It is true if it `passed`.

    If the data cannot distinguish a correct output from an incorrect one, it has not `passed` and
    is `inconclusive`.
    """

    def __init__(self, verdict: _core.Verdict) -> None:
        self._verdict = verdict
        self.passed = verdict.passed
        self.inconclusive = verdict.inconclusive
        self.warnings = verdict.warnings

    def __getattr__(self, name: str) -> Any:
        # The reports cost more than a small check does, so they are made on first use.
        if "_verdict" not in vars(self):
            raise AttributeError(name)
        self._make_reports()
        return getattr(self, name)

    def __getstate__(self) -> dict[str, Any]:
        if "_verdict" in vars(self):
            self._make_reports()
        return vars(self)

    def _make_reports(self) -> None:
        verdict = vars(self).pop("_verdict")
        super().__init__(verdict.json(), verdict.text())
        report = self.to_dict()
        self.outputs: dict[str, OutputVerdict] = {
            name: _record(OutputVerdict, each) for name, each in report["outputs"].items()
        }
        self.unchecked: list[str] = report["unchecked"]
        self.diagnosis = [_record(Diagnosis, each) for each in report["diagnosis"]]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        mismatches = {name: output.mismatches for name, output in self.outputs.items()}
        causes = [each.cause for each in self.diagnosis]
        result = f"passed={self.passed}" + (", inconclusive=True" if self.inconclusive else "")
        return f"Verdict({result}, mismatches={mismatches}, causes={causes})"


class TestReport(_Report):
    """What `test` found. It is true if a case passed, and none failed or was inconclusive."""

    __test__ = False  # Despite its name, it is nothing for pytest to collect.
    _repr_fields = ("passed", "failed", "inconclusive", "skipped")

    def __init__(self, json_text: str, text: str, junit: str) -> None:
        super().__init__(json_text, text)
        report = self.to_dict()
        self._ok: bool = report["pass"]
        self.passed: int = report["passed"]
        self.failed: int = report["failed"]
        self.inconclusive: int = report["inconclusive"]
        self.skipped: int = report["skipped"]
        self.cases: list[dict[str, Any]] = report["cases"]
        self.junit = junit

    def __bool__(self) -> bool:
        return self._ok
