"""usage: table.py BUILD NVCC...   prints the table of targets and toolkits in docs/machine-code.md"""

import shutil
import sys
from pathlib import Path

from toolkit import TARGETS, Toolkit

RANDOM_KERNELS = 200


def main(build: str, *compilers: str) -> None:
    print("| Target | nvcc | Instruction forms | Random kernels | Math in PTX | Math in machine code |")
    print("|---|---|---|---|---|---|")
    for target in TARGETS:
        for toolkit in (Toolkit(Path(shutil.which(name) or name), Path(build)) for name in compilers):
            if toolkit.has(target):
                scores = [toolkit.forms(target), toolkit.random(target, RANDOM_KERNELS)]
                scores += [toolkit.routines(target, kind) for kind in ("ptx", "cubin")]
                print(f"| sm_{target} | {toolkit.version} |", *(f"{score} |" for score in scores), flush=True)
                toolkit.kept_file("failures.txt", target).write_text("".join(score.log for score in scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
