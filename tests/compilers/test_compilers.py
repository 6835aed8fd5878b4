"""Correct programs from each compiler: every launch is replayed, and there is no error or warning."""

from pathlib import Path

import pytest
from harness import Bench, real, variants
from programs import BuildError, output_of, python_with, tool

HERE = Path(__file__).resolve().parent
FEATURE_FLAGS = {
    "optimised": "-arch=sm_90 -O3",
    "debug": "-arch=sm_90 -G",
    "fast": "-arch=sm_90 -use_fast_math",
    "linked": "-arch=sm_90 -rdc=true",
    "machine": "-gencode arch=compute_90,code=sm_90",
}
CLANG_FLAGS = (
    "--cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -Wno-unknown-cuda-version "
    "-Xclang -target-feature -Xclang +ptx70 -O2 -S"
)
OFFLOAD_FLAGS = (
    "-O2 -fopenacc -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 "
    "-fcf-protection=none -fno-stack-protector -no-pie"
)


def launcher(bench: Bench) -> Path:
    return bench.programs.cuda(HERE / "launch.cu", "-std=c++17", "-lnvrtc")


@variants(*FEATURE_FLAGS)
def test_nvcc(bench: Bench, variant: str) -> None:
    bench.watch_correct(bench.programs.cuda(HERE / "features.cu", *FEATURE_FLAGS[variant].split()))


@real
def test_nvrtc(bench: Bench) -> None:
    bench.watch_correct(launcher(bench), HERE / "headerless.cu")


def test_clang(bench: Bench) -> None:
    if "nvptx64" not in output_of(tool("clang"), "--print-targets"):
        pytest.skip("needs a clang that writes PTX")
    ptx = bench.programs.build(tool("clang"), HERE / "headerless.cu", *CLANG_FLAGS.split(), name="clang.ptx")
    bench.watch_correct(launcher(bench), ptx)


@real
def test_gcc_offloading(bench: Bench) -> None:
    try:
        program = bench.programs.build(tool("gcc"), HERE / "offload.c", *OFFLOAD_FLAGS.split())
    except BuildError as error:
        if "mkoffload" in str(error) or "not configured to support" in str(error):
            pytest.skip("needs GCC's offloading to nvptx")
        raise
    bench.watch_correct(program)


@real
def test_triton(bench: Bench) -> None:
    bench.watch_correct(python_with("torch", "triton"), HERE / "triton_kernels.py")
