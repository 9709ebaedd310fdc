"""Makes sure that whatever is timed computes the operator."""

import numpy as np
from cells import Arrays, Cell
from frameworks import to_float64

import npuref


def checked_outputs(cell: Cell, inputs: Arrays) -> Arrays:
    result = getattr(npuref, cell.op)(**inputs, **cell.attributes)
    first = npuref.OPERATORS[cell.op].outputs[0].name
    named = result._asdict() if isinstance(result, tuple) else {first: result}  # type: ignore[attr-defined]
    outputs = {name: array for name, array in named.items() if array is not None}
    npuref.testing.assert_matches(cell.op, got=outputs, **inputs, **cell.attributes)
    return outputs


def verify(cell: Cell, peer: str, got: Arrays, expected: Arrays) -> None:
    """Reports a peer that is far off, such as one that sums in bf16. It stays in the race."""
    for name, tensor in got.items():
        theirs, ours = tensor.reshape(-1), expected[name].reshape(-1)
        if cell.op in ("histogram", "histc"):
            theirs, ours = np.cumsum(to_float64(theirs)), np.cumsum(to_float64(ours))
        step = max(len(ours) // 100_003, 1)
        theirs, ours = to_float64(theirs[::step]), to_float64(ours[::step])
        if not np.abs(theirs - ours).sum() <= 0.03 * np.abs(ours).sum():
            print(f"note: {cell.name}: {peer}'s {name} is over 3 % off")
