"""Builds the programs that tests run, and keeps each until what it was made from changes."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SIMULATED_ARCHITECTURE = "sm_" + os.environ.get("SIMULATED_ARCHITECTURE", "90")


class BuildError(Exception):
    pass


def header(source: Path, key: str) -> str:
    """The value in a program's comment `// KEY: VALUE` or `# KEY: VALUE`, or an empty string."""
    found = re.search(rf"^(?://|#) {key}: *(.*)", source.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""


@cache
def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)


def tool(name: str) -> Path:
    """Skips the test where it is missing."""
    found = shutil.which(name)
    if not found:
        pytest.skip(f"needs {name}")
    return Path(found)


def nvcc() -> Path:
    """The toolkit's own, since the one on the PATH may be a script that starts it."""
    steps = output_of(tool(os.environ.get("NVCC", "nvcc")), "-dryrun", "-E", "-x", "cu", os.devnull)
    return Path(re.findall(r"^#\$ _HERE_=(.*)", steps, re.MULTILINE)[0], "nvcc").resolve()


def python_with(*modules: str) -> Path:
    """The one that scripts/setup gave the framework, or else the PATH's. Skips the test where it lacks a module."""
    environment = "jax" if "jax" in modules else "frameworks"
    python = Path(shutil.which(ROOT / ".venv" / environment / "bin/python3") or tool("python3"))
    script = "import importlib.util, sys; print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"
    if missing := output_of(python, "-c", script, *sorted(set(modules))).strip():
        pytest.skip(f"needs {missing}")
    return python


def cuda_root() -> Path:
    return Path(output_of(ROOT / "scripts/find-cuda").strip())


def contents(source: Path, folders: Sequence[Path]) -> bytes:
    """Of the file, and of the project's headers that it includes."""
    names = re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE)
    headers = [folder / name for name in names for folder in (source.parent, *folders) if (folder / name).exists()]
    return source.read_bytes() + b"".join(contents(each, folders) for each in headers)


def with_faulty_assembler(real: Path, edit: str, work: Path) -> Path:
    """An nvcc beside whose own tools stands a ptxas that edits its input first, and fails if that changes nothing."""
    tools = work / "toolkit/bin"
    tools.mkdir(parents=True)
    for folder, copy in (real.parents[1], tools.parent), (real.parent, tools):
        for entry in folder.iterdir():
            if entry.name not in ("bin", "nvcc", "nvcc.profile", "ptxas"):
                (copy / entry.name).symlink_to(entry)
    shutil.copy(real, tools / "nvcc")
    # conda's toolkit looks for its tools along a path that leads back through the links.
    (tools / "nvcc.profile").write_text(real.with_name("nvcc.profile").read_text() + "\nPATH += $(_HERE_):\n")
    edited = shlex.quote(str(tools / "edited.ptx"))
    (tools / "ptxas").write_text(
        f"""#!/bin/sh
for word; do
    shift
    case $word in *.ptx)
        sed -E {shlex.quote(edit)} "$word" >{edited}
        if cmp -s "$word" {edited}; then echo the edit matches nothing; exit 1; fi
        word={edited}
    esac
    set -- "$@" "$word"
done
exec {shlex.quote(str(real.parent / "ptxas"))} "$@"
"""
    )
    (tools / "ptxas").chmod(0o755)
    return tools / "nvcc"


@dataclass
class Programs:
    folder: Path
    gpu: bool

    @property
    def architecture(self) -> str:
        if not self.gpu:
            return SIMULATED_ARCHITECTURE
        # nvcc's own -arch=native would leave out the PTX.
        capability = output_of("nvidia-smi", "-i", "0", "--query-gpu=compute_cap", "--format=csv,noheader")
        return "sm_" + capability.strip().replace(".", "")

    def cuda(self, source: Path, *flags: str, name: str = "", miscompile: str = "") -> Path:
        """Builds with nvcc. `miscompile` is a sed edit to the PTX that the assembler sees, and to no other copy."""
        target = [] if any(flag.startswith(("-arch", "-gencode")) for flag in flags) else [f"-arch={self.architecture}"]
        runtime = [] if self.gpu or "-cudart" in flags else ["-cudart", "shared"]
        return self.build(nvcc(), source, *target, *runtime, *flags, name=name, miscompile=miscompile)

    def build(self, compiler: Path, source: Path, *flags: str, name: str = "", miscompile: str = "") -> Path:
        includes = [Path(flag[2:]) for flag in flags if flag.startswith("-I") and ROOT in Path(flag[2:], "_").parents]
        recipe = repr((output_of(compiler, "--version"), source, flags, miscompile)).encode()
        folder = self.folder / hashlib.sha256(recipe + contents(source, includes)).hexdigest()[:16]
        program = folder / (name or source.stem)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder) as work:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                compiler = with_faulty_assembler(compiler, miscompile, Path(work)) if miscompile else compiler
                fresh = Path(work, program.name)
                done = subprocess.run([compiler, source, *flags, "-o", fresh], capture_output=True, text=True)
                if done.returncode:
                    raise BuildError(f"{compiler.name} cannot build {source.name}:\n{done.stdout}{done.stderr}")
                if miscompile and not compiler.with_name("edited.ptx").exists():
                    raise BuildError(f"{source.name} was built without the faulty assembler")
                fresh.rename(program)
        return program
