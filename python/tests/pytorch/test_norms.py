"""The norms' goldens against PyTorch in float64."""

import math

import pytest
import torch

import npuref

ALPHA, EPSILON = 0.75, 2.0**-17  # Exact in f32, to which npuref rounds its attributes.
FLOAT64_LIMIT = 1e-12
# A backward operator is given `mean` and `rstd` in f32, and autograd keeps them in float64.
SAVED_IN_F32_LIMIT = 1e-6

every_dtype = pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
every_shape = pytest.mark.parametrize(
    ("shape", "gamma_rank"),
    [
        ((33,), 1),
        ((5, 7), 1),
        ((2, 20011), 1),
        ((4, 67, 257), 1),
        ((3, 5, 6, 17), 2),
        ((2, 1, 3, 2, 1, 2, 3, 5), 3),
    ],
    ids=str,
)


def generate(op, **options):
    return npuref.generate(op, framework="torch", **options)


def widened(tensors):
    return {name: each.double().requires_grad_() for name, each in tensors.items()}


def layer_norm(z, gamma, beta):
    outputs = torch.native_layer_norm(z, gamma.shape, gamma, beta, EPSILON)
    return dict(zip(("y", "mean", "rstd"), outputs, strict=True))


def deep_norm(x, gx, beta, gamma):
    return layer_norm(ALPHA * x + gx, gamma, beta)


def add_layer_norm(x1, x2, gamma, beta, bias=0):
    return layer_norm(x1 + x2 + bias, gamma, beta) | {"x": x1 + x2 + bias}


FORWARD = {
    "deep_norm": (deep_norm, {"alpha": ALPHA, "epsilon": EPSILON}),
    "add_layer_norm": (add_layer_norm, {"epsilon": EPSILON, "additional_output": True}),
}


@pytest.fixture
def agree(note_difference):
    """Compares each output, relative to its largest magnitude."""

    def compare(heading, op, arguments, expected, limit):
        golden = npuref.golden(op, unrounded=True, **arguments)
        assert golden.keys() == expected.keys()
        for name, tensor in golden.items():
            assert tensor.shape == expected[name].shape
            difference = ((tensor - expected[name]).abs().max() / tensor.abs().max()).item()
            note_difference(f"{op}: {heading}", difference)
            assert difference <= limit, name

    return compare


@every_dtype
@every_shape
@pytest.mark.parametrize(
    ("op", "problem"),
    [("deep_norm", {}), *(("add_layer_norm", {"bias_shape": s}) for s in ("none", "gamma", "x1"))],
    ids=str,
)
def test_forward(agree, op, problem, dtype, shape, gamma_rank):
    formula, attributes = FORWARD[op]
    inputs = generate(op, dtype=dtype, shape=shape, gamma_rank=gamma_rank, **problem)
    agree("float64", op, inputs | attributes, formula(**widened(inputs)), FLOAT64_LIMIT)


@pytest.mark.parametrize("narrow", ["f16", "bf16"])
@pytest.mark.parametrize("wide_inputs", [("gamma", "beta"), ("x2", "gamma", "beta")], ids=str)
def test_add_layer_norm_of_mixed_types(agree, narrow, wide_inputs):
    op, dtypes = "add_layer_norm", dict.fromkeys(wide_inputs, "f32")
    inputs = generate(op, dtype=narrow, shape=(9, 130), dtypes=dtypes)
    agree("float64", op, inputs | FORWARD[op][1], add_layer_norm(**widened(inputs)), FLOAT64_LIMIT)


@every_dtype
@pytest.mark.parametrize("op", FORWARD)
def test_pytorchs_own_f32_result_passes_check(op, dtype):
    formula, attributes = FORWARD[op]
    inputs = generate(op, dtype=dtype, shape=(64, 1000))
    got = formula(**{name: each.float() for name, each in inputs.items()})
    got |= {name: got[name].to(inputs["gamma"].dtype) for name in got.keys() & {"x", "y"}}
    npuref.testing.assert_matches(op, got, **inputs, **attributes)


@every_dtype
@every_shape
def test_deep_norm_chained_with_its_gradient(agree, dtype, shape, gamma_rank):
    inputs = generate("deep_norm", dtype=dtype, shape=shape, gamma_rank=gamma_rank)
    dy = generate("deep_norm", dtype=dtype, shape=shape, seed=1)["x"]
    saved = npuref.golden("deep_norm", **inputs, **FORWARD["deep_norm"][1])
    leaves = widened(inputs)
    deep_norm(**leaves)["y"].backward(dy.double())

    del inputs["beta"], saved["y"]
    expected = {f"d{name}": leaf.grad for name, leaf in leaves.items()}
    arguments = {"dy": dy, "alpha": ALPHA} | inputs | saved
    agree("autograd, chained", "deep_norm_grad", arguments, expected, SAVED_IN_F32_LIMIT)


@every_dtype
@every_shape
@pytest.mark.parametrize("has_dsum", [False, True])
def test_add_layer_norm_chained_with_its_gradient(agree, has_dsum, dtype, shape, gamma_rank):
    inputs = generate("add_layer_norm", dtype=dtype, shape=shape, gamma_rank=gamma_rank)
    dy, dsum, *_ = generate("add_layer_norm", dtype=dtype, shape=shape, seed=1).values()
    saved = npuref.golden("add_layer_norm", **inputs, epsilon=EPSILON)
    leaves = widened(inputs)
    outputs = add_layer_norm(**leaves)
    ((outputs["y"] * dy).sum() + has_dsum * (outputs["x"] * dsum).sum()).backward()

    del inputs["beta"], saved["y"]
    expected = {
        "dx": leaves["x1"].grad,
        "dgamma": leaves["gamma"].grad,
        "dbeta": leaves["beta"].grad,
    }
    arguments = {"dy": dy, "dsum": dsum if has_dsum else None} | inputs | saved
    agree("autograd, chained", "add_layer_norm_grad", arguments, expected, SAVED_IN_F32_LIMIT)


def layer_norm_backward(z, dy, gamma, mean, rstd):
    """Autograd's own kernel, which takes the saved statistics as npuref does."""
    backward = torch.ops.aten.native_layer_norm_backward
    return backward(dy, z, gamma.shape, mean, rstd, gamma, gamma, [True] * 3)


def deep_norm_grad(x, gx, **rest):
    dz, dgamma, dbeta = layer_norm_backward(ALPHA * x + gx, **rest)
    return {"dx": ALPHA * dz, "dgx": dz, "dbeta": dbeta, "dgamma": dgamma}


def add_layer_norm_grad(x1, x2, **rest):
    return dict(zip(("dx", "dgamma", "dbeta"), layer_norm_backward(x1 + x2, **rest), strict=True))


BACKWARD = {
    "deep_norm_grad": (deep_norm_grad, {"alpha": ALPHA}),
    "add_layer_norm_grad": (add_layer_norm_grad, {}),
}


@every_dtype
@every_shape
@pytest.mark.parametrize("op", BACKWARD)
def test_backward_from_the_same_statistics(agree, op, dtype, shape, gamma_rank):
    formula, attributes = BACKWARD[op]
    inputs = generate(op, dtype=dtype, shape=shape, gamma_rank=gamma_rank, **attributes)
    expected = formula(**{name: each.double() for name, each in inputs.items()})
    agree("float64, same statistics", op, inputs | attributes, expected, FLOAT64_LIMIT)


@every_dtype
@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf, -0.0, 6e-8, 65000.0])
@pytest.mark.parametrize("op", FORWARD | BACKWARD)
def test_a_special_value_spoils_the_same_elements(op, special, dtype):
    formula, attributes = (FORWARD | BACKWARD)[op]
    inputs = generate(op, dtype=dtype, shape=(3, 40))
    next(iter(inputs.values()))[1, 7] = special
    expected = formula(**{name: each.double() for name, each in inputs.items()})
    for name, tensor in npuref.golden(op, unrounded=True, **inputs, **attributes).items():
        # Which of NaN and an infinity a spoiled element holds depends on the order of operations.
        finite = tensor.isfinite()
        assert torch.equal(finite, expected[name].isfinite()), name
        torch.testing.assert_close(tensor[finite], expected[name][finite], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("op", FORWARD)
def test_a_constant_row_gives_beta(op):
    formula, attributes = FORWARD[op]
    inputs = generate(op, shape=(2, 32))
    for tensor in list(inputs.values())[:2]:
        tensor.fill_(3)
    y = npuref.golden(op, **inputs, **attributes)["y"]
    assert torch.equal(y, formula(**widened(inputs))["y"].float())
    assert torch.equal(y[0], inputs["beta"])
