"""What fpwatch must never do to a program, to its user's files, or to their data."""

import re
import shutil
import stat
from pathlib import Path

from harness import HERE, Bench, incomplete, simulated, variants

FOUND = [("reduction-identity", "error")]
OWN_FILES = ["report.txt", "report.html", "report.json", "report.sarif", "finding-1.fpw", "all.fpw"]


def cupti_of(bench: Bench) -> str:
    folders = [Path("/usr/local/cuda", each) for each in ("lib64", "extras/CUPTI/lib64")]
    folders = folders if bench.gpu else [bench.build / "simulated"]
    return str(next(path for folder in folders for path in sorted(folder.glob("libcupti.so.*"))))


def test_scout_stops_when_a_later_launch_aliases_its_arguments(bench: Bench) -> None:
    assert bench.watch([bench.program("hazards"), "aliased"]).stdout == "2 cudaSuccess\n"
    coverage = bench.report()["coverage"]
    assert 20 < coverage["scouted"] <= 32 and coverage["unchecked"] == 0, coverage
    assert bench.report()["outcome"] == "clean"


def test_launch_in_which_the_scout_stops_is_still_screened(bench: Bench) -> None:
    bench.watch([bench.program("hazards"), "aliased-faulty"])
    assert bench.findings() == [("nan-born", "error")]


def test_refused_launch_is_neither_scouted_nor_counted(bench: Bench) -> None:
    assert bench.watch([bench.program("hazards"), "refused"]).stdout == "111\n2 cudaSuccess\n"
    assert (bench.report()["outcome"], bench.report()["coverage"]["launches"]) == ("clean", 40)


def test_kernel_that_waits_for_the_host_costs_one_deadline(bench: Bench) -> None:
    result = bench.watch([bench.program("hazards"), "gates", "2900"], "out=out:deadline=3000")
    assert "slow rounds: 1\n" in result.stderr, result
    incomplete(result, "before the deadline")
    assert bench.findings() == [("nan-born", "error")]


@variants("subscribes", "subscribes-first", "records")
def test_profiler_and_fpwatch_share_cupti(bench: Bench, variant: str) -> None:
    result = bench.watch([bench.program("hazards"), variant, cupti_of(bench)], f"out=out:cupti={cupti_of(bench)}")
    assert re.search(r"^000000\n.*saw 4[01] launches and 0 frees", result.stdout, re.S), result
    report = bench.report()
    assert bench.findings() == [("nan-born", "error")] and report["coverage"]["launches"] == 42
    assert report["coverage"]["unchecked"] == (40 if variant == "records" else 0)
    assert ["profiler" in gap["text"] for gap in report["gaps"]] == ([True] if variant == "records" else [])


def test_tool_that_takes_cupti_unseen_leaves_a_gap(bench: Bench) -> None:
    result = bench.watch([bench.program("hazards"), "takes-cupti", cupti_of(bench)], f"out=out:cupti={cupti_of(bench)}")
    incomplete(result, "took CUPTI away")


def test_memory_is_flat_when_modules_come_and_go(bench: Bench) -> None:
    said = bench.watch(bench.driver_program("churn")).stderr
    grown = re.search(r"grew by (-?\d+) kB", said)
    assert grown and int(grown[1]) < 8000, said
    assert bench.report()["coverage"]["scouted"] > 100


def test_capture_outlives_its_module(bench: Bench) -> None:
    bench.watch(bench.driver_program("unloads"))
    bench.fpwatch("replay", "--out=again", "out")
    assert bench.findings("again") == bench.findings() == FOUND


@simulated
@variants(*OWN_FILES)
def test_users_file_is_never_replaced(bench: Bench, variant: str) -> None:
    mine = bench.folder / "out" / variant
    mine.parent.mkdir()
    mine.write_text('{"format": 1, "findings": "of the third quarter"}\n')
    before = mine.read_text()
    twice = ["sh", "-c", '"$@"; "$@"', "sh", *bench.driver_program("plain")]
    for command in (bench.driver_program("plain"), twice):
        said = bench.fpwatch("run", "--out=out", "--capture=all", *command).stderr
        assert bench.findings(said.split("Report: ")[1].removesuffix("/report.html\n")) == FOUND
    assert bench.fpwatch("merge", "--exitcode=3", "out").status == 3
    refusal = bench.fpwatch("replay", "--out=out", HERE.parents[1] / "examples/minimum.fpw")
    assert refusal.status == 2 and f"did not write the {variant}" in refusal.stderr
    assert mine.read_text() == before


@simulated
def test_link_in_the_folder_is_not_followed_or_replaced(bench: Bench) -> None:
    bench.watch(bench.driver_program("plain"), "out=kept")
    (bench.folder / "out").mkdir()
    (bench.folder / "out/report.json").symlink_to("../kept/report.json")
    bench.watch(bench.driver_program("correct"))
    assert (bench.folder / "out/report.json").is_symlink() and bench.findings("kept") == FOUND


@simulated
def test_reports_of_an_earlier_release_are_replaced(bench: Bench) -> None:
    (bench.folder / "out").mkdir()
    for name, released in (("report.json", "ptx.json"), ("finding-1.fpw", "ptx.fpw")):
        shutil.copy(HERE.parent / "released/1" / released, bench.folder / "out" / name)
    bench.watch(bench.driver_program("correct"))
    assert bench.report()["outcome"] == "clean" and not list(bench.folder.glob("out/*.fpw"))


@simulated
def test_everything_written_is_private(bench: Bench) -> None:
    twice = ["sh", "-c", '"$@"; "$@"', "sh", *bench.driver_program("plain")]
    bench.run("sh", "-c", 'umask 0; exec "$@"', "sh", bench.build / "fpwatch", "run", "--out=a/b", *twice)
    written = [bench.folder / "a", *bench.folder.glob("a/**/*")]
    assert len(written) == 4 + 4 + 2 * 5
    assert {stat.S_IMODE(each.stat().st_mode) for each in written} == {0o600, 0o700}
