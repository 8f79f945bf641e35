"""One progress bar for each long call, advanced by whichever loops that call runs."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

__all__ = [
    "Progress",
    "advance_progress",
    "build_nutpie_callback",
    "iterate_with_progress",
    "run_tasks",
    "start_progress",
]

_DELAY_SECONDS = 2.0


class Progress:
    """A count of steps. Its bar is built only after the delay, since tqdm outlasts a small fit."""

    def __init__(self, description: str) -> None:
        self._description, self._count = description, 0
        self._deadline = time.monotonic() + _DELAY_SECONDS
        self._bar: Any = None

    def update(self, count: int = 1) -> None:
        self._count += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() > self._deadline:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._description, unit=" steps", initial=self._count, leave=False, miniters=0
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


_ACTIVE: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def start_progress(description: str) -> Iterator[Progress]:
    """A bar that appears if the block takes long, and is then erased. Nested blocks share it."""
    if progress := _ACTIVE.get():
        yield progress
        return
    with _ACTIVE.set(progress := Progress(description)), closing(progress):
        yield progress


def advance_progress(count: int = 1) -> None:
    """Add steps to the enclosing ``start_progress``, if there is one."""
    if progress := _ACTIVE.get():
        progress.update(count)


def build_nutpie_callback() -> Callable[[list[Any]], None] | None:
    """A ``progress_callback`` that advances the enclosing bar from nutpie's own thread."""
    if not (progress := _ACTIVE.get()):
        return None
    reported = 0

    def report_draws(chains: list[Any]) -> None:
        nonlocal reported
        previous, reported = reported, sum(chain.finished_draws for chain in chains)
        progress.update(reported - previous)

    return report_draws


def iterate_with_progress[T](items: Iterable[T], description: str) -> Iterator[T]:
    """``items``, as the steps of a bar."""
    # A generator must not set `_ACTIVE`: its caller would keep that bar after an exception.
    active = _ACTIVE.get()
    with nullcontext(active) if active else closing(Progress(description)) as progress:
        for item in items:
            yield item
            progress.update()


def run_tasks(tasks: Iterable[Any], n_jobs: int | None, description: str | None) -> list[Any]:
    """The results of joblib's delayed ``tasks``. Without a ``description`` there is no bar."""
    from joblib import Parallel
    from joblib.parallel import get_active_backend

    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    results = Parallel(n_jobs, return_as=return_as)(tasks)
    return list(iterate_with_progress(results, description) if description else results)
