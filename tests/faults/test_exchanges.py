"""Kernels that exchange data with other ranks."""

from pathlib import Path
from typing import Any

from harness import Bench, Result, line_of, serious, variants

STEPS, FAULTY_STEP = 6, 4
RANK = 'RANK={} WORLD_SIZE=2 "$0" "$@"'
BOTH = f"{RANK.format(1)} & {RANK.format(0)} && wait $!"


def run(bench: Bench, how: str, story: str) -> Result:
    """Each rank is a command of its own, as on two hosts."""
    watch = bench.build / "fpwatch", "run", "--out=rank%r", "--deadline=20000"
    result = bench.run("sh", "-c", BOTH, *watch, bench.program("ranks"), how, story)
    assert result.status == 0, result
    return result


def exchange_in(report: dict[str, Any]) -> Any:
    return next(kernel for kernel in report["kernels"] if kernel["kernel"].startswith("sum_over_ranks"))


@variants("remote", "plain")
def test_healthy_ranks_are_clean(bench: Bench, variant: str) -> None:
    result = run(bench, variant, "healthy")
    assert result.stdout == "-24 24\n"
    for report in bench.report("rank0"), bench.report("rank1"):
        assert (report["outcome"], report["findings"], exchange_in(report)["scanned"]) == ("clean", [], STEPS), result


@variants("remote", "plain")
def test_nan_says_that_it_arrived_and_merge_names_its_rank(bench: Bench, variant: str) -> None:
    result = run(bench, variant, "nan")
    assert result.stdout == "-24 nan\n"
    [arrival] = serious(bench.report("rank0"))
    assert (arrival["severity"], arrival["launch"], arrival["arrived"]) == ("error", FAULTY_STEP, True), result
    assert arrival["message"] == "a NaN arrived from another rank" and not bench.report("rank0")["gaps"]
    [origin] = serious(bench.report("rank1"))
    assert (origin["severity"], origin["sent"]["launch"]) == ("warning", FAULTY_STEP), result

    said = bench.fpwatch("merge", "--out=out", "rank0", "rank1")
    [merged] = serious(bench.report())
    assert (merged["kind"], merged["severity"], merged["line"]) == ("nan-born", "error", line_of("ranks.cu", "sqrtf"))
    assert {"label": "born", "text": "on rank 1"} in merged["details"], said
    assert merged["path"][-1]["text"] == "it arrived on rank 0" and merged["chain"][-1]["id"] == arrival["id"]


def test_capture_shows_the_arrival_again(bench: Bench) -> None:
    run(bench, "remote", "nan")
    [arrival] = serious(bench.report("rank0"))
    [again] = serious(bench.replay(Path("rank0", arrival["capture"])))
    assert (again["id"], again["message"], again["severity"]) == (arrival["id"], arrival["message"], "error")


def test_infinity_that_arrives_is_only_a_note(bench: Bench) -> None:
    result = run(bench, "remote", "mask")
    findings = [(f["kind"], f["severity"], f.get("arrived")) for f in bench.report("rank0")["findings"]]
    assert findings == [("inf-born", "note", True)], result


def test_what_another_stream_writes_meanwhile_has_not_arrived(bench: Bench) -> None:
    result = run(bench, "remote", "beside")
    assert (bench.report("rank0")["outcome"], bench.report("rank0")["findings"]) == ("clean", []), result
