"""record.py BUILD [NAME...]: replaces the captures of the cases, or of those whose names hold a NAME, on a real GPU."""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Bench
from known_cases import HERE, Case, cases_in


def record(case: Case, work: Path) -> list[str]:
    bench = Bench(work / "build", work / case.name, gpu=True)
    bench.folder.mkdir()
    shutil.copyfile(case.watch(bench), case.capture)
    return [f"{case.name}: {problem}" for problem in case.problems(bench.report())]


def main(build: str, *names: str) -> int:
    with tempfile.TemporaryDirectory(prefix="fpwatch-") as folder, ThreadPoolExecutor() as pool:
        # Built from copies and beside them, so that captures do not name the checkout.
        work = Path(folder)
        (work / "build").mkdir()
        for name in "fpwatch", "libfpwatch.so", "fpwatch-cuda":
            (work / "build" / name).symlink_to(Path(build, name).resolve())
        for source in HERE.glob("*.cu*"):
            shutil.copy(source, work)
        cases = [case for case in cases_in(work) if case.is_recorded and any(n in case.name for n in names or [""])]
        problems = [problem for each in pool.map(lambda case: record(case, work), cases) for problem in each]
    print(*problems, f"recorded {len(cases)} cases, with {len(problems)} problems", sep="\n")
    return int(bool(problems) or not cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
