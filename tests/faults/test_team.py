"""What a team uses around a run: exit codes, suppressions, ids, the debugger, the terminal and clusters."""

import json
import os
import pty
import shutil
import signal
import subprocess

import pytest
from harness import HERE, SECONDS_MAX, Bench, line_of, one_line, simulated, variants

FOUND = [("reduction-identity", "error")]
EXAMPLE = HERE.parents[1] / "examples/minimum.fpw"


def run(bench: Bench, story: str, *flags: str, **variables: str) -> tuple[int, str, str]:
    result = bench.fpwatch("run", *flags, *bench.driver_program(story), **variables)
    return result.status, result.stdout, result.stderr


def test_exitcode_replaces_only_success(bench: Bench) -> None:
    assert run(bench, "succeeds", "--exitcode=42")[:2] == (42, "3.40282e+38\nat exit\n")
    assert run(bench, "succeeds")[0] == 0
    assert run(bench, "plain", "--exitcode=42")[0] == 7
    assert bench.fpwatch("replay", "--exitcode=5", EXAMPLE).status == 5


def test_written_suppressions_silence_the_same_run(bench: Bench) -> None:
    run(bench, "succeeds", "--out=first")
    (bench.folder / "rules").write_text(bench.fpwatch("suppress", "first").stdout)
    status, _, said = run(bench, "succeeds", "--out=out", "--suppressions=rules", "--exitcode=42")
    assert status == 0 and said.startswith("fpwatch: no errors or warnings, 1 suppressed. 1 launch"), said
    assert bench.findings() == [] and bench.report()["suppressed"] == 1 and not list(bench.folder.glob("out/*.fpw"))


@simulated
def test_bad_suppressions_are_named(bench: Bench) -> None:
    (bench.folder / "rules").write_text("kind: *\n\ncolour: red\n")
    one_line(bench.watch(bench.driver_program("plain"), "suppressions=rules"), "line 3: unknown keyword 'colour'")
    one_line(bench.fpwatch("replay", "--suppressions=missing", EXAMPLE), "missing: No such file")


@simulated
def test_diff_tells_new_from_old(bench: Bench) -> None:
    for story in ("plain", "correct", "succeeds"):
        run(bench, story, f"--out={story}")
    same, new, gone = (
        bench.fpwatch("diff", *pair.split()) for pair in ("plain succeeds", "correct plain", "plain correct")
    )
    assert (same.status, new.status, gone.status) == (0, 1, 0)
    assert same.stdout.startswith("0 new, 0 worse, 0 gone, 1 still there.")
    assert new.stdout.startswith("new   ") and gone.stdout.startswith("gone  ") and "[reduction-identity]" in new.stdout


@simulated
def test_any_step_of_a_chain_stands_for_it(bench: Bench) -> None:
    capture = HERE.parent / "cases/captures/nan_born.optimised.fpw"
    report = bench.replay(capture, out="now")
    (chain,) = (finding for finding in report["findings"] if finding["kind"] == "inf-born")
    (step,) = chain["chain"]
    assert (step["kind"], step["line"]) == ("nan-born", chain["line"] + 2)

    (bench.folder / "rules").write_text(f"kind: nan-born\nline: {step['line']}\n")
    left = bench.replay("--suppressions=rules", capture, out="suppressed")["findings"]
    assert [finding["id"] for finding in left] == [each["id"] for each in report["findings"] if each is not chain]

    chain.update(kind=step["kind"], id=step["id"], chain=[])
    (bench.folder / "before").mkdir()
    (bench.folder / "before/report.json").write_text(json.dumps(report))
    assert bench.fpwatch("diff", "before", "now").stdout.startswith("0 new, 0 worse, 0 gone")


def test_halt_ends_a_program_that_has_no_debugger(bench: Bench) -> None:
    status, printed, said = run(bench, "plain", "--halt=error", "--out=out")
    assert (status, printed) == (-signal.SIGTRAP, "") and "[reduction-identity]" in said
    bench.await_coverage_line()
    assert run(bench, "correct", "--halt=error")[:2] == (7, "1\n")


@simulated
def test_halt_shows_the_launch_in_gdb(bench: Bench) -> None:
    if not shutil.which("gdb"):
        pytest.skip("needs gdb")
    command = [f"{bench.build}/fpwatch", "run", "--halt=error", *bench.driver_program("plain")]
    result = bench.run(
        "gdb",
        "-nx",
        "-batch",
        "-ex=run",
        "-ex=bt",
        "-ex=continue",
        "--args",
        *command,
        FPWATCH_OPTIONS="out=out",
    )
    launch = line_of("driver_program.c", "NULL, arguments, NULL);")
    assert "SIGTRAP" in result.stdout and f"driver_program.c:{launch}\n" in result.stdout, result
    assert "exited with code 07" in result.stdout and bench.findings() == FOUND


def test_error_is_printed_while_the_program_runs(bench: Bench) -> None:
    said = run(bench, "awaits-error", "--out=out")[2]
    assert said.count("[reduction-identity]") == 1 and said.index("[reduction-identity]") < said.index("still running")


def on_terminal(bench: Bench, **variables: str) -> bytes:
    near, far = pty.openpty()
    environment = {"TERM": "xterm", **variables}
    subprocess.run([bench.build / "fpwatch", "replay", EXAMPLE], stderr=far, env=environment, timeout=SECONDS_MAX)
    os.close(far)
    with os.fdopen(near, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16)


@simulated
def test_colour_is_for_terminals_that_want_it(bench: Bench) -> None:
    assert b"\033[1;31merror: \033[m" in on_terminal(bench)
    assert b"\033" not in on_terminal(bench, NO_COLOR="1") + on_terminal(bench, TERM="dumb")
    assert "\033" not in bench.fpwatch("replay", EXAMPLE).stderr


@simulated
def test_trace_leads_from_the_input_to_the_store(bench: Bench) -> None:
    capture = HERE.parent / "cases/captures/nan_dropped.optimised.fpw"
    bench.fpwatch("replay", "--out=out", capture)
    finding = next(each for each in bench.report()["findings"] if "saturate" in each["message"])
    by_id, by_number = (bench.fpwatch("trace", capture, f"--finding={finding[key]}").stdout for key in ("id", "number"))
    steps = [line for line in by_id.splitlines() if line.startswith("  #")]
    (cause,) = (step for step in steps if step.endswith("<- the cause"))
    assert by_id == by_number and f"nan_dropped.cu:{finding['line']} " in cause and "saturate(nan) = 0" in cause, by_id
    assert any("0 / 0 = nan" in step for step in steps) and "store 0 at" in steps[-1], by_id
    assert "shows no finding 999, but these" in bench.fpwatch("trace", capture, "--finding=999").stderr


@simulated
def test_trace_follows_an_infinity_through_a_long_sum(bench: Bench) -> None:
    capture = HERE.parent / "cases/captures/nan_born.optimised.fpw"
    bench.fpwatch("replay", "--out=out", capture)
    (finding,) = (each for each in bench.report()["findings"] if "unshifted_softmax" in each["kernel"])
    steps = bench.fpwatch("trace", capture, f"--finding={finding['id']}").stdout.splitlines()
    sums = [step for step in steps if step.startswith("  #") and " + " in step and "= inf" in step]
    assert len(sums) == 5 and all("#" in step.split("from")[1] for step in sums), steps


@simulated
def test_one_bad_gpu_stands_out_under_open_mpi(bench: Bench) -> None:
    if not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    rank = 'export SIMULATED_GPU=$OMPI_COMM_WORLD_RANK; [ $SIMULATED_GPU != 2 ] || export SIMULATED_WRONG=1; "$@"; true'
    command = ["sh", "-c", rank, "sh", f"{bench.build}/fpwatch", "run", "--out=job", *bench.driver_program("correct")]
    job = bench.run("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4", *command)
    assert sorted(each.name for each in bench.folder.glob("job/*")) == [f"rank{i}" for i in range(4)], job
    for _ in range(2):  # the second merge must not count the first
        said = bench.fpwatch("merge", "--out=job/all", "job").stderr
        assert "in 1 of 4 processes: rank 2; only on 1 of 4 GPUs: GPU 0 of " in said and "(GPU-02" in said, said
        assert "1 error in 4 processes. 4 launches: 4 replayed" in said, said
    assert bench.report("job/all")["findings"][0]["capture"] == "job/rank2/finding-1.fpw"


@simulated
@variants("RANK WORLD_SIZE", "SLURM_PROCID SLURM_STEP_NUM_TASKS", "PMI_RANK PMI_SIZE")
def test_each_rank_has_its_own_folder(bench: Bench, variant: str) -> None:
    rank, size = variant.split()
    run(bench, "plain", "--out=job", **{rank: "0", size: "2"})
    run(bench, "plain", **{rank: "1", size: "2"})
    run(bench, "plain", "--out=alone", **{rank: "0", size: "1"})
    assert bench.report("job/rank0")["processes"][0]["rank"] == 0 and bench.findings("alone") == FOUND
    assert len(list(bench.folder.glob("fpwatch.driver_program.*.rank1"))) == 1


@simulated
def test_merge_of_a_thousand_ranks_adds_up(bench: Bench) -> None:
    run(bench, "plain", "--out=out")
    report = bench.report()
    for rank in range(1000):
        report["processes"][0]["rank"] = rank
        (bench.folder / f"job/rank{rank}").mkdir(parents=True)
        findings = [] if rank in (4, 500) else report["findings"]
        (bench.folder / f"job/rank{rank}/report.json").write_text(json.dumps(report | {"findings": findings}))
    assert "in 998 of 1000 processes: ranks 0-3, 5-499, 501-999" in bench.fpwatch("merge", "--out=all", "job").stderr
    merged = bench.report("all")
    assert merged["coverage"]["exact"] == 1000 and merged["findings"][0]["count"] == 998
    bench.fpwatch("merge", "--out=again", "all")
    assert bench.report("again") == merged
