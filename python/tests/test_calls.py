import json

import numpy as np
import pytest

import npuref
from support import RUNNABLE, bits, by_name, floats, run_command, small_inputs


@pytest.mark.parametrize("op", RUNNABLE)
def test_run_sim_golden_and_check_agree(op):
    inputs = small_inputs(op)
    result = getattr(npuref, op)(**inputs)
    simulation = npuref.sim(op, **inputs)
    assert simulation.passed
    assert bits(simulation.outputs) == bits(by_name(op, result))
    assert len(simulation.cores) == npuref.plan(op, **inputs).block_dim
    npuref.testing.assert_matches(op, result, **inputs)
    npuref.testing.assert_matches(op, npuref.golden(op, **inputs), rule="bitwise", **inputs)


def test_an_unrounded_golden_rounds_to_the_golden():
    inputs = small_inputs("deep_norm", dtype="f16")
    wide = npuref.golden("deep_norm", unrounded=True, **inputs)["y"]
    assert wide.dtype == np.float64
    assert np.array_equal(wide.astype(np.float16), npuref.golden("deep_norm", **inputs)["y"])


def test_generation_can_be_steered():
    inputs = npuref.generate(
        "add_layer_norm",
        dtype=np.float16,
        shape="2,3,4",
        gamma_rank=2,
        ranges={"x1": (7, 8)},
        dtypes={"gamma": "f32", "beta": np.float32},
    )
    assert 7 <= inputs["x1"].min() < inputs["x1"].max() <= 8
    assert (inputs["gamma"].dtype, inputs["gamma"].shape) == (np.float32, (3, 4))


def test_the_command_gives_the_same_inputs_goldens_and_diagnosis(tmp_path):
    problem = ["deep_norm", "--dtype", "f16", "--shape", "6,40", "--seed", "1"]
    assert run_command("golden", *problem, "--out", tmp_path / "case").returncode == 0
    inputs = small_inputs("deep_norm", dtype="f16")
    golden = npuref.golden("deep_norm", **inputs)
    for folder, tensors in {"input": inputs, "golden": golden}.items():
        stored = {name: np.load(tmp_path / "case" / folder / f"{name}.npy") for name in tensors}
        assert bits(stored) == bits(tensors)

    y = golden["y"]
    y[:, -8:] = 0
    np.save(tmp_path / "y.npy", y)
    done = run_command("check", *problem, "--got", f"y={tmp_path / 'y.npy'}")
    with pytest.raises(AssertionError) as failure:
        npuref.testing.assert_matches("deep_norm", got={"y": y}, **inputs)
    assert (done.returncode, done.stdout) == (1, f"{failure.value}\n")


def test_the_command_refuses_bad_usage():
    done = run_command("plan", "no_such_operator", "--shape", "4")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no_such_operator" in done.stderr


def test_a_verdict_locates_the_mismatch():
    inputs = small_inputs("deep_norm")
    y = npuref.deep_norm(**inputs).y
    y[2, 5] += 1
    verdict = npuref.check("deep_norm", got={"y": y}, **inputs)
    assert not verdict
    assert verdict.outputs["y"].mismatches == 1
    assert verdict.outputs["y"].worst[0]["coordinates"] == [2, 5]
    assert verdict.unchecked == ["mean", "rstd"]
    assert repr(verdict).startswith("Verdict(passed=False, mismatches={'y': 1}")
    assert npuref.check("deep_norm", got={"y": y}, atol=1.5, **inputs)


def test_a_pass_that_proves_little_warns():
    with pytest.warns(UserWarning, match="forgave 1 of 4 elements"):
        npuref.testing.assert_matches("matrix_diag", floats(1, 0, 0, 9), x=floats(1, 2), ratio=0.3)


def test_compare_takes_any_two_tensors():
    golden = np.array([1.0, 2.0])
    assert npuref.compare(floats(1, 2), golden, rule=["bound", "close"])
    assert npuref.compare(floats(1, 2.1), golden).outputs["got"].mismatches == 1
    assert npuref.compare(floats(1, 2.1), golden, rtol=0.1)
    assert npuref.compare(floats(1, 2), golden, rule="L0", baseline=floats(1, 2))


def test_a_plan_is_that_of_the_command():
    plan = npuref.plan("DeepNorm", dtype="f16", shape=(512, 1024), soc="ascend310p", cores=4)
    words = [
        "plan",
        "deep_norm",
        "--dtype",
        "f16",
        "--shape",
        "512,1024",
        "--soc",
        "ascend310p",
        "--cores",
        "4",
    ]
    assert plan.to_dict() == json.loads(run_command(*words, "--json").stdout)
    assert f"{plan}\n" == run_command(*words).stdout
    assert (plan.tiling_key, plan.block_dim, plan.hazard) == (1, 4, None)


def test_the_simulator_takes_a_record_in_each_form():
    inputs = small_inputs("deep_norm")
    plan = npuref.plan("deep_norm", **inputs)
    for tiling in (plan, plan.to_dict(), plan.record, plan.to_dict()["words"]):
        assert npuref.sim("deep_norm", tiling=tiling, **inputs).findings == []
    edited = plan.to_dict()
    edited["fields"]["num_last_dim"] = np.int32(41)
    simulation = npuref.sim("deep_norm", tiling=edited, **inputs)
    assert (simulation.passed, simulation.outputs) == (False, {})
    assert simulation.findings[0].kind == "bad_record"


X = floats(1, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: npuref.golden("softmax", x=X), ValueError, "softmax"),
        (lambda: npuref.plan("deep_norm", shape=(2, 8), soc="950"), npuref.NoPlanError, "950"),
        (lambda: npuref.plan("histc", shape=[2], x=X), TypeError, "the shape or the inputs"),
        (lambda: npuref.plan("histc", dtype="f16", x=X), TypeError, "without a shape"),
        (lambda: npuref.generate("histc", shape=[-1]), ValueError, "-1"),
        (lambda: npuref.generate("histc", shape=2, seed=-1), ValueError, "seed is -1"),
        (lambda: npuref.generate("histc", shape=2, framework="jax"), ValueError, "'jax'"),
        (lambda: npuref.generate("matrix_diag", shape=2, dtype="hif8"), TypeError, "hifloat8"),
        (lambda: npuref.sim("histc", x=X, block_dim=2), TypeError, "give tiling too"),
        (lambda: npuref.check("histc", {}, x=X), ValueError, "output"),
        (lambda: npuref.check("histc", None, x=X), ValueError, "output"),
        (lambda: npuref.check("deep_norm", X), TypeError, "a tuple of all of mean, rstd, y"),
        (lambda: npuref.compare(X, X, rule="roughly"), ValueError, "roughly"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_none_in_place_of_a_produced_output_is_an_error():
    inputs = small_inputs("deep_norm")
    mean = npuref.deep_norm(**inputs).mean
    for got in ((mean, None, None), {"mean": mean, "y": None}):
        with pytest.raises(ValueError, match="is None, but this call produces it"):
            npuref.testing.assert_matches("deep_norm", got=got, **inputs)


def test_an_inconclusive_verdict_is_no_pass():
    nans = np.full(8, np.nan, np.float32)
    verdict = npuref.compare(nans, nans)
    assert (verdict.passed, verdict.inconclusive, bool(verdict)) == (False, True, False)
    assert verdict.outputs["got"].inconclusive
    assert verdict.to_dict()["verdict"] == "inconclusive"
    assert not npuref.compare(nans, np.ones(8, np.float32)).inconclusive


def test_a_dry_run_needs_only_a_shape():
    simulation = npuref.sim("histc", dtype="f32", shape=(1 << 30,), dry_run=True)
    assert simulation.passed and simulation.outputs == {}
    assert sum(core.read_bytes for core in simulation.cores) >= 4 << 30
    with pytest.raises(TypeError, match="dry_run=True"):
        npuref.sim("histc", shape=(4,))
