"""Times npuref's C++ API and a bare streaming loop in this process, on the peers' own arrays."""

import ctypes
from pathlib import Path

from cells import Arrays, Cell
from race import Timer


class CppFace:
    def __init__(self, build: Path) -> None:
        self._library = ctypes.CDLL(str(build / "benchmarks" / "libnpuref_cpp_face.so"))
        for timer in (self._library.time_run, self._library.time_streaming_loop):
            timer.argtypes, timer.restype = [ctypes.c_int64], ctypes.c_double

    def timers(self, cell: Cell, inputs: Arrays) -> dict[str, Timer]:
        """Runs and checks the call. The timers hold while `inputs` live, until the next cell's."""
        self._library.begin_call(cell.op.encode())
        for name, array in inputs.items():
            data = ctypes.c_void_p(array.ctypes.data)
            dtype, shape = array.dtype.name.encode(), str(list(array.shape)).encode()
            self._library.set_input(name.encode(), data, dtype, shape)
        for name, value in cell.attributes.items():
            self._library.set_attribute(name.encode(), str(value).encode())
        self._library.run_and_check()
        return {"C++": self._library.time_run, "stream": self._library.time_streaming_loop}
