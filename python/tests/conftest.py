import importlib.util

import pytest

if importlib.util.find_spec("torch") is None:
    collect_ignore = ["pytorch"]

_largest_differences = {}


@pytest.fixture
def note_difference():
    """Keeps the largest figure under each heading, for the table that ends the run."""

    def note(heading, difference):
        count, largest = _largest_differences.get(heading, (0, 0.0))
        _largest_differences[heading] = (count + 1, max(largest, difference))

    return note


def pytest_report_header():
    return "PyTorch is missing, so its tests are left out" if "collect_ignore" in globals() else []


def pytest_terminal_summary(terminalreporter):
    if _largest_differences:
        terminalreporter.section("agreement with PyTorch: tensors compared, largest difference")
    for heading, (count, largest) in sorted(_largest_differences.items()):
        terminalreporter.line(f"{heading:<56}{count:>5}  {largest:.1e}")
