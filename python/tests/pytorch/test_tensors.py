import numpy as np
import pytest
import torch

import npuref
from support import RUNNABLE, by_name, run_script, small_inputs

DTYPE_NAMES = """float16 bfloat16 float32 float64 int8 uint8 int16 uint16 int32 uint32 int64 uint64
    bool complex64 float8_e4m3fn float8_e5m2"""


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in DTYPE_NAMES.split()], ids=str)
def test_every_dtype_goes_in_and_comes_out(dtype):
    y = npuref.matrix_diag(torch.tensor([1, 3]).to(dtype))
    assert y.dtype == dtype
    assert y.tolist() == torch.tensor([[1, 0], [0, 3]]).to(dtype).tolist()
    assert (
        npuref.generate("matrix_diag", dtype=dtype, shape=2, framework="torch")["x"].dtype == dtype
    )


@pytest.mark.parametrize("op", RUNNABLE)
def test_pytorch_in_gives_pytorch_out(op):
    expected = by_name(op, getattr(npuref, op)(**small_inputs(op)))
    inputs = small_inputs(op, framework="torch")
    result = getattr(npuref, op)(**inputs)
    for name, tensor in by_name(op, result).items():
        assert np.array_equal(tensor.numpy(), expected[name])
    assert all(torch.is_tensor(each) for each in npuref.golden(op, **inputs).values())
    npuref.testing.assert_matches(op, result, **inputs)


VIEWS = {
    "transposed": lambda x: x.T,
    "offset": lambda x: x[1:],
    "every other": lambda x: x[:, ::2],
    "expanded": lambda x: x[:1].expand(3, 4),
    "empty": lambda x: x[:0],
    "parameter": torch.nn.Parameter,
    "in a graph": lambda x: (x.requires_grad_() * 2).T,
    "lazily conjugated": lambda x: (x * 1j).conj(),
    "lazily negated": lambda x: (x * 1j).conj().imag[1:2, 1:2],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_is_read(view):
    x = view(torch.arange(12.0).reshape(3, 4))
    assert torch.equal(npuref.matrix_diag(x), torch.diag_embed(x))


def test_dense_tensors_are_used_in_place():
    memory = torch.ones(8, dtype=torch.bfloat16)
    y = memory[4:].view(2, 2)
    assert npuref.matrix_diag(memory[:2], out=y) is y
    assert memory.tolist() == [1, 1, 1, 1, 1, 0, 0, 1]
    # Had the input been copied, it could not overlap the output.
    with pytest.raises(ValueError, match="overlaps input x"):
        npuref.matrix_diag(memory[4:6].requires_grad_(), out=y)


def test_tensors_serve_as_attributes():
    x = torch.tensor([1.0, 2, 2, 9])
    assert npuref.histc(x, bins=2, min=x.min(), max=x.max()).tolist() == [3, 1]
    assert npuref.histogram(x, x.min(), x.max(), bins=2).tolist() == [3, 1]
    assert npuref.histc(x, out_dtype=torch.float16).dtype == torch.float16


X = torch.ones(2)


@pytest.mark.parametrize(
    ("x", "out", "error", "message"),
    [
        (X.to("meta"), None, ValueError, r"x is on device meta.*\.cpu\(\)"),
        (X.to_sparse(), None, TypeError, "layout torch.sparse_coo"),
        (X.to(torch.complex128), None, TypeError, "dtype torch.complex128"),
        (X, torch.ones(2, 2).T, ValueError, "output y is a strided"),
        (X, torch.ones(2, 2, requires_grad=True), ValueError, "output y tracks gradients"),
    ],
)
def test_unusable_tensors_are_named(x, out, error, message):
    with pytest.raises(error, match=message):
        npuref.matrix_diag(x, out=out)


def test_a_pytorch_without_dlpacks_exchange_api():
    run_script("""
        import torch
        import npuref

        torch.Tensor.__dlpack_c_exchange_api__ = None
        x = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).requires_grad_()
        for view in (x, x.T, x[1:]):
            assert torch.equal(npuref.matrix_diag(view), torch.diag_embed(view))
    """)


def test_beside_pytorchs_threads_and_in_its_forked_workers():
    run_script("""
        import torch
        import npuref

        inputs = npuref.generate("deep_norm", shape=(512, 1024), framework="torch")
        expected = npuref.deep_norm(**inputs).y
        for _ in range(5):
            inputs["x"] @ inputs["gx"].T
            assert torch.equal(npuref.deep_norm(**inputs).y, expected)

        loader = torch.utils.data.DataLoader(
            range(2),
            num_workers=1,
            multiprocessing_context="fork",
            collate_fn=lambda _: npuref.deep_norm(**inputs).y,
        )
        assert [torch.equal(y, expected) for y in loader] == [True, True]
    """)


@pytest.mark.parametrize("size_bytes", [0, 64])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[500:], lambda x: x[::2]])
def test_a_tensor_whose_storage_was_shrunk_is_rejected(size_bytes, view):
    x = view(torch.ones(1000))
    x.untyped_storage().resize_(size_bytes)
    with pytest.raises(ValueError, match="storage is absent or smaller"):
        npuref.histc(x)


def test_a_slice_of_a_tensor_without_storage_is_rejected():
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(1000)[500:]
    for x in (torch._efficientzerotensor(1000)[500:], fake):
        with pytest.raises((ValueError, TypeError)):
            npuref.histc(x)


def test_the_storage_outlives_its_replacement_during_a_call():
    x = torch.ones(20_000_000)

    class ReplacesStorage:  # Converted after x has been borrowed, as if by another thread.
        def item(self):
            x.set_(torch.zeros(1))
            return 1

    assert npuref.histc(x, bins=ReplacesStorage()).tolist() == [20_000_000]
