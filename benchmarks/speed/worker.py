"""Times one contender in a process of its own: python -m speed.worker CASE CONTENDER FOLDER"""

import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

from . import CASES

PATIENCE = 0.7
"""Seconds spent on repeats, of which the quickest counts."""
LONGEST_REPEATED = 10.0


def cpu_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def peak_memory():
    """In bytes. getrusage would count the memory of the parent as well."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def timed(work, clock):
    started = clock()
    answer = work()
    return clock() - started, answer


def measure(case, contender, data):
    work = case.contenders[contender](**data)
    clock, before = cpu_time if case.cores == 1 else time.perf_counter, peak_memory()
    first, answer = timed(work, clock)
    answer, memory, repeats = np.array(answer, dtype=float), peak_memory() - before, []
    deadline = time.perf_counter() + PATIENCE
    while first < LONGEST_REPEATED and (not repeats or time.perf_counter() < deadline):
        # Reading the CPU clock is a system call, which would show in short work.
        repeats.append(timed(work, time.perf_counter if repeats and min(repeats) < 1e-3 else clock)[0])
    count = getattr(work, "count", answer.shape[-1]) if case.per else 1
    return {"first": first, "best": min(repeats, default=first) / count, "memory": memory, "answer": answer}


if __name__ == "__main__":
    name, contender, folder = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CASES[name].cores :])
    os.chdir(folder)
    data = {key: value if value.ndim else value.item() for key, value in np.load("data.npz").items()}
    np.savez("result.npz", **measure(CASES[name], contender, data))
