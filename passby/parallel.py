"""Independent jobs on all cores, or on a Dask cluster, with the same results as on one core."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import joblib

from passby.errors import PassbyError, require_extra
from passby.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_TIMEOUT_S = 10


def run_jobs(
    job: Callable[[Item], Result], items: Sequence[Item], *, task: str, progress: Progress = no_progress
) -> Iterator[Result]:
    """`job(item)` for each item, in order, on the workers that `workers` chose (by default, this process)."""
    progress(task, 0, len(items))
    results = joblib.Parallel(return_as="generator")(joblib.delayed(job)(item) for item in items)
    for done, result in enumerate(results, 1):
        progress(task, done, len(items))
        yield result


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Inside, `run_jobs` uses `jobs` cores (None: all), or the Dask cluster at the address `scheduler`."""
    if scheduler is None:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    require_extra("distributed", "dask")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PassbyError(f"no Dask scheduler answers at {scheduler}") from error
    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield
