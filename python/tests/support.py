"""Small problems for every operator, and helpers that the tests share."""

import subprocess
import sys
import textwrap

import numpy as np

import npuref

RUNNABLE = [name for name, op in npuref.OPERATORS.items() if not op.planner_only]


def small_inputs(op, **options):
    """Seeded inputs of a small problem."""
    attributes = {each.name for each in npuref.OPERATORS[op].attributes}
    required = {"voxels": 3} if "voxels" in attributes else {}
    return npuref.generate(op, shape=(6, 40), seed=1, **required, **options)


def by_name(op, result):
    """An operator function's result as a dict, without the outputs that it did not produce."""
    names = [output.name for output in npuref.OPERATORS[op].outputs]
    tensors = result if isinstance(result, tuple) else (result,)
    return {name: each for name, each in zip(names, tensors, strict=True) if each is not None}


def bits(tensors):
    """What must be equal for two dicts of NumPy arrays to be the same."""
    return {name: (each.dtype, each.shape, each.tobytes()) for name, each in tensors.items()}


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def run_script(source):
    """Runs a script in a process of its own, which must end well and quietly."""
    done = run_python("-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(source))
    assert (done.returncode, done.stderr) == (0, "")


def run_command(*words):
    return run_python("-m", "npuref", *words)


def floats(*values):
    return np.array(values, dtype=np.float32)
