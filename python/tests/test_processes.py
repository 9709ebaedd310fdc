import os
import platform
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import npuref
from support import bits, run_script


@pytest.fixture(scope="module")
def inputs():
    """Large enough for several threads."""
    return npuref.generate("add_layer_norm_grad", shape=(512, 1024))


def gradients(inputs):
    return bits(npuref.add_layer_norm_grad(**inputs)._asdict())


@pytest.mark.parametrize("limit", [None, 1])
def test_calls_from_several_threads_give_the_same_bits(inputs, limit):
    expected = gradients(inputs)
    npuref.limit_threads(limit)
    try:
        assert limit in (None, npuref.thread_count())
        with ThreadPoolExecutor(4) as pool:
            assert all(each == expected for each in pool.map(gradients, [inputs] * 12))
    finally:
        npuref.limit_threads(None)


def test_the_gil_is_released(inputs):
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets it.
    try:
        other.start()
        go.set()
        for _ in range(2000):
            npuref.add_layer_norm_grad(**inputs)
            if ran.is_set():
                break
        assert ran.is_set()
    finally:
        sys.setswitchinterval(usual_interval)
        other.join()


def test_forked_workers_compute_after_their_parent_has():
    run_script("""
        import multiprocessing
        import npuref

        inputs = npuref.generate("deep_norm", shape=(512, 1024))

        def work(_):
            return npuref.deep_norm(**inputs).y.tobytes()

        for limit in (None, 1):
            npuref.limit_threads(limit)
            expected = work(0)
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(work, range(4)) == [expected] * 4
    """)


@pytest.mark.parametrize("call", ["deep_norm(**inputs)", "golden('deep_norm', **inputs)"])
def test_python_may_exit_while_a_daemon_thread_computes(call):
    run_script(f"""
        import threading
        import npuref

        inputs = npuref.generate("deep_norm", shape=(512, 1024))
        busy = threading.Event()

        def work():
            while npuref.{call}:
                busy.set()

        threading.Thread(target=work, daemon=True).start()
        busy.wait()
    """)


@pytest.mark.parametrize(
    "call",
    [
        "sim('histogram', **inputs, bins=30_000, soc='ascend950', ub_bytes=33_000)",
        "test(npuref.cases('deep_norm', max_elements=100_000) * 1000)",
    ],
)
def test_a_signal_handler_interrupts_a_long_call(call):
    run_script(f"""
        import signal
        import npuref

        inputs = npuref.generate("histogram", shape=20_000_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            npuref.{call}
        except KeyboardInterrupt:
            assert npuref.matrix_diag([1, 2]).tolist() == [[1, 0], [0, 2]]
        else:
            raise AssertionError("the call was not interrupted")
    """)


def test_the_module_imports_after_the_distribution_s_libstdcxx():
    """NumPy loads the system's libstdc++, and Debian 12's is older than GCC 16's."""
    libraries = sorted(Path("/usr/lib").glob("*-linux-gnu/libstdc++.so.6"))
    native = [path for path in libraries if platform.machine() in path.parent.name]
    if not native:
        pytest.skip("this system has no libstdc++ in a Debian directory")
    script = f"""
import numpy
import npuref

assert any("{native[0].resolve().name}" in line for line in open("/proc/self/maps"))
inputs = npuref.generate("deep_norm", shape=(512, 1024))
assert npuref.check("deep_norm", npuref.deep_norm(**inputs), **inputs).passed
try:
    npuref.deep_norm(**inputs | {{"beta": numpy.zeros(3, "f4")}})
except ValueError:
    print("exceptions work")
"""
    preloaded = f"{native[0]}:{native[0].with_name('libgcc_s.so.1')}"
    result = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"LD_PRELOAD": preloaded},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout == "exceptions work\n", result.stderr
