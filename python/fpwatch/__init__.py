"""Steers fpwatch from a program that runs under it, as in `fpwatch run python train.py`."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["NotWatchedError", "findings", "is_watching", "pause", "paused", "report", "resume"]

_PAUSE, _RESUME = 0, 1  # as in fpwatch.h
_process = ctypes.CDLL(None)


class NotWatchedError(RuntimeError):
    """fpwatch cannot say what it has found. An empty answer would pass for a clean one."""


def is_watching() -> bool:
    """Whether this process runs under fpwatch."""
    return hasattr(_process, "fpwatch_report")


def pause() -> None:
    """Leaves the launches of all threads unchecked until the matching resume(). Pauses nest."""
    if is_watching():
        _process.fpwatch_control(_PAUSE)


def resume() -> None:
    if is_watching():
        _process.fpwatch_control(_RESUME)


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()


def report() -> dict[str, Any] | None:
    """This process's report.json so far, once its launches have been judged. None until it has started CUDA."""
    if not is_watching():
        raise NotWatchedError("this process does not run under fpwatch; start it with `fpwatch run`")
    text = ctypes.c_char_p()
    if _process.fpwatch_report(ctypes.byref(text)):
        raise NotWatchedError("fpwatch is not watching this process; its line on stderr says why")
    content = text.value
    _process.free(text)
    return json.loads(content) if content else None


def findings() -> list[dict[str, Any]]:
    """The errors and warnings so far that no suppression covers, errors first, with the fields of report.json.

    A warning becomes an error when the host reads its value, and may yet be excused.
    """
    so_far = report()
    return [finding for finding in (so_far["findings"] if so_far else []) if finding["severity"] != "note"]
