"""usage: math_tables.py BUILD NVCC...   derives kernel/math/table_*.c from these toolkits"""

import shutil
import subprocess
import sys
from pathlib import Path

from programs import ROOT
from toolkit import Toolkit

# sm_89 gets the same math as sm_86.
TARGETS = 90, 80, 86, 100, 120
# From here on, the compiler works out the ranges of floats.
FIRST_WITH_RANGES = 100
OPTIMISED = [
    ("-lineinfo",),
    ("-lineinfo", "-ftz=true", "-prec-div=false", "-prec-sqrt=false"),
    ("-lineinfo", "-fmad=false"),
]
TABLES: dict[str, tuple[str, list[tuple[str, ...]]]] = {
    "ptx": ("ptx", OPTIMISED),
    "debug": ("ptx", [("-G",)]),
    "sass": ("cubin", OPTIMISED),
}


def main(build: str, *compilers: str) -> None:
    toolkits = [Toolkit(Path(shutil.which(name) or name), Path(build)) for name in compilers]
    families = [(toolkit, target) for toolkit in toolkits for target in TARGETS if toolkit.has(target)]
    for table, (kind, builds) in TABLES.items():
        files: list[str] = []
        for toolkit, target in families:
            files += ["+", *(str(toolkit.math_code("alone", target, kind, *flags)) for flags in builds)]
        for toolkit, target in families:
            if target >= FIRST_WITH_RANGES and builds is OPTIMISED:
                files += [
                    "+",
                    *(str(toolkit.math_code("alone", target, kind, "-DPOSITIVE", *flags)) for flags in builds[:2]),
                ]
        text = subprocess.check_output([f"{build}/routines/derive", f"{table}_routines", *files[1:]])
        (ROOT / f"kernel/math/table_{table}.c").write_bytes(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
