"""The `fpwatch` command."""

import json
import re
import shlex

from harness import HERE, Bench, one_line, simulated, variants

REFUSALS = {
    "frobnicate": "unknown command 'frobnicate'",
    "run": "name a program",
    "run --colour=red true": "unknown flag '--colour=red'",
    "run --threads many true": "threads takes a number from 0 to 1024",
    "run --out %x true": "% must be followed by p, r, h or %",
    "run --suppressions missing true": "suppressions in missing: No such file",
    "replay": "name a capture",
    "replay --out": "--out needs a value",
    "replay missing.fpw": "missing.fpw: No such file",
    "replay .": "holds no *.fpw file",
    "replay /dev/zero": "not a regular file",
    "inspect .": "it is a folder",
    "inspect stdout": "it is empty",
    "rerun --device x a.fpw": "a GPU's number",
    "trace": "name one capture",
    "merge .": "report.json: No such file",
    "merge --threads 2 .": "unknown flag '--threads'",
    "diff stdout": "name the old report's folder and the new one's",
    "suppress stdout": "it is not JSON",
    "explain": "give bits",
    "explain 1.5x": "cannot read '1.5x'",
    "explain 'nan(09)'": "decimal, octal or hexadecimal",
    "explain 0x12345678901234567": "16 hexadecimal digits",
    "explain --type f16 0x12345": "more bits than the format",
    "explain --type f128 1": "unknown format 'f128'",
    "engine 1 app": "started by libfpwatch.so",
}


@simulated
@variants(*REFUSALS)
def test_refused(bench: Bench, variant: str) -> None:
    result = bench.fpwatch(*shlex.split(variant))
    one_line(result, REFUSALS[variant])
    assert result.status == 2


def test_run_from_an_installed_folder_with_a_space(bench: Bench) -> None:
    for name, place in (("fpwatch", "bin"), ("libfpwatch.so", "lib")):
        (bench.folder / "my tools" / place).mkdir(parents=True)
        # Not in this process: another thread's child would hold the file open, and it could not be run.
        bench.run("cp", bench.build / name, f"my tools/{place}")
    command = ["my tools/bin/fpwatch", "run", "--out", "out", *bench.driver_program("plain")]
    result = bench.run(*command, FPWATCH_OPTIONS="out=overridden")
    assert (result.status, result.stdout) == (7, "3.40282e+38\n")
    assert bench.findings() == [("reduction-identity", "error")]


@simulated
def test_run_ends_like_a_shell_when_there_is_no_program(bench: Bench) -> None:
    assert bench.fpwatch("run", "./missing").status == 127


@simulated
def test_damaged_capture_is_refused_with_the_cause(bench: Bench) -> None:
    bench.watch(bench.driver_program("plain"))
    whole = (bench.folder / "out/finding-1.fpw").read_bytes()
    flipped = whole[:40] + bytes([whole[40] ^ 1]) + whole[41:]
    for damaged, cause in ((whole[:-30], "truncated"), (flipped, "checksum"), (b"text", "not an fpwatch capture")):
        (bench.folder / "bad.fpw").write_bytes(damaged)
        result = bench.fpwatch("replay", "bad.fpw")
        one_line(result, cause)
        assert result.status == 2


@simulated
def test_replay_quotes_source_from_the_capture(bench: Bench) -> None:
    bench.watch(bench.driver_program("plain"))
    assert "| " + "        CALL(cuLaunchKernel, function" in bench.fpwatch("replay", "out").stderr


@simulated
def test_inspect_names_what_stops_a_kernel(bench: Bench) -> None:
    text = (HERE / "smallest.ptx").read_text()
    other = text[text.index(".visible") :].replace("smallest", "odd").replace("min.f32", "frobnicate.f32")
    (bench.folder / "two.ptx").write_text(text + other)
    good, bad = json.loads(bench.fpwatch("inspect", "--json", "two.ptx").stdout)["kernels"]
    assert (good["name"], good["code"], good["replayable"], good["reason"]) == ("smallest", "ptx", True, None)
    assert not bad["replayable"] and "frobnicate" in bad["reason"]
    assert "1 of 2 kernels can be replayed. What stops the rest:" in bench.fpwatch("inspect", "two.ptx").stdout


def test_rerun_agrees_on_a_sound_gpu(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), "out=out:capture=all")
    result = bench.fpwatch("rerun", "out/all.fpw", "--all-devices")
    assert result.status == 0 and "agrees with the recording" in result.stdout and "DIFFERS" not in result.stdout, (
        result
    )
    one_line(bench.fpwatch("rerun", "out/all.fpw", "--device", "99"), "there is no device 99")


@simulated
def test_rerun_shows_which_gpu_is_wrong(bench: Bench) -> None:
    bench.watch(bench.driver_program("correct"), SIMULATED_WRONG="1")
    assert bench.findings() == [("wrong-result", "error")]
    result = bench.fpwatch("rerun", "out/finding-1.fpw", "--device", "0")
    recorded, _, sound = result.stdout.rpartition("device 0")
    assert result.status == 1 and "DIFFERS from the replay" in recorded, result
    assert "0x3f800000, where 0x3f800001 was recorded" in sound and "agrees with the replay" in sound, result


EXPLANATIONS = {
    """'nan("9876")'""": r"float +nan..9876.. +0x7fc02694.*0x7ff8000000002694.*x \* 1 [^\n]*0x7fffffff  differs",
    "'nan(0765)'": r"0x7ff80000000001f5 +quiet NaN with tag 501 = 0765 = 0x1f5",
    "0x7fffffff": r"no tag, as the GPU makes it.*\(int\)x +-2147483648 +0x80000000 +0 ",
    "0x7bff": r"half +65504 .*HALF_MAX\nbfloat16 +2.6481e\+36",
    "-1e-40f": r"subnormal, rounded.*x \* 1, -ftz[^\n]* -0 +0x80000000  differs",
    "--type half 1.00048828125000000000000001": r"^half +1.001 +0x3c01 +normal, rounded\n",
    "--type half FLT_MAX": r"^half +inf +0x7c00 +infinite, overflowed\n\n",
}


@simulated
@variants(*EXPLANATIONS)
def test_explain(bench: Bench, variant: str) -> None:
    result = bench.fpwatch("explain", *shlex.split(variant))
    assert result.status == 0
    assert re.search(EXPLANATIONS[variant], result.stdout, re.DOTALL), result.stdout
