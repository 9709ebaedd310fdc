"""Times contenders turn by turn, since machines are noisy, and keeps the best time of each."""

import math
import os
import time
import timeit
from collections.abc import Callable, Collection, Mapping
from typing import Any

# Takes a number of calls, and gives the seconds that they took together.
Timer = Callable[[int], float]

SECONDS_PER_TURN = 0.02
# Short calls are timed in batches of this length, so that the clock's own cost does not count.
SECONDS_PER_BATCH = 200e-6
# After each round, how far behind the best peer another may be and still get its next turn.
LEEWAYS = (4, 2.5, 1.5, 1.5, 1.5, 1.5)
TOLERATED_CORES = 0.3


def timer_of(work: Callable[[], Any]) -> Timer:
    return timeit.Timer(work).timeit


def wait_for_idle_threads() -> None:
    """OpenMP and oneTBB threads spin for a while after a call, which would slow the next turn."""
    for _ in range(200):
        used = time.process_time()
        time.sleep(0.004)
        if time.process_time() - used < 0.0005:
            return


def others_seconds() -> float:
    """The processor time that processes other than this one and its children have used so far."""
    with open("/proc/stat") as stat:
        user, nice, system, *_, stolen = map(int, stat.readline().split()[1:9])
    return (user + nice + system + stolen) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def take_turn(timer: Timer) -> float:
    wait_for_idle_threads()
    best = timer(1)
    # That call woke the threads and filled the caches, which matters only if calls are short.
    end = time.perf_counter() + SECONDS_PER_TURN * (best < 2 * SECONDS_PER_TURN)
    while time.perf_counter() < end:
        calls = math.ceil(SECONDS_PER_BATCH / best)
        best = min(best, timer(calls) / calls)
    return best


def best_seconds(
    timers: Mapping[str, Timer], peers: Collection[str] = (), rounds: int = len(LEEWAYS)
) -> dict[str, float]:
    best = dict.fromkeys(timers, math.inf)
    running = dict(timers)
    start, others = time.perf_counter(), others_seconds()
    for leeway in LEEWAYS[:rounds]:
        for name, timer in running.items():
            best[name] = min(best[name], take_turn(timer))
        limit = leeway * min((best[name] for name in peers), default=math.inf)
        running = {n: timer for n, timer in timers.items() if n not in peers or best[n] <= limit}
    if (busy := (others_seconds() - others) / (time.perf_counter() - start)) > TOLERATED_CORES:
        print(f"note: other processes kept {busy:.1f} cores busy during the next line's timing")
    return best
