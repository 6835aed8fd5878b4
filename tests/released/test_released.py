"""Replays the captures of each released format. They must give the same findings, and report.json every old field."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import Bench, serious, simulated

HERE = Path(__file__).resolve().parent
STABLE = "id", "kind", "severity", "kernel", "file", "line", "count", "launched_by"


def fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif value is not None:
        yield f"{path} ({type(value).__name__})"


def holds(new: Any, old: Any) -> bool:
    """Whether the values are equal, apart from added fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(holds(new.get(key), item) for key, item in old.items())
    return bool(new == old)


@simulated
@pytest.mark.parametrize("name", sorted(str(each.relative_to(HERE)) for each in HERE.glob("*/*.fpw")))
def test_released_capture(bench: Bench, name: str) -> None:
    old, new = json.loads((HERE / name).with_suffix(".json").read_text()), bench.replay(HERE / name)
    assert set(fields(old)) <= set(fields(new))
    assert holds(new["coverage"], old["coverage"]), new["coverage"]
    for finding in old["findings"]:
        stable = {key: finding[key] for key in STABLE}
        assert any(holds(each, stable) for each in new["findings"]), f"lost: {finding['message']}"
    assert sorted(each["id"] for each in serious(new)) == sorted(each["id"] for each in serious(old))
