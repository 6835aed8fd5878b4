"""One command, one verdict: many processes, their folders, their terminal and their signals."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import SECONDS_MAX, Bench, Result, incomplete, simulated, variants

FOUND = [("reduction-identity", "error")]
WAYS = variants("run", "preload")


def command(bench: Bench, story: str) -> str:
    return shlex.join(bench.driver_program(story))


def watch(bench: Bench, way: str, options: str, *words: str, **variables: str) -> Result:
    (bench.folder / "tmp").mkdir(exist_ok=True)
    variables |= {"FPWATCH_OPTIONS": options, "TMPDIR": str(bench.folder / "tmp")}
    if way == "run":
        result = bench.fpwatch("run", *words, **variables)
    else:
        result = bench.run(*words, LD_PRELOAD=str(bench.build / "libfpwatch.so"), **variables)
    assert not list(bench.folder.glob("tmp/fpwatch*"))
    return result


def summaries(result: Result) -> list[str]:
    return [line for line in result.stderr.splitlines() if " only screened " in line]


@WAYS
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_every_process_keeps_its_report(bench: Bench, variant: str, shell: str) -> None:
    script = f"{command(bench, 'plain')}; {command(bench, 'correct')}; true"
    result = watch(bench, variant, "out=out:exitcode=3", shell, "-c", script)
    assert result.status == 3 and result.stderr.count("[reduction-identity]") == 1
    assert summaries(result)[-1].startswith("fpwatch: 1 error in 2 processes. 2 launches") and bench.findings() == FOUND
    assert variant == "preload" or len(summaries(result)) == 1
    own = sorted(bench.findings(str(each)) for each in bench.folder.glob("out/fpwatch.driver_program.*"))
    assert own == [[], FOUND] and (bench.folder / bench.report()["findings"][0]["capture"]).exists()
    assert "1 error in 2 processes" in bench.fpwatch("merge", "out").stderr
    assert "[reduction-identity]" in bench.fpwatch("replay", "out").stderr


@WAYS
def test_status_is_the_commands_own_unless_that_is_0(bench: Bench, variant: str) -> None:
    faulty, correct = command(bench, "plain"), command(bench, "correct")
    assert watch(bench, variant, "exitcode=3", "sh", "-c", f"{faulty}; exit 9").status == 9
    assert watch(bench, variant, "exitcode=3", "sh", "-c", f"{correct}; true").status == 0
    assert watch(bench, variant, "", "sh", "-c", f"{faulty}; true").status == 0


@WAYS
def test_child_that_is_killed_is_waited_for(bench: Bench, variant: str) -> None:
    result = watch(bench, variant, "out=out:exitcode=3", "sh", "-c", f"{command(bench, 'killed')}; true")
    assert result.status == 3 and bench.findings() == FOUND and not bench.report()["gaps"]


@WAYS
def test_findings_reach_the_terminal_and_no_tests_capture(bench: Bench, variant: str) -> None:
    (bench.folder / "test_it.py").write_text(
        "import ctypes, subprocess\n"
        "def test_child():\n"
        f"    assert subprocess.run({bench.driver_program('plain')}, capture_output=True).stderr == b''\n"
        "def test_own(capfd):\n"
        f"    words = [each.encode() for each in {bench.driver_program('awaits-nothing')}]\n"
        f"    program = ctypes.CDLL('{bench.program('driver_program.so')}')\n"
        "    program.main(len(words), (ctypes.c_char_p * len(words))(*words))\n"
        "    assert capfd.readouterr().err == ''\n"
    )
    for selection in ("own", "child"):
        pytest_words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", selection, "test_it.py"]
        result = watch(bench, variant, "exitcode=3", *pytest_words)
        assert "1 passed" in result.stdout and result.stderr.count("[reduction-identity]") == 1, result
        assert result.status == 3


@WAYS
def test_relative_paths_start_where_the_command_was_typed(bench: Bench, variant: str) -> None:
    (bench.folder / "elsewhere").mkdir()
    (bench.folder / "rules").write_text("kind: reduction-identity\n")
    for last in ("exec", ""):
        script = f"cd elsewhere && {last} {command(bench, 'succeeds')}; true"
        assert watch(bench, variant, "out=out:suppressions=rules:exitcode=3", "sh", "-c", script).status == 0
        assert bench.report()["suppressed"] == 1 and not list(bench.folder.glob("elsewhere/*"))


@simulated
@WAYS
def test_rank_with_no_kernels_is_no_gap_and_a_lost_one_is(bench: Bench, variant: str) -> None:
    ranks = f"export WORLD_SIZE=3; RANK=0 sh -c true; RANK=1 {command(bench, 'correct')}"
    whole = watch(
        bench, variant, "out=out:exitcode=3", "sh", "-c", f"{ranks}; RANK=2 {command(bench, 'correct')}; true"
    )
    assert whole.status == 0 and "no errors or warnings in 3 processes" in whole.stderr, whole
    assert bench.fpwatch("merge", "--exitcode=3", "out").status == 0
    lacking = watch(bench, variant, "out=out:exitcode=3", "sh", "-c", f"{ranks}; true")
    for result in (lacking, bench.fpwatch("merge", "--exitcode=3", "out")):
        assert result.status == 3 and "incomplete: rank 2 of 3 left no report" in summaries(result)[-1]


@simulated
def test_launcher_of_one_host_expects_only_its_own_ranks(bench: Bench) -> None:
    rank = f"WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 {command(bench, 'correct')}"
    assert watch(bench, "run", "out=out:exitcode=3", "sh", "-c", f"RANK=2 {rank}; RANK=3 {rank}; true").status == 0
    assert not (bench.folder / "out/report.json").exists()
    incomplete(bench.fpwatch("merge", "out"), "rank 0 of 4 left no report, nor did 1 more")
    incomplete(watch(bench, "run", "", "sh", "-c", f"RANK=2 {rank}; true"), "1 of this host's 2 ranks")


@simulated
def test_open_mpi_under_one_command(bench: Bench) -> None:
    if not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3", *bench.driver_program("succeeds")]
    result = watch(bench, "run", "out=out:exitcode=3", *mpirun)
    assert result.status == 3 and len(summaries(result)) == 1 and "in 3 of 3 processes: ranks 0-2" in result.stderr


def run_ranks(bench: Bench, story: str, size: int, *ranks: int) -> None:
    for rank in ranks:
        watch(bench, "run", "out=out", *bench.driver_program(story), RANK=str(rank), WORLD_SIZE=str(size))


@simulated
def test_earlier_job_is_never_taken_for_this_one(bench: Bench) -> None:
    def merged() -> str:
        return bench.fpwatch("merge", "out").stderr.splitlines()[-1]

    run_ranks(bench, "correct", 3, 0, 1, 2)
    assert "no errors or warnings in 3 processes" in merged()
    shutil.copytree(bench.folder / "out", bench.folder / "baseline")
    run_ranks(bench, "correct", 3, 0, 1)
    assert "rank 2 of 3 left no report" in merged()
    watch(bench, "run", "out=out", *bench.driver_program("plain"))
    assert "1 error. 1 launch" in merged() and bench.fpwatch("diff", "baseline", "out").status == 1
    run_ranks(bench, "correct", 2, 0, 1)
    assert "no errors or warnings in 2 processes" in merged()
    watch(bench, "run", "out=out", "sh", "-c", f"{command(bench, 'plain')}; {command(bench, 'plain')}")
    watch(bench, "run", "out=out", "sh", "-c", f"{command(bench, 'correct')}; {command(bench, 'correct')}")
    assert "no errors or warnings in 2 processes" in merged()


@simulated
def test_folders_that_the_user_named_are_all_merged(bench: Bench) -> None:
    watch(bench, "run", "out=out/first", "sh", "-c", f"{command(bench, 'plain')}; {command(bench, 'correct')}")
    watch(bench, "run", "out=out/second", *bench.driver_program("correct"))
    assert "1 error in 3 processes" in bench.fpwatch("merge", "out").stderr


@simulated
def test_folders_named_by_pid_are_merged_by_command(bench: Bench) -> None:
    for last in ("correct", "plain"):
        watch(bench, "run", "out=out/%p", "sh", "-c", f"{command(bench, 'correct')}; {command(bench, last)}")
    assert "1 error in 2 processes" in bench.fpwatch("merge", "out").stderr
    watch(bench, "run", "out=out/%p", *bench.driver_program("correct"))
    refusal = bench.fpwatch("merge", "out")
    assert refusal.status == 2 and "several commands" in refusal.stderr
    assert "1 error in 5 processes" in bench.fpwatch("merge", *bench.folder.glob("out/*")).stderr


@simulated
def test_inner_command_tells_the_outer(bench: Bench) -> None:
    inner = f"{bench.build}/fpwatch run {command(bench, 'plain')} 2>inner; true"
    result = watch(bench, "run", "exitcode=3", "sh", "-c", inner)
    assert (
        result.status == 3 and "1 error." in summaries(result)[0] and "1 error." in (bench.folder / "inner").read_text()
    )


@simulated
def test_run_works_without_a_temporary_folder(bench: Bench) -> None:
    result = bench.fpwatch("run", "--exitcode=3", *bench.driver_program("succeeds"), TMPDIR="/absent")
    assert result.status == 3 and len(summaries(result)) == 1


COUNTS_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(signal.SIGUSR1, lambda *_: seen.append(1))
print(flush=True)
sys.stdin.readline()
print(len(seen), flush=True)
time.sleep(100)
"""


@simulated
@variants("process", "group", "both")
def test_signal_reaches_the_command_once(bench: Bench, variant: str) -> None:
    words = [str(bench.build / "fpwatch"), "run", sys.executable, "-c", COUNTS_SIGNALS]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as run:
        assert run.stdin and run.stdout and run.stdout.readline()
        time.sleep(0.3)
        if variant != "group":
            run.send_signal(signal.SIGUSR1)
        if variant != "process":
            os.killpg(run.pid, signal.SIGUSR1)
        time.sleep(0.5)
        run.stdin.close()
        assert run.stdout.readline() == b"1\n"
        run.terminate()
        assert run.wait(SECONDS_MAX) == -signal.SIGTERM


@simulated
def test_killing_run_kills_the_command(bench: Bench) -> None:
    words = [str(bench.build / "fpwatch"), "run", "sh", "-c", "echo $$; exec sleep 100"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(bench.folder)}) as run:
        assert run.stdout
        maps = Path(f"/proc/{int(run.stdout.readline())}/maps")
        run.kill()
        assert run.stdout.read() == b"" and not (maps.exists() and maps.read_text())
