"""Scouts and the options that choose launches, on programs that make many."""

import os
import re
from typing import Any

import pytest
from harness import Bench, real, simulated, variants

ROOT_LAUNCHES, FAULTY_LAUNCH = 300, 100


def story(
    bench: Bench, name: str, options: str = "", **variables: str
) -> tuple[list[dict[str, Any]], dict[str, int], str]:
    result = bench.watch([bench.program("stories"), name], f"out=out:{options}", **variables)
    assert result.status == 0, result
    report = bench.report()
    return [f for f in report["findings"] if f["severity"] != "note"], report["coverage"], result.stderr


def found_the_root(findings: list[dict[str, Any]]) -> None:
    assert [(f["kind"], f["launch"]) for f in findings] == [("nan-born", FAULTY_LAUNCH)], findings


@real
@variants(*map(str, range(10)))
def test_ten_needles_are_found(bench: Bench, variant: str) -> None:
    environment = {"LD_PRELOAD": str(bench.build / "libfpwatch.so"), "FPWATCH_OPTIONS": "out=out:threads=2"}
    planted = bench.run(bench.program("stories"), "needles", variant, **environment).stdout.splitlines()
    report = bench.report()
    found = [
        f"{re.sub(r'^.*<|>.*$', '', f['kernel'])} {f['launch']} {f['address']}"
        for f in report["findings"]
        if f["severity"] != "note"
    ]
    assert len(planted) == 10 and sorted(found) == planted, (planted, found)
    # A mask in a launch that is too large to replay in full leaves its flags muted.
    unmasked = [kernel for kernel in report["kernels"] if re.search("<[02468]>", kernel["kernel"])]
    assert [kernel["unchecked"] for kernel in unmasked] == [0] * 5, unmasked


@variants("plain", "pool", "pinned", "managed", "mapped-range", "children", "capture")
def test_one_bad_launch_is_found(bench: Bench, variant: str) -> None:
    findings, coverage, _ = story(bench, variant)
    found_the_root(findings)
    assert coverage["unchecked"] == 0 and coverage["scouted"] > 250, coverage


def test_flagged_launch_replays_from_its_capture(bench: Bench) -> None:
    story(bench, "plain")
    bench.fpwatch("replay", "--out", "again", "out")
    assert bench.findings("again") == bench.findings() == [("nan-born", "warning")]


@variants("threads", "reset")
def test_each_run_of_the_kernel_is_screened(bench: Bench, variant: str) -> None:
    findings, coverage, _ = story(bench, variant)
    assert [f["kind"] for f in findings] == ["nan-born"] and findings[0]["launches"] >= 2, findings
    assert coverage["scouted"] > 0.8 * coverage["launches"], coverage


def test_scouted_kernel_faults(bench: Bench) -> None:
    found_the_root(story(bench, "fault", "deadline=300")[0])


def test_program_replaces_itself(bench: Bench) -> None:
    bench.watch([bench.program("stories"), "exec"])
    bench.await_coverage_line()
    assert bench.findings() == [("nan-born", "warning")]


def test_scout_waits_behind_a_kernel_that_waits_for_another(bench: Bench) -> None:
    findings, coverage, said = story(bench, "waiting", "deadline=200")
    assert findings == [] and coverage["unchecked"] > 0, said
    assert (bench.folder / "stdout").read_text().startswith("released 1\n")


def test_kernel_without_a_scout_is_scanned(bench: Bench) -> None:
    findings, coverage, _ = story(bench, "unscoutable")
    found_the_root(findings)
    assert coverage["scouted"] == 0 and coverage["scanned"] == coverage["unchecked"] > 50, coverage
    assert "hand each other values" in (bench.folder / "out/report.txt").read_text()


def test_scan_is_a_screen_for_a_kernel_that_hides_nothing(bench: Bench) -> None:
    findings, coverage, _ = story(bench, "plain-to-see")
    found_the_root(findings)
    assert coverage["unchecked"] == 0 and coverage["scouted"] > 250, coverage


def test_harmless_flags_that_stay_in_place_leave_launches_screened(bench: Bench) -> None:
    findings, coverage, _ = story(bench, "fixed-mask")
    assert findings == [] and coverage["unchecked"] == 0 and coverage["scouted"] > 40, coverage


def test_harmless_flags_that_move_are_muted_and_counted_as_unchecked(bench: Bench) -> None:
    findings, coverage, _ = story(bench, "moving-mask")
    assert findings == [] and coverage["scouted"] == 0 and coverage["unchecked"] > 40, coverage
    assert "a flag that was muted" in (bench.folder / "out/report.txt").read_text()


@variants("skip=ro?t", "kernels=other,absent", "launches=101-", "launches=1-99", "pause")
def test_launch_is_left_out(bench: Bench, variant: str) -> None:
    findings, coverage, _ = story(bench, "pause") if variant == "pause" else story(bench, "plain", variant)
    left_out = {"launches=101-": 100, "launches=1-99": 201, "pause": 10}.get(variant, ROOT_LAUNCHES)
    assert findings == [] and (coverage["launches"], coverage["unchecked"]) == (ROOT_LAUNCHES, left_out), coverage


def test_check_counts_findings(bench: Bench) -> None:
    assert re.findall(r"findings: (\d+)", story(bench, "check")[2]) == ["0", "1"]


@simulated
@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="no core to spare")
def test_scouts_are_compiled_ahead_and_a_first_launch_is_still_seen(bench: Bench) -> None:
    cache = bench.folder / "compiled"
    findings, coverage, _ = story(bench, "many-kernels", SIMULATED_COMPILER_CACHE=str(cache))
    assert [(f["kind"], f["launch"]) for f in findings] == [("nan-dropped", 1)], findings
    assert (coverage["launches"], coverage["unchecked"]) == (56, 0), coverage
    log = cache.read_text()
    assert sum(f"found module {key}" in log for key in re.findall(r"compiled library (\w+)", log)) >= 13, log


@simulated
def test_nothing_is_compiled_ahead_for_a_few_kernels(bench: Bench) -> None:
    cache = bench.folder / "compiled"
    found_the_root(story(bench, "plain", SIMULATED_COMPILER_CACHE=str(cache))[0])
    assert "compiled module" in cache.read_text() and "library" not in cache.read_text()
