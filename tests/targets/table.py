"""usage: table.py BUILD NVCC...   prints the table of targets and toolkits in docs/machine-code.md"""

import re
import shutil
import sys
from pathlib import Path

from toolkit import TARGETS, Score, Toolkit

RANDOM_KERNELS = 100


def found_and_exact(math: Score) -> str:
    missed = len(re.findall(r"found \d+ of \d+ calls", math.log))
    return f"{math.tried - missed} / {math.agreeing}"


def main(build: str, *compilers: str) -> None:
    print("| Target | nvcc | Instruction forms | Random kernels | Math in PTX | Math in machine code | Cases |")
    print("|---|---|---|---|---|---|---|")
    toolkits = [Toolkit(Path(shutil.which(name) or name), Path(build)) for name in compilers]
    for target in TARGETS:
        for toolkit in sorted(toolkits, key=lambda each: [int(part) for part in each.version.split(".")]):
            if toolkit.has(target):
                scores = [toolkit.forms(target), toolkit.random(target, RANDOM_KERNELS)]
                maths = [toolkit.routines(target, kind) for kind in ("ptx", "cubin")]
                cases = toolkit.cases(target)
                cells = f"sm_{target}", toolkit.version, *scores, *map(found_and_exact, maths), cases
                print("|", *(f"{cell} |" for cell in cells), flush=True)
                logs = "".join(score.log for score in (*scores, *maths, cases))
                toolkit.kept_file("failures.txt", target).write_text(logs)


if __name__ == "__main__":
    main(*sys.argv[1:])
