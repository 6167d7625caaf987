"""Run independent jobs on this machine's cores or on a Dask cluster, and survive lost workers."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from typing import Any, TypeAlias

from lfd.errors import LfdError, needs_extra

Jobs: TypeAlias = Mapping[str, tuple[Any, ...]]
Results: TypeAlias = Iterator[tuple[str, Any]]

CONNECTING, WAITING = 10, 120  # seconds, for the scheduler and for its first worker
_LOST = "Its worker died, perhaps for want of memory."


def run_on_cores(work: Callable[..., Any], jobs: Jobs, n_workers: int | None) -> Results:
    """Each job's name with ``work(*job)``, or with an ``LfdError``, as it finishes."""
    from joblib import Parallel, cpu_count, delayed

    def results(names: list[str], n_jobs: int) -> Any:
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        return parallel(delayed(_run_job)(name, work, jobs[name]) for name in names)

    left = dict.fromkeys(jobs)
    n_workers = max(min(n_workers or cpu_count(), len(jobs)), 1)
    while left:
        try:
            for name, result in results(list(left), n_workers):
                del left[name]
                yield name, result
        except BrokenProcessPool:
            # One death ends all that were under way. Alone, each shows whether it was the cause.
            for name in list(left)[:n_workers]:
                del left[name]
                try:
                    yield from results([name], n_workers)
                except BrokenProcessPool:
                    yield name, LfdError(_LOST)


def run_on_cluster(work: Callable[..., Any], jobs: Jobs, scheduler: str) -> Results:
    """As ``run_on_cores``. joblib's Dask backend would hang on a job that killed its worker."""
    with needs_extra("cluster", "A sweep on a scheduler"):
        distributed = import_module("distributed")

    if not jobs:
        return
    try:
        client = distributed.Client(scheduler, timeout=CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LfdError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAITING)
        except TimeoutError as error:
            raise LfdError(f"The scheduler at {scheduler} has no workers. Start some.") from error
        futures = {client.submit(_run_job, n, work, job, pure=False): n for n, job in jobs.items()}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            name = futures.pop(future)
            try:
                result = future.result()[1]
            except Exception as error:
                result = LfdError(f"The cluster lost it: {type(error).__name__}: {error}")
            yield name, result


def _run_job(name: str, work: Callable[..., Any], job: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return name, work(*job)
    except LfdError as error:
        return name, error
    except Exception as error:  # even a fault of ours in one job must not lose the others
        return name, LfdError(f"{type(error).__name__}: {error}")
