"""Each folder uses only those below it, by what it includes and by the symbols that its objects need."""

import re
import subprocess
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from harness import simulated

pytestmark = simulated
ROOT = Path(__file__).resolve().parents[2]
# From the top. Folders on one line do not use each other.
LAYERS = ["cli", "engine", "report", "check", "blame", "scout replay", "kernel", "capture", "ieee event", "base"]
# The guest runs in the program's process. The engine shares three of its files, which use only libc.
GUEST = {"cupti": {"cupti", "interpose", "event"}, "interpose": {"interpose", "event"}}
SHARED = {"interpose/options", "interpose/job", "cupti/driver"}
LARGEST_CIRCLE = 3
LEVELS = {folder: level for level, line in enumerate(LAYERS) for folder in line.split()}
SOURCES = [each.relative_to(ROOT) for folder in (*LEVELS, *GUEST) for each in sorted((ROOT / folder).rglob("*.[ch]"))]
Graph = dict[str, set[str]]


def may_use(user: Path, used: Path) -> bool:
    above, below = user.parts[0], used.parts[0]
    if above in GUEST:
        return below in GUEST[above] or (below == "include" and above == "cupti")
    if below in GUEST:
        return str(used.with_suffix("")) in SHARED and LEVELS[above] <= LEVELS["report"]
    return above == below or LEVELS[above] < LEVELS[below]


def test_includes_go_down() -> None:
    includes = [
        (each, Path(name)) for each in SOURCES for name in re.findall(r'#include "(.*)"', (ROOT / each).read_text())
    ]
    assert len(includes) > 500
    assert [f"{user} includes {used}" for user, used in includes if not may_use(user, used)] == []


@pytest.fixture(scope="module", params=["engine", "guest"])
def uses(request: pytest.FixtureRequest, build: Path) -> Graph:
    """Which source files each one needs a symbol from, in one of the two programs."""
    guest = request.param == "guest"
    needs, homes = defaultdict(set), {}
    for source in (each for each in SOURCES if each.suffix == ".c" and (each.parts[0] in GUEST) == guest):
        stem = build / ("preload" if guest else "") / source.with_suffix("")
        objects = [each for each in (stem.with_suffix(".o"), *stem.parent.glob(f"{stem.name}.*.o")) if each.exists()]
        assert objects, f"{source} has not been built"
        for line in subprocess.check_output(["nm", "-gPA", *objects], text=True).splitlines():
            symbol, kind = line.rpartition(": ")[2].split()[:2]
            if kind == "U":
                needs[str(source)].add(symbol)
            # The guest's own vfprintf and _exit stand in for libc's, which is what its other files mean.
            elif not (guest and symbol in ("vfprintf", "_exit")):
                homes[symbol] = str(source)
    return {source: {homes[each] for each in symbols if each in homes} - {source} for source, symbols in needs.items()}


def test_symbols_go_down(uses: Graph) -> None:
    assert sum(map(len, uses.values())) > 50
    assert [f"{user} uses {used}" for user in uses for used in uses[user] if not may_use(Path(user), Path(used))] == []


def test_no_circle_between_folders(uses: Graph) -> None:
    folders: dict[Path, set[Path]] = defaultdict(set)
    for user, used in uses.items():
        folders[Path(user).parent] |= {Path(each).parent for each in used} - {Path(user).parent}
    try:
        TopologicalSorter(folders).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(map(str, error.args[1])))


def reach(uses: Graph, start: str) -> set[str]:
    reached, fresh = {start}, [start]
    while fresh:
        found = uses.get(fresh.pop(), set()) - reached
        reached |= found
        fresh += found
    return reached


def test_no_large_circle_of_files(uses: Graph) -> None:
    reaches = {source: reach(uses, source) for source in uses}
    circles = {" ".join(sorted(each for each in reaches[source] if source in reaches.get(each, ()))) for source in uses}
    large = [each for each in circles if len(each.split()) > LARGEST_CIRCLE]
    assert not large, "\n".join(large)
