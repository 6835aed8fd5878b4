"""Replays the captures of each released format. They must give the same findings, and report.json every old field."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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


def problems(build: Path, capture: Path) -> Iterator[str]:
    old = json.loads(capture.with_suffix(".json").read_text())
    with tempfile.TemporaryDirectory() as out:
        done = subprocess.run([build / "fpwatch", "replay", "--out", out, capture], capture_output=True, text=True)
        if done.returncode:
            yield done.stderr
            return
        new = json.loads(Path(out, "report.json").read_text())
    yield from (f"lost {field}" for field in sorted(set(fields(old)) - set(fields(new))))
    if not holds(new["coverage"], old["coverage"]):
        yield f"coverage is {new['coverage']}"
    for finding in old["findings"]:
        if not any(holds(each, {key: finding[key] for key in STABLE}) for each in new["findings"]):
            yield f"lost the finding {finding['id']}: {finding['message']}"


def main() -> int:
    captures = sorted(Path(__file__).parent.glob("*/*.fpw"))
    found = [f"FAIL {capture}: {problem}" for capture in captures for problem in problems(Path(sys.argv[1]), capture)]
    print(*found, f"released formats: {len(captures)} captures, {len(found)} problems", sep="\n")
    return int(bool(found) or not captures)


if __name__ == "__main__":
    sys.exit(main())
