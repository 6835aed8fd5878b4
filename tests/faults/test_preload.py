"""The preloaded library: its reports, and every way in which it can fail to start or lose its engine."""

import os
import shutil
import socket

from harness import Bench, incomplete, line_of, one_line, simulated, variants

FOUND = [("reduction-identity", "error")]


def test_found_by_name_on_the_loaders_path(bench: Bench) -> None:
    path = f"{bench.build}:" + (os.environ.get("LD_LIBRARY_PATH", "") if bench.gpu else f"{bench.build}/simulated")
    result = bench.watch(bench.driver_program("plain"), "", "libfpwatch.so", LD_LIBRARY_PATH=path)
    (folder,) = bench.folder.glob("fpwatch.driver_program.*")
    assert result.stdout == "3.40282e+38\n" and result.status == 7
    assert result.stderr.splitlines()[-1] == (
        "fpwatch: 1 error. 1 launch: 1 replayed, 0 only screened for special values, 0 unchecked. "
        f"Report: {folder.name}/report.html"
    )
    assert result.stderr.count("-lineinfo") == 1
    assert {file.name for file in folder.iterdir()} == {
        "finding-1.fpw",
        *(f"report.{format}" for format in ("txt", "html", "json", "sarif")),
    }
    assert (folder / "finding-1.fpw").stat().st_mode & 0o777 == 0o600
    read_by = bench.report(folder.name)["findings"][0]["read_by"]
    assert (read_by["call"], read_by["line"]) == ("cuMemcpyDtoH", line_of("driver_program.c", "host reads it here"))


def test_clean_run_leaves_only_the_coverage_line(bench: Bench) -> None:
    one_line(bench.watch(bench.driver_program("correct"), ""), "no errors or warnings. 1 launch: 1 replayed")
    assert not list(bench.folder.glob("fpwatch.*"))


@variants("findings", "all")
def test_capture_replays_to_the_same_findings(bench: Bench, variant: str) -> None:
    bench.watch(bench.driver_program("plain"), f"out=out:capture={variant}")
    assert bench.fpwatch("replay", "--out", "again", "out").status == 0
    live, again = ([f | {"capture": ""} for f in bench.report(name)["findings"]] for name in ("out", "again"))
    assert live == again and bench.findings() == FOUND


def test_capture_none_records_nothing(bench: Bench) -> None:
    bench.watch(bench.driver_program("plain"), "out=out:capture=none")
    assert bench.findings() == FOUND and not list(bench.folder.glob("out/*.fpw"))


@variants("sample", "all")
def test_every_launch_is_counted(bench: Bench, variant: str) -> None:
    bench.watch(bench.driver_program("many"), f"out=out:capture=all:replay={variant}")
    coverage = bench.report()["coverage"]
    assert coverage["launches"] == 1000 and coverage["exact"] == (1000 if variant == "all" else 14), coverage
    bench.fpwatch("replay", "--out", "again", "out")
    assert bench.report("again")["coverage"] == coverage


def test_folder_name_has_rank_and_host(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), "out=a b/%h.%r.%%.%p", OMPI_COMM_WORLD_RANK="12")
    assert len(list(bench.folder.glob(f"a b/{socket.gethostname()}.12.%.[0-9]*/report.json"))) == 1


def test_no_driver(bench: Bench) -> None:
    (bench.folder / "libcuda.so.1").touch()  # hides a real one
    path = f"{bench.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    incomplete(bench.watch(bench.driver_program("plain"), LD_LIBRARY_PATH=path), "no CUDA driver")


def test_disk_is_full(bench: Bench) -> None:
    shutil.copy(bench.build / "libfpwatch.so", bench.folder)
    engine = bench.folder / "fpwatch"
    # Its output goes through a pipe, which has no size.
    engine.write_text(
        f'#!/bin/bash\nexec 2> >(cat >&2 3>&- 4>&- 5>&-)\nulimit -f 0\nexec "{bench.build}/fpwatch" "$@"\n'
    )
    engine.chmod(0o755)
    bench.watch(bench.driver_program("plain"), preload=str(bench.folder / "libfpwatch.so"))
    bench.await_coverage_line()
    said = (bench.folder / "stderr").read_text()
    assert said.count("incomplete: cannot write out/report.json") == 1 and "[reduction-identity]" in said, said


def test_file_size_is_limited(bench: Bench) -> None:
    incomplete(bench.watch(["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *bench.driver_program("plain")]), "too large")


@simulated
def test_no_gpu_memory_for_a_scout(bench: Bench) -> None:
    said = bench.watch(bench.driver_program("many"), SIMULATED_NO_PINNING="1").stderr
    coverage = bench.report()["coverage"]
    assert (coverage["scouted"], coverage["replayed"]) == (0, coverage["launches"]), said


def test_shell_is_left_alone(bench: Bench) -> None:
    result = bench.watch(["sh", "-c", "printf '%s\\n' b a | sort; exit 3"])
    assert (result.status, result.stdout, result.stderr) == (3, "a\nb\n", "")
    assert not (bench.folder / "out").exists()


def test_program_started_by_a_shell(bench: Bench) -> None:
    result = bench.watch(["sh", "-c", '"$@"; echo $?', "sh", *bench.driver_program("plain")])
    assert bench.findings() == FOUND and result.stderr.count(" unchecked.") == 1


def test_program_waits_for_all_its_children(bench: Bench) -> None:
    result = bench.watch(bench.driver_program("children"))
    assert "1 child, then No child processes" in result.stdout and bench.findings() == FOUND


def test_killed_engine(bench: Bench) -> None:
    incomplete(bench.watch(bench.driver_program("kill-engine")), "the engine has died")


@simulated
def test_program_closes_our_descriptors(bench: Bench) -> None:
    assert "the program closed fpwatch's descriptors" in bench.watch(bench.driver_program("close-descriptors")).stderr
    bench.await_coverage_line()


@variants("crash", "killed", "time-limit")
def test_report_outlives_the_program(bench: Bench, variant: str) -> None:
    assert bench.watch(bench.driver_program(variant)).status < 0
    bench.await_coverage_line()
    assert bench.findings() == FOUND and (bench.folder / "out/finding-1.fpw").exists()
