"""Independent fits on all cores, or on whichever joblib backend the caller has chosen.

Much of a fit is Python, so these are processes. Each task carries its own seeds and starts, and results come
back in order: nothing depends on where a task ran.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..blocks.errors import BlockidError
from ..blocks.parameters import whole_number
from .estimator import Identifier
from .progress import Progress
from .threads import core_count

T = TypeVar("T")
Method = TypeVar("Method", bound=Identifier)
_MOST_JOBS = 10_000


@dataclass(frozen=True)
class Failure:
    """What stands in for the result of a task that raised."""

    reason: str


def attempt(task: Callable[[], T]) -> T | Failure:
    try:
        return task()
    except BlockidError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def worker_count(jobs: int | None, tasks: int) -> int:
    """`jobs` if given, else what `joblib.parallel_config` says, else a process for each core that has work."""
    if jobs is not None:
        return -1 if jobs == -1 else whole_number(jobs, "jobs", 1, _MOST_JOBS)
    from joblib.parallel import get_active_backend

    return int(get_active_backend()[1] or max(1, min(core_count(), tasks)))


def run_all(tasks: Sequence[Callable[[], T]], workers: int, progress: Progress) -> Iterator[T | Failure]:
    """Each task's result or failure, in order."""
    from joblib import Parallel, delayed

    parallel = Parallel(workers, return_as="generator", pre_dispatch="all")
    for result in parallel(delayed(attempt)(task) for task in tasks):
        progress.update()
        yield result


def silenced(identifier: Method) -> Method:
    """The identifier, checked, and without a progress bar of its own."""
    if not isinstance(identifier, Identifier):
        raise BlockidError(f"{identifier!r:.60} is not an identifier. Give one such as PEM() or RLS().")
    has_bar = "progress" in type(identifier).model_fields
    return identifier.model_copy(update={"progress": False}) if has_bar else identifier
