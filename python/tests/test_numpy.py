import gc
import io
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import npuref
from support import floats, run_script, small_inputs

DTYPES = [
    *map(
        np.dtype, ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "q", "?", "c8"]
    ),
    *map(np.dtype, [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]),
]


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def misaligned(array):
    return np.frombuffer(bytearray(b"-" + array.tobytes()), array.dtype, offset=1).reshape(3, 4)


UNUSUAL_LAYOUTS = {
    "read-only": read_only,
    "column-major": np.asfortranarray,
    "every other": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "misaligned": misaligned,
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_in_and_comes_out(dtype):
    y = npuref.matrix_diag(np.array([1, 3]).astype(dtype))
    assert y.dtype == dtype
    assert y.tobytes() == np.array([[1, 0], [0, 3]]).astype(dtype).tobytes()


@pytest.mark.parametrize("layout", UNUSUAL_LAYOUTS.values(), ids=UNUSUAL_LAYOUTS)
def test_any_layout_is_read_but_not_written(layout):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert np.array_equal(npuref.matrix_diag(layout(x)), x[..., None] * np.eye(4))
    inputs = npuref.generate("deep_norm", shape=x.shape)
    with pytest.raises(ValueError, match="output y is"):
        npuref.deep_norm(**inputs, out={"y": layout(x)})


def test_broadcast_empty_and_rank_0_inputs():
    assert npuref.histogram(np.broadcast_to(floats(1), (5, 7)), 0, 2, bins=1).tolist() == [35]
    assert npuref.histogram(np.float32(1), 0, 2, bins=1).tolist() == [1]
    assert npuref.matrix_diag(np.empty((0, 3), np.int8)).shape == (0, 3, 3)


def test_an_output_may_not_overlap_an_input():
    inputs = small_inputs("deep_norm")
    with pytest.raises(ValueError, match="overlaps input x"):
        npuref.deep_norm(**inputs, out={"y": inputs["x"]})


def test_numpy_copies_no_dense_tensor():
    inputs = npuref.generate("deep_norm", dtype="bf16", shape=(256, 1024))
    inputs["x"] = read_only(inputs["x"])
    tracemalloc.start()  # It sees NumPy's allocations, and not npuref's.
    npuref.deep_norm(**inputs)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < inputs["x"].nbytes / 10


def test_a_view_of_a_result_keeps_its_memory():
    row = npuref.matrix_diag(np.full(600, 7, np.int32))[1]
    gc.collect()
    npuref.matrix_diag(np.full(600, 9, np.int32))
    assert row[:3].tolist() == [0, 7, 0]


def test_no_reference_leaks_on_success_or_failure():
    x, y = floats(1, 2), np.empty((2, 2), np.float32)
    before = [sys.getrefcount(each) for each in (x, y, x.dtype)]
    for _ in range(50):
        npuref.matrix_diag(x)
        npuref.check("matrix_diag", npuref.matrix_diag(x, out=y), x=x)
        with pytest.raises(TypeError):
            npuref.matrix_diag(x, out=y, unknown=1)
    assert [sys.getrefcount(each) for each in (x, y, x.dtype)] == before


def test_bf16_survives_an_npy_file():
    x = floats(1, 3).astype(ml_dtypes.bfloat16)
    file = io.BytesIO()
    np.save(file, x)
    file.seek(0)
    assert npuref.matrix_diag(np.load(file)).astype(np.float32).tolist() == [[1, 0], [0, 3]]


def test_numpy_is_the_only_dependency():
    run_script("""
        import sys
        sys.modules["ml_dtypes"] = None
        import npuref
        x = npuref.generate("matrix_diag", dtype="bf16", shape=[3])["x"]
        assert x.dtype.str == "|V2"
        assert npuref.check("matrix_diag", npuref.matrix_diag(x), x=x)
        assert "torch" not in sys.modules
    """)
