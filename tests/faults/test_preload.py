"""The preloaded library: its reports, and every way in which it can fail to start or lose its engine."""

import os
import shutil
import socket

from harness import Bench, line_of, one_line, test

FOUND = [("reduction-identity", "error")]


@test()
def found_by_name_on_the_loaders_path(bench: Bench) -> None:
    path = f"{bench.build}:" + (os.environ.get("LD_LIBRARY_PATH", "") if bench.gpu else f"{bench.build}/faults/mock")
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


@test()
def clean_run_leaves_only_the_coverage_line(bench: Bench) -> None:
    one_line(bench.watch(bench.driver_program("correct"), ""), "no errors or warnings. 1 launch: 1 replayed")
    assert not list(bench.folder.glob("fpwatch.*"))


@test("findings", "all")
def capture_replays_to_the_same_findings(bench: Bench, variant: str) -> None:
    bench.watch(bench.driver_program("plain"), f"out=out:capture={variant}")
    assert bench.fpwatch("replay", "--out", "again", "out").status == 0
    live, again = ([f | {"capture": ""} for f in bench.report(name)["findings"]] for name in ("out", "again"))
    assert live == again and bench.findings() == FOUND


@test()
def capture_none_records_nothing(bench: Bench) -> None:
    bench.watch(bench.driver_program("plain"), "out=out:capture=none")
    assert bench.findings() == FOUND and not list(bench.folder.glob("out/*.fpw"))


@test("sample", "all")
def every_launch_is_counted(bench: Bench, variant: str) -> None:
    bench.watch(bench.driver_program("many"), f"out=out:capture=all:replay={variant}")
    coverage = bench.report()["coverage"]
    assert coverage["launches"] == 1000 and coverage["exact"] == (1000 if variant == "all" else 14), coverage
    bench.fpwatch("replay", "--out", "again", "out")
    assert bench.report("again")["coverage"] == coverage


@test()
def folder_name_has_rank_and_host(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), "out=a b/%h.%r.%%.%p", OMPI_COMM_WORLD_RANK="12")
    assert len(list(bench.folder.glob(f"a b/{socket.gethostname()}.12.%.[0-9]*/report.json"))) == 1


@test()
def no_driver(bench: Bench) -> None:
    (bench.folder / "libcuda.so.1").touch()  # hides a real one
    one_line(bench.watch(bench.driver_program("plain"), LD_LIBRARY_PATH=str(bench.folder)), "no CUDA driver")


@test()
def no_cupti(bench: Bench) -> None:
    one_line(bench.watch(bench.driver_program("plain"), f"cupti={bench.folder}/missing.so"), "CUPTI")


@test()
def missing_engine(bench: Bench) -> None:
    alone = shutil.copy(bench.build / "libfpwatch.so", bench.folder)
    one_line(bench.watch(bench.driver_program("plain"), preload=str(alone)), "the engine, fpwatch, is neither")


@test()
def another_tool_is_injected(bench: Bench) -> None:
    result = bench.watch(bench.driver_program("plain"), CUDA_INJECTION64_PATH="libm.so.6")
    one_line(result, "another tool is already injected")


@test(gpu=False)
def another_tool_has_cupti(bench: Bench) -> None:
    one_line(bench.watch(bench.driver_program("plain"), MOCK_TAKEN="1"), "another tool is already using CUPTI")


@test("colour=red", "capture=some", "threads=-1", "out=%q")
def bad_option(bench: Bench, variant: str) -> None:
    one_line(bench.watch(bench.driver_program("plain"), variant), variant.split("=")[0] + "=")


@test()
def unwritable_folder(bench: Bench) -> None:
    (bench.folder / "file").touch()
    one_line(bench.watch(bench.driver_program("plain"), "out=file/out"), "cannot write to file/out: Not a directory")


@test()
def disk_is_full(bench: Bench) -> None:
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
    assert said.count("cannot write out/report.json") == 1 and "[reduction-identity]" in said, said


@test()
def file_size_is_limited(bench: Bench) -> None:
    one_line(bench.watch(["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *bench.driver_program("plain")]), "too large")


@test(gpu=False)
def no_gpu_memory_for_a_scout(bench: Bench) -> None:
    """The mock has none to give."""
    said = bench.watch(bench.driver_program("many")).stderr
    assert said.count("the driver did not load its scout") == 1, said


@test()
def shell_is_left_alone(bench: Bench) -> None:
    result = bench.watch(["sh", "-c", "printf '%s\\n' b a | sort; exit 3"])
    assert (result.status, result.stdout, result.stderr) == (3, "a\nb\n", "")
    assert not (bench.folder / "out").exists()


@test()
def program_started_by_a_shell(bench: Bench) -> None:
    result = bench.watch(["sh", "-c", '"$@"; echo $?', "sh", *bench.driver_program("plain")])
    assert bench.findings() == FOUND and result.stderr.count(" unchecked.") == 1


@test()
def program_waits_for_all_its_children(bench: Bench) -> None:
    result = bench.watch(bench.driver_program("children"))
    assert "1 child, then No child processes" in result.stdout and bench.findings() == FOUND


@test()
def killed_engine(bench: Bench) -> None:
    one_line(bench.watch(bench.driver_program("kill-engine")), "the engine has died")


@test(gpu=False)
def program_closes_our_descriptors(bench: Bench) -> None:
    assert "the program closed fpwatch's descriptors" in bench.watch(bench.driver_program("close-descriptors")).stderr
    bench.await_coverage_line()


@test("crash", "killed", "time-limit")
def report_outlives_the_program(bench: Bench, variant: str) -> None:
    assert bench.watch(bench.driver_program(variant)).status < 0
    bench.await_coverage_line()
    assert bench.findings() == FOUND and (bench.folder / "out/finding-1.fpw").exists()


@test(gpu=False)
def budget_too_small_to_count_launches_says_so_and_comes_back(bench: Bench) -> None:
    said = bench.watch(bench.driver_program("burst"), "out=out:overhead=10%").stderr
    assert said.count("too fast to count") == 1 and bench.report()["coverage"]["launches"] < 200000, said
    assert "no time to count" in (bench.folder / "out/report.txt").read_text()
    assert bench.findings() == [("reduction-identity", "error")]
