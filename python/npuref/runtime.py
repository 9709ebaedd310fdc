"""How npuref uses this machine. Nothing here changes a result."""

from . import _core


def active_isa() -> str:
    """The instruction set in use: the processor's best, unless NPUREF_ISA caps it."""
    return _core.active_isa()


def thread_count() -> int:
    """The most threads that one call uses."""
    return _core.thread_count()


def limit_threads(threads: int | None) -> None:
    """Keeps every later call to at most this many threads; None lifts the limit."""
    if threads is not None and threads < 1:
        raise ValueError(f"{threads} threads were asked for; give 1 or more, or None for no limit")
    _core.limit_threads(threads or 0)
