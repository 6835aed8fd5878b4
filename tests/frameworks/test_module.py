"""The Python module and its pytest plugin, with the driver's own calls in place of a framework."""

import re
import sys

from harness import HERE, Bench
from programs import ROOT

KERNEL = f"""
import ctypes, math, pathlib

driver = ctypes.CDLL("libcuda.so.1")
context, module, function, values, result = (ctypes.c_void_p() for _ in range(5))

def launch(value=math.inf):
    if not context:
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxSetCurrent(context)
        driver.cuModuleLoadData(ctypes.byref(module), pathlib.Path("{HERE}/smallest.ptx").read_bytes())
        driver.cuModuleGetFunction(ctypes.byref(function), module, b"smallest")
        driver.cuMemAlloc_v2(ctypes.byref(values), ctypes.c_size_t(40))
        driver.cuMemAlloc_v2(ctypes.byref(result), ctypes.c_size_t(4))
    count = ctypes.c_uint(10)
    driver.cuMemcpyHtoD_v2(values, (ctypes.c_float * 10)(*[value] * 10), ctypes.c_size_t(40))
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, (values, count, result)))
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)

def read():
    driver.cuMemcpyDtoH_v2(ctypes.byref(ctypes.c_float()), result, ctypes.c_size_t(4))
"""
STEERED = """
import fpwatch
from kernel import launch, read

def show():
    print([(finding["kind"], finding["severity"]) for finding in fpwatch.findings()])

show()
with fpwatch.paused():
    launch(), read()
show()
launch()
show()
read()
show()
"""
TESTS = """
import pytest
from kernel import launch, read

def test_healthy_before(): launch(1), read()
@pytest.mark.no_fpwatch
def test_on_purpose(): launch(), read()
def test_born(): launch()
def test_only_reads(): read()
def test_again(): launch(), read()
def test_healthy_after(): launch(2), read()
"""


def prepare(bench: Bench) -> dict[str, str]:
    (bench.folder / "kernel.py").write_text(KERNEL)
    (bench.folder / "steered.py").write_text(STEERED)
    (bench.folder / "test_it.py").write_text(TESTS)
    return {"PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}


def test_findings_follow_the_run(bench: Bench) -> None:
    result = bench.fpwatch("run", "--out=out", sys.executable, "steered.py", **prepare(bench))
    found = ["[]", "[]", "[('reduction-identity', 'warning')]", "[('reduction-identity', 'error')]"]
    assert result.stdout.splitlines() == found, result


def test_no_answer_passes_for_clean(bench: Bench) -> None:
    result = bench.run(sys.executable, "steered.py", **prepare(bench))
    assert "NotWatchedError: this process does not run under fpwatch" in result.stderr, result
    result = bench.fpwatch("run", "--cupti=/missing", sys.executable, "steered.py", **prepare(bench))
    assert result.stdout == "[]\n" and "NotWatchedError: fpwatch is not watching" in result.stderr, result


def test_plugin_fails_the_test_of_birth(bench: Bench) -> None:
    command = sys.executable, "-m", "pytest", "-p", "fpwatch.pytest_plugin", "-rfE", "-q", "test_it.py"
    assert bench.run(*command, **prepare(bench)).status == 0
    result = bench.fpwatch("run", "--out=out", *command, **prepare(bench))
    failed = re.findall(r"^(?:FAILED|ERROR) test_it.py::(\w+)", result.stdout, re.MULTILINE)
    assert result.status == 1 and sorted(failed) == ["test_again", "test_born"], result
    assert "[reduction-identity], which reached the host in test_it.py::test_only_reads" in result.stdout, result
