"""Each way of loading, launching and allocating, and programs that a watcher could hang or disturb."""

from typing import Any

import pytest
from harness import Bench, line_of, real, variants

LOADS = ["file", "data-ex", "link-data", "link-file", "library", "library-file", "library-function", "library-module"]


def watch_runtime(bench: Bench, story: str, options: str = "") -> dict[str, Any]:
    result = bench.watch([bench.program("runtime"), story], f"out=out:{options}")
    assert result.status == 0 and bench.findings() == [], result
    assert "_flag" not in story or result.stdout == "1\n", "the kernel gave up waiting"
    coverage: dict[str, Any] = bench.report()["coverage"]
    assert coverage["diverged"] == 0, coverage
    return coverage


def is_caught(bench: Bench, command: list[str]) -> None:
    bench.watch(command)
    coverage = bench.report()["coverage"]
    assert coverage["exact"] == coverage["launches"] > 0, coverage
    assert bench.findings() == [("reduction-identity", "error")]


@variants(*LOADS)
def test_load_ptx(bench: Bench, variant: str) -> None:
    is_caught(bench, bench.driver_program("plain", load=variant))


@variants("fatbinary", "file", "library")
def test_load_fatbin(bench: Bench, variant: str) -> None:
    is_caught(bench, [bench.program("driver_program"), bench.program("smallest.fatbin"), variant, "plain", "plain"])


@variants("packed", "ex", "cooperative", "plain_ptsz", "ex_ptsz", "cooperative_ptsz")
def test_launch(bench: Bench, variant: str) -> None:
    how, separator, suffix = variant.partition("_")
    _, *arguments = bench.driver_program("plain", launch=how)
    is_caught(bench, [bench.program(f"driver_program{separator}{suffix}"), *arguments])


def test_contexts_on_every_device(bench: Bench) -> None:
    bench.watch(bench.driver_program("contexts"))
    coverage = bench.report()["coverage"]
    assert coverage["exact"] == coverage["launches"] >= 2, coverage


@variants("runtime", "runtime_shared", "runtime_linked")
def test_lines_are_named(bench: Bench, variant: str) -> None:
    is_caught(bench, [bench.program(variant), "minimum"])
    finding = bench.report()["findings"][0]
    assert finding["launched_by"]["line"] == line_of("runtime.cu", "launched here"), finding
    assert finding["read_by"]["line"] == line_of("runtime.cu", "host reads it here"), finding
    assert finding["read_by"]["call"] == "cudaMemcpy", finding
    assert finding["line"] == line_of("runtime.cu", "the guilty line"), finding


@variants("host_flag", "device_flag")
def test_kernel_spins_on_a_flag(bench: Bench, variant: str) -> None:
    assert watch_runtime(bench, variant)["unchecked"] >= 1


@variants("two_streams", "threads", "printing", "memory_kinds", "variables", pytest.param("large", marks=real), "reset")
def test_every_launch_is_replayed(bench: Bench, variant: str) -> None:
    coverage = watch_runtime(bench, variant, "replay=all")
    assert coverage["replayed"] == coverage["launches"] > 0, bench.report()["kernels"]


def test_graph_launches_are_replayed(bench: Bench) -> None:
    coverage = watch_runtime(bench, "graph")
    assert (coverage["launches"], coverage["replayed"], coverage["unchecked"]) == (4, 4, 0), coverage


@real
def test_skipped_launches_are_counted(bench: Bench) -> None:
    assert watch_runtime(bench, "many")["launches"] == 100000


def test_programs_own_errors_are_kept(bench: Bench) -> None:
    assert watch_runtime(bench, "bad_launches")["replayed"] == 0


@variants("printing", "variables")
def test_rerun_repeats(bench: Bench, variant: str) -> None:
    watch_runtime(bench, variant, "capture=all")
    result = bench.fpwatch("rerun", "out/all.fpw")
    assert result.status == 0 and result.stdout.count("agrees with the recording") == 3, result


def test_poison_fills_fresh_memory(bench: Bench) -> None:
    assert "nan" in bench.fpwatch("run", "--poison=1", bench.program("runtime"), "unwritten").stdout
