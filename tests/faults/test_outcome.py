"""A run that was not checked never passes, and never reads as clean."""

import json
import shutil

from harness import SIMULATED_DEADLINE_MS, Bench, incomplete, simulated, variants

FOUND = [("reduction-identity", "error")]
# Options and variables that keep a faulty program from being checked, and what the last line then says.
GAPS = {
    "misspelt option": ("replya=all", {}, "replya"),
    "bad value": ("replay=al", {}, "replay=sample|all"),
    "bad folder name": ("out=%q", {}, "% must be followed"),
    "missing suppressions": ("suppressions=absent", {}, "absent: No such file"),
    "no CUPTI": ("cupti=./absent.so", {}, "cannot be loaded"),
    "CUPTI is taken": ("", {"SIMULATED_TAKEN": "1"}, "already using CUPTI"),
    "another tool is injected": ("", {"CUDA_INJECTION64_PATH": "libm.so.6"}, "already injected"),
    "misspelt kernel": ("kernels=smalest", {}, "every launch was left out"),
    "window past the end": ("launches=1000-", {}, "every launch was left out"),
}


def preloaded(bench: Bench, options: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(bench.build / "libfpwatch.so"), "FPWATCH_OPTIONS": options}


@simulated
@variants(*GAPS)
def test_gap_fails_and_is_in_every_report(bench: Bench, variant: str) -> None:
    options, variables, words = GAPS[variant]
    result = bench.run(
        *bench.driver_program("succeeds"), **preloaded(bench, f"out=out:{options}:exitcode=3"), **variables
    )
    assert (result.status, result.stdout) == (3, "3.40282e+38\nat exit\n")
    incomplete(result, words)
    if "out=" in options:
        return
    assert bench.report()["outcome"] == "incomplete" and words in bench.report()["gaps"][0]["text"]
    for text in ((bench.folder / f"out/report.{format}").read_text() for format in ("txt", "html", "sarif")):
        assert "incomplete: " in text and "no errors or warnings" not in text
    (invocation,) = json.loads((bench.folder / "out/report.sarif").read_text())["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"] and invocation["properties"]["outcome"] == "incomplete"
    assert bench.fpwatch("merge", "--exitcode=3", "out").status == 3


@simulated
@variants(*GAPS)
def test_gap_in_one_process_fails_the_command(bench: Bench, variant: str) -> None:
    options, variables, words = GAPS[variant]
    settings = [f"{name}={value}" for name, value in ({"FPWATCH_OPTIONS": options} | variables).items()]
    script = f'env {" ".join(settings)} "$@" succeeds; "$@" correct; true'
    result = bench.fpwatch("run", "--exitcode=3", "sh", "-c", script, "sh", *bench.driver_program("")[:-1])
    # What the user left out is no gap, once another process has been checked.
    assert result.status == (0 if "left out" in words else 3), result
    if result.status:
        incomplete(result, words)


def test_unwritable_folder_is_a_gap_and_the_program_is_still_checked(bench: Bench) -> None:
    (bench.folder / "file").touch()
    result = bench.watch(bench.driver_program("plain"), "out=file/out")
    incomplete(result, "cannot write to file/out: Not a directory")
    assert "[reduction-identity]" in result.stderr


@simulated
def test_old_cupti_is_a_gap(bench: Bench) -> None:
    incomplete(bench.watch(bench.driver_program("correct"), SIMULATED_OLD_CUPTI="1"), "CUPTI is too old")


def test_command_that_launches_nothing_is_incomplete(bench: Bench) -> None:
    bench.fpwatch("run", "--out=out", *bench.driver_program("correct"))
    result = bench.fpwatch("run", "--exitcode=3", "--out=out", "true")
    incomplete(result, "no kernel was launched")
    assert (result.status, bench.report()["outcome"]) == (3, "incomplete")
    assert bench.fpwatch("run", "true").status == 0


@simulated
def test_kernel_that_was_never_watched_is_a_gap(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), "out=out:capture=all")
    report = bench.report()
    unwatched = report["kernels"][0] | {"symbol": "other", "exact": 0, "unchecked": 1}
    for reason, outcome in (("it is odd", "incomplete"), ("the option kernels or skip left it out", "clean")):
        kernels = [*report["kernels"], unwatched | {"reasons": [{"text": reason, "launches": 1}]}]
        (bench.folder / "odd.json").write_text(json.dumps(report | {"kernels": kernels}))
        bench.fpwatch("merge", "--out=all", "odd.json")
        assert bench.report("all")["outcome"] == outcome


@simulated
def test_gap_is_kept_in_a_capture_and_stops_diff(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), "out=old")
    bench.watch(bench.driver_program("correct"), "out=new:capture=all", SIMULATED_TAKEN="1")
    incomplete(bench.fpwatch("replay", "new"), "already using CUPTI")
    result = bench.fpwatch("diff", "old", "new")
    assert result.status == 2 and "the new run is incomplete" in result.stderr


def test_missing_engine_fails(bench: Bench) -> None:
    alone = {"LD_PRELOAD": str(shutil.copy(bench.build / "libfpwatch.so", bench.folder))}
    result = bench.run(*bench.driver_program("succeeds"), **preloaded(bench, "exitcode=3") | alone)
    assert result.status == 3 and "incomplete: the engine, fpwatch, is neither" in result.stderr


@variants("starve-engine run", "starve-engine preload", "kill-engine-later run", "kill-engine-later preload")
def test_lost_engine_has_written_what_it_found(bench: Bench, variant: str) -> None:
    story, way = variant.split()
    if way == "run":
        result = bench.fpwatch("run", "--out=out", *bench.driver_program(story))
    else:
        result = bench.watch(bench.driver_program(story))
    incomplete(result, "ran out of memory" if story == "starve-engine" else "the engine has died")
    assert result.stderr.count("[reduction-identity]") == 1 and result.status == 7
    assert bench.findings() == FOUND and bench.report()["gaps"]


@simulated
def test_every_launch_is_counted_under_a_budget(bench: Bench) -> None:
    bench.watch(bench.driver_program("burst"), f"out=out:overhead=25%:deadline={SIMULATED_DEADLINE_MS}")
    report = bench.report()
    assert report["coverage"]["launches"] == 200001 > report["coverage"]["unchecked"] > 100000
    assert bench.findings() == FOUND and not report["gaps"]
