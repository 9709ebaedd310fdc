import inspect
import pickle

import numpy as np
import pytest

import npuref
from support import RUNNABLE, bits, by_name, floats, small_inputs
from write_stubs import STUB_PATH, stub_text


def test_deep_norm_gives_values_worked_out_by_hand():
    # z = 2 * [1, 2] + [0, 2] = [2, 6], so the mean is 4 and the deviation 2.
    mean, rstd, y = npuref.deep_norm(
        floats([1, 2]), floats([0, 2]), floats(10, 20), gamma=floats(3, 5), alpha=2, epsilon=0
    )
    assert (mean.tolist(), rstd.tolist(), y.tolist()) == ([[4]], [[0.5]], [[7, 25]])


@pytest.mark.parametrize("op", RUNNABLE)
def test_positions_names_and_out_give_the_same_bits(op):
    function, inputs = getattr(npuref, op), small_inputs(op)
    expected = by_name(op, function(**inputs))
    positional = [inputs.get(each.name) for each in npuref.OPERATORS[op].inputs]
    assert bits(by_name(op, function(*positional))) == bits(expected)

    out = {name: np.ones_like(each) for name, each in expected.items()}
    returned = by_name(op, function(**inputs, out=out))
    assert all(returned[name] is out[name] for name in out)
    assert bits(out) == bits(expected)


@pytest.mark.parametrize("op", RUNNABLE)
def test_a_function_describes_itself(op):
    function, info = getattr(npuref, op), npuref.OPERATORS[op]
    parameters = inspect.signature(function).parameters
    assert list(parameters)[: len(info.inputs)] == [each.name for each in info.inputs]
    assert all(f"{name}: " in function.__doc__ for name in parameters)
    assert repr(function) == f"<built-in function {op}>"
    assert pickle.loads(pickle.dumps(function)) is function

    inputs = small_inputs(op)
    defaults = {name: each.default for name, each in parameters.items() if name not in inputs}
    assert bits(by_name(op, function(**inputs, **defaults))) == bits(
        by_name(op, function(**inputs))
    )


def test_the_stubs_are_current():
    assert STUB_PATH.read_text(encoding="utf-8") == stub_text(), "run python/tests/write_stubs.py"


def test_results_are_named_tuples_that_pickle():
    inputs = small_inputs("add_layer_norm")
    result = pickle.loads(pickle.dumps(npuref.add_layer_norm(**inputs)))
    assert type(result) is npuref.AddLayerNormResult
    assert result._fields == ("y", "mean", "rstd", "x")
    assert result.x is None
    summed = npuref.add_layer_norm(**inputs, additional_output=True).x
    assert np.array_equal(summed, inputs["x1"] + inputs["x2"])


def test_out_may_be_partial_a_tuple_or_a_lone_tensor():
    inputs = small_inputs("deep_norm")
    first = npuref.deep_norm(**inputs)
    assert npuref.deep_norm(**inputs, out=first).rstd is first.rstd
    partial = npuref.deep_norm(**inputs, out={"y": first.y})
    assert partial.y is first.y
    assert partial.mean is not first.mean
    y = np.empty((2, 2), np.float32)
    assert npuref.matrix_diag(floats(1, 2), out=y) is y
    assert y.tolist() == [[1, 0], [0, 2]]


@pytest.mark.parametrize("bound", [int, float, np.float16, np.int64, floats, np.float32])
def test_a_histograms_bounds_are_numbers_or_tensors(bound):
    counts = npuref.histogram(floats(1, 2, 2, 9), bound(0), max=bound(4), bins=np.int8(2))
    assert counts.tolist() == [1, 2]


def test_integer_bounds_keep_every_digit():
    x = np.array([2**62, 2**62 + 1], np.int64)
    assert npuref.histogram(x, min=2**62 + 1, max=2**62 + 3, bins=2).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["f32", "float32", np.float32, np.dtype("float32")])
def test_a_dtype_has_many_spellings_and_the_vendors_names_work(dtype):
    assert npuref.histogram(floats(1), 0, 2, y_dtype=dtype).dtype == np.float32


X = floats(1, 2)


@pytest.mark.parametrize(
    ("positional", "keywords", "error", "message"),
    [
        ((), {}, TypeError, "histc: input x is required"),
        ((X, 4), {}, TypeError, "only the inputs may be"),
        ((X,), {"x": X}, TypeError, "x was given twice"),
        ((X,), {"bin": 4}, TypeError, "no argument 'bin'; use one of x, bins"),
        ((X,), {"bins": 2.5}, TypeError, "bins is '2.5'"),
        ((X,), {"bins": 2**70}, TypeError, "64-bit whole number"),
        ((X,), {"bins": [4]}, TypeError, "bins is a list"),
        ((X,), {"bins": 0}, ValueError, "bins"),
        ((X,), {"bins": 2**50}, ValueError, "bytes"),
        ((X,), {"soc": "ascend1"}, ValueError, "ascend1"),
        ((X,), {"cores": 0}, ValueError, "core"),
        ((X,), {"out": {"z": X}}, TypeError, "z"),
        ((X,), {"out": np.empty(99, np.int32)}, ValueError, "100"),
        ((X,), {"out": [0] * 100}, TypeError, "output y is a list"),
        ((X.astype(np.float64),), {}, TypeError, "dtype f64"),
        ((np.array(["a"]),), {}, TypeError, "x must be an array of numbers"),
        ((object(),), {}, TypeError, "x must be an array of numbers"),
        ((np.zeros((1,) * 17, np.float32),), {}, ValueError, "16"),
        ((np.ma.array(X, mask=[0, 1]),), {}, TypeError, "masked"),
    ],
)
def test_bad_arguments_are_named(positional, keywords, error, message):
    with pytest.raises(error, match=message):
        npuref.histc(*positional, **keywords)
