"""Tell the user that a wait is due to compilation."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Timer
from typing import Any

from numba.core import event

__all__ = ["register_compile_listener", "report_slow_compilation"]

_NOTICE_DELAY_SECONDS = 3.0


@cache
def _print_notice() -> None:
    message = "pmfield is compiling. The result is kept on disk, so later calls will be quick."
    print(message, file=sys.stderr, flush=True)


@contextmanager
def report_slow_compilation() -> Iterator[None]:
    """Print one line if the compilation inside the block takes long."""
    timer = Timer(_NOTICE_DELAY_SECONDS, _print_notice)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class _KernelListener(event.Listener):
    """Numba sends these events, nested and under a lock, only on a cache miss."""

    def __init__(self) -> None:
        self._contexts: list[ExitStack] = []

    def on_start(self, compile_event: Any) -> None:
        self._contexts.append(ExitStack())
        if str(compile_event.data["dispatcher"].py_func.__module__).startswith("pmfield."):
            self._contexts[-1].enter_context(report_slow_compilation())

    def on_end(self, compile_event: Any) -> None:
        self._contexts.pop().close()


def register_compile_listener() -> None:
    """Report every slow compilation of this package's kernels."""
    event.register("numba:compile", _KernelListener())
