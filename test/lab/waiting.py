"""Waiting for conditions, and for several things at once."""

import http.client
import json
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import contextmanager, suppress
from typing import TypeVar

import psycopg

T = TypeVar("T")
R = TypeVar("R")

# What a check may run into while the thing that it asks about is still coming up.
NOT_YET = (
    AssertionError,
    json.JSONDecodeError,
    LookupError,
    OSError,
    http.client.HTTPException,
    psycopg.Error,
)


def eventually(check: Callable[[], T], what: str = "", timeout: float = 60, every=0.2) -> T:
    """Returns the first true result of `check`, which may also fail its own assertions."""
    deadline = time.monotonic() + timeout
    while True:
        error = None
        try:
            if result := check():
                return result
        except NOT_YET as not_yet:
            error = not_yet
        if time.monotonic() > deadline:
            last = f"{type(error).__name__}: {error}" if error else repr(result)
            raise AssertionError(
                f"waited {timeout:g} s for {what or check.__name__}; last saw {last}"
            ) from error
        time.sleep(every)


@contextmanager
def sampling(take: Callable[[], T], every: float = 0.5):
    """Yields a list that gains a sample now and then during the block, and must not stay empty."""
    done, samples, errors = threading.Event(), [], []

    def keep_sampling() -> None:
        try:
            while not done.wait(every):
                with suppress(*NOT_YET):
                    samples.append(take())
        except Exception as error:
            errors.append(error)

    sampler = threading.Thread(target=keep_sampling, daemon=True)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()
    if errors:
        raise errors[0]
    assert samples, f"{take.__name__} gave no sample"


def in_parallel(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Runs `action` on every item at once, and raises all failures, each noted with its item."""
    items = list(items)
    results, errors = [None] * len(items), []

    def run(index: int, item: T) -> None:
        try:
            results[index] = action(item)
        except Exception as error:
            error.add_note(f"in {item}")
            errors.append(error)

    # Daemon threads, unlike an executor's, let Ctrl-C end the run without waiting for them.
    threads = [threading.Thread(target=run, args=pair, daemon=True) for pair in enumerate(items)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(errors) > 1:
        raise ExceptionGroup(f"{len(errors)} of {len(items)} failed", errors)
    if errors:
        raise errors[0]
    return results
