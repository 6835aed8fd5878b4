"""The PEP 517 backend: a wheel of what `make install` gives, the engine's libraries and the Python module."""

from __future__ import annotations

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

VERSION = re.findall(r'define FPWATCH_VERSION "(.*)"', Path("report/report.h").read_text())[0]
HEADERS = ["nvidia-cuda-runtime==13.0.*", "nvidia-cuda-crt==13.0.*", "nvidia-cuda-cupti==13.0.*", "nvidia-nvtx==13.0.*"]
OF_GLIBC = re.compile(r"lib(c|m|dl|pthread|rt)\.so")
METADATA = f"""Metadata-Version: 2.1
Name: fpwatch
Version: {VERSION}
Summary: Finds the line behind a wrong number in an unmodified CUDA program
License: MIT
Requires-Python: >=3.10
Requires-Dist: nvidia-cuda-nvdisasm
"""


def has_toolkit() -> bool:
    return bool(subprocess.check_output(["scripts/find-cuda"]).strip())


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [] if has_toolkit() else HEADERS


def install(data: Path, build: Path) -> None:
    variables = dict(os.environ)
    headers = None if has_toolkit() else importlib.util.find_spec("nvidia.cu13")
    if headers and headers.submodule_search_locations:
        variables["CUDA_HOME"] = next(iter(headers.submodule_search_locations))
    # Unlike a RUNPATH, an RPATH serves the libraries' own needs too.
    search = "COMMAND_LDFLAGS=-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/fpwatch-libraries'"
    settings = [f"BUILD={build}", f"DESTDIR={data}", "PREFIX=", "FETCHED=", "LAST_TOOLKIT=/usr/local/cuda", search]
    subprocess.run(["make", f"-j{os.cpu_count()}", "install", *settings], env=variables, check=True)
    libraries = data / "lib/fpwatch-libraries"
    libraries.mkdir()
    for name, path in re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", data / "bin/fpwatch"], text=True)):
        if not OF_GLIBC.match(name):
            shutil.copy(path, libraries / name)


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    from wheel.wheelfile import WheelFile

    tag = f"py3-none-manylinux_{platform.libc_ver()[1].replace('.', '_')}_{platform.machine()}"
    name = f"fpwatch-{VERSION}-{tag}.whl"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "wheel")
        data, about = root / f"fpwatch-{VERSION}.data/data", root / f"fpwatch-{VERSION}.dist-info"
        install(data, Path(scratch, "build"))
        (data / "bin").rename(data.with_name("scripts"))
        shutil.copytree("python/fpwatch", root / "fpwatch", ignore=shutil.ignore_patterns("__pycache__"))
        about.mkdir()
        (about / "METADATA").write_text(METADATA)
        (about / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: fpwatch\nRoot-Is-Purelib: false\nTag: {tag}\n")
        (about / "entry_points.txt").write_text("[pytest11]\nfpwatch = fpwatch.pytest_plugin\n")
        with WheelFile(os.path.join(wheel_directory, name), "w") as wheel:
            wheel.write_files(str(root))
    return name
