"""Files of digests: what they hold, and how they compare across machines and time."""

import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from comparing import HERE, agrees, built, compare, detail, differs, record, unsteady
from harness import SECONDS_MAX, Bench, incomplete, one_line, real, simulated
from programs import Programs

RELEASED = HERE.parent / "released/digests-1"


def story(bench: Bench, file: str, *words: str, flags: str = "", **variables: str) -> str:
    record(bench, file, *flags.split(), built(bench, "stories.cu"), *words, **variables)
    return file


def test_recording_changes_nothing_and_says_that_it_checks_nothing(bench: Bench) -> None:
    result = bench.watch([built(bench, "stories.cu"), "graph", "0"], "digests=saved:deadline=20000")
    incomplete(result, "the run only recorded digests, in saved. 6 launches: 0 replayed")
    assert sorted(each.name for each in bench.folder.iterdir() if each.is_file()) == ["saved", "stderr", "stdout"]


def test_a_digest_is_what_the_manual_says(bench: Bench) -> None:
    """On a GPU, this holds the kernels to the same sums as the simulated one makes."""
    seed, total = 1, 0
    for position in range(4096):
        seed = (seed * 1664525 + 1013904223) % 2**32
        (word,) = struct.unpack("<I", struct.pack("<f", 0.1 + (0.9 - 0.1) * (seed >> 8) / 2**24))
        mixed = (position * 0x9E3779B1 + 0x7F4A7C15) % 2**32
        total += word * ((mixed ^ mixed >> 15) * mixed % 2**32 | 1)
    lines = (bench.folder / story(bench, "saved", "exponential", "0")).read_text().splitlines()
    assert next(line for line in lines if line.startswith("o ")) == f"o 0 - 16384 {total % 2**64:x}"
    assert sum(map(len, lines)) < 2000


def test_a_later_run_against_a_file(bench: Bench) -> None:
    program, saved = built(bench, "stories.cu"), story(bench, "saved", "exponential", "0")
    agrees(bench, compare(bench, saved, "--", program, "exponential", "0"))
    fast = built(bench, "stories.cu", "-use_fast_math")
    finding = differs(bench, compare(bench, saved, "--", fast, "exponential", "0"), "code")
    assert "soften" in finding["kernel"] and "run A is a file" in detail(finding, "open")


def test_an_edited_source_is_aligned_by_its_lines_text(bench: Bench) -> None:
    edited = bench.folder / "stories.cu"
    edited.write_text("\n\n\n" + (HERE / "stories.cu").read_text())
    program = Programs(bench.folder, bench.gpu).cuda(edited, "-lineinfo", "-g", f"-I{HERE.parent}/acceptance")
    saved = story(bench, "saved", "chaos", "0")
    assert agrees(bench, compare(bench, saved, "--", program, "chaos", "0"))["alone"] == [0, 0]


@pytest.mark.parametrize(
    ("name", "cause", "mark"),
    [("extra", "code", "// only in one"), ("argument", "input", "2, N);"), ("atomic", "order", "// any order")],
)
def test_two_files(bench: Bench, name: str, cause: str, mark: str) -> None:
    files = [story(bench, f"saved{variant}", name, variant, **unsteady(bench)) for variant in "01"]
    result = compare(bench, *files)
    if result.status or name != "atomic" or not bench.gpu:
        assert differs(bench, result, cause, "stories.cu", mark)["difference"]["size"] is None


def test_sketches_give_the_size(bench: Bench) -> None:
    files = [story(bench, f"saved{variant}", "third", variant, flags="--sketches") for variant in "01"]
    assert 1e-8 < differs(bench, compare(bench, *files), "code")["difference"]["size"] < 2e-7
    agrees(bench, compare(bench, "--tolerance=1e-6", *files))


def test_padding_in_files_is_judged_by_what_followed(bench: Bench) -> None:
    compared = agrees(bench, compare(bench, *(story(bench, f"saved{each}", "padding", each) for each in "01")))
    assert compared["unsettled"] == 1 or bench.gpu


@simulated
def test_the_one_bad_gpu_among_ranks(bench: Bench) -> None:
    for rank in range(4):
        wrong = {"SIMULATED_WRONG": "soften"} if rank == 0 else {}
        place = {"RANK": str(rank), "WORLD_SIZE": "4", "LOCAL_RANK": "0", "SIMULATED_GPU": str(rank + 1)}
        story(bench, "job", "graph", "0", **wrong, **place)
    finding = differs(bench, compare(bench, *(f"job.rank{rank}" for rank in range(4))), None)
    assert detail(finding, "files") == "3 of the 4 agree with job.rank1, and not: job.rank0"
    assert "soften" in detail(finding, "run B") and "GPU-" in detail(finding, "run B")
    agrees(bench, compare(bench, "job.rank1", "job.rank2", "job.rank3"))


def test_each_process_of_a_command_is_compared(bench: Bench) -> None:
    script = 'cd /; "$0" exponential 0; "$0" argument "$1"'
    first, second = (("sh", "-c", script, built(bench, "stories.cu"), variant) for variant in "01")
    record(bench, "saved", *first)
    agrees(bench, compare(bench, "saved", "--", *first))
    incomplete(compare(bench, "saved", "--", first[3], "exponential", "0"), "a process that the other lacks: saved.2")
    finding = differs(bench, compare(bench, "--", *first, "--", *second), "input", "stories.cu", "// scaled")
    assert detail(finding, "of") == "process 2"


def flips(bench: Bench, launches: int, count: int) -> None:
    program, chance = built(bench, "stories.cu"), random.Random(1)
    record(bench, "saved", program, "flip", str(launches), "0", "0", "0")

    def placed(plant: tuple[int, int, int]) -> int:
        own = Bench(bench.build, bench.folder / "-".join(map(str, plant)), bench.gpu)
        own.folder.mkdir()
        record(own, "planted", program, "flip", str(launches), *map(str, plant))
        assert compare(own, "../saved", "planted").status == 1
        (own.folder / "planted").unlink()
        first, second = own.report()["findings"][0]["difference"]["launches"]
        return int(first if first == second else 0)

    plants = [(at, chance.randrange(4096), chance.randrange(32)) for at in chance.sample(range(1, launches + 1), count)]
    with ThreadPoolExecutor(8 if bench.gpu else 1) as pool:
        assert list(pool.map(placed, plants)) == [plant[0] for plant in plants]
    print(f"{(bench.folder / 'saved').stat().st_size} bytes for {launches} launches")


def test_a_flipped_bit_is_placed(bench: Bench) -> None:
    flips(bench, 200, 4)


@real
def test_a_hundred_flipped_bits_in_ten_thousand_launches(bench: Bench) -> None:
    flips(bench, 10_000, 100)


@simulated
def test_the_released_format(bench: Bench) -> None:
    """Their digests are also those that today's kernels make."""
    differs(bench, compare(bench, RELEASED / "quotient.digests", RELEASED / "product.digests"), "code")
    agrees(bench, compare(bench, RELEASED / "quotient.digests", "--", built(bench, "stories.cu"), "chaos", "0"))


@simulated
@pytest.mark.parametrize(
    ("start", "newline"),
    [("\ufeff", "\n"), ("", "\r\n"), ("\n", "\n\n"), ("", " \t\n")],
    ids=["bom", "crlf", "blank", "spaces"],
)
def test_a_file_as_people_save_it(bench: Bench, start: str, newline: str) -> None:
    text = (RELEASED / "quotient.digests").read_text()
    (bench.folder / "saved").write_bytes((start + newline.join(text.splitlines())).encode())
    assert agrees(bench, compare(bench, RELEASED / "quotient.digests", "saved"))["compared"] == 65


@simulated
def test_a_file_that_is_cut_short_does_not_agree(bench: Bench) -> None:
    text = (RELEASED / "quotient.digests").read_text()
    (bench.folder / "cut").write_text(text[: len(text) // 2])
    result = compare(bench, RELEASED / "quotient.digests", "cut")
    assert result.status == 2
    incomplete(result, "run B: its digests are cut short")


@simulated
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name one or two commands"),
        ("good", "name one or two commands"),
        ("good good -- true", "name one or two commands"),
        ("-- true --", "a command has to follow"),
        ("--tolerance=much -- true", "bad tolerance 'much'"),
        ("--tolerance=0 -- true", "bad tolerance '0'"),
        ("--deadline=soon -- true", "bad option"),
        ("-- ./missing", "cannot run ./missing"),
        ("good missing", "cannot read missing"),
        ("good other", "it is not a file of digests"),
        ("good later", "it has format 2, and this fpwatch reads format 1"),
        ("good damaged", "line 3 is damaged"),
        ("--tolerance good good", "record it with --sketches"),
        ("-- true", "incomplete: run A did nothing on a GPU"),
    ],
)
def test_what_cannot_be_compared(bench: Bench, arguments: str, words: str) -> None:
    files = {"good": "fpwatch digests 1\nend 0\n", "later": "fpwatch digests 2\n", "other": "{}\n"}
    for name, text in (files | {"damaged": "fpwatch digests 1\n\nw 1 0 0 7\nend 1\n"}).items():
        (bench.folder / name).write_text(text)
    result = bench.fpwatch("compare", *arguments.split(), TMPDIR=str(bench.folder))
    assert result.status == 2
    one_line(result, words)
    assert not list(bench.folder.glob("fpwatch*"))


@simulated
def test_another_file_is_not_replaced(bench: Bench) -> None:
    (bench.folder / "notes").write_text("mine")
    result = bench.watch([built(bench, "stories.cu"), "exponential", "0"], "digests=notes")
    incomplete(result, "cannot write the digests to notes: it is some other file")
    assert (bench.folder / "notes").read_text() == "mine"


@simulated
def test_names_stay_text_and_the_report_opens_again(bench: Bench) -> None:
    marked = Path(bench.folder, "<img src=x>")
    marked.write_text((RELEASED / "product.digests").read_text().replace("_Z16third_by_product", "<img%1b[2J"))
    first = (RELEASED / "quotient.digests").read_text()
    (bench.folder / "first").write_text(first.replace("/tmp/fpwatch-sample", str(HERE).replace(" ", "%20")))
    result = compare(bench, "first", marked)
    finding = differs(bench, result, "code")
    assert "<img" not in (bench.folder / "out/report.html").read_text() and "\x1b" not in result.stderr
    assert finding["line"] and finding["source"] == []
    assert bench.fpwatch("diff", "out", "out").status == 0
    assert bench.fpwatch("merge", "--out=merged", "out").status == 0
    (merged,) = bench.report("merged")["findings"]
    assert (merged["cause"], merged["difference"]) == (finding["cause"], finding["difference"])


@simulated
@pytest.mark.parametrize("signal", ["TERM", "KILL"])
def test_no_capture_is_left_behind(bench: Bench, signal: str) -> None:
    command = "sh", "-c", f"kill -{signal} $PPID; exec sleep 60"
    assert bench.fpwatch("compare", "--", *command, TMPDIR=str(bench.folder)).status in (2, -9, -15)
    deadline = time.monotonic() + SECONDS_MAX
    while list(bench.folder.glob("fpwatch-compare-*")):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ranks_are_compared_with_their_own_files(bench: Bench) -> None:
    script = 'for rank in 1 0; do RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 "$0" argument $((rank * $1)); done'
    first, second = (("sh", "-c", script, built(bench, "stories.cu"), variant) for variant in "01")
    record(bench, "saved", *first)
    assert detail(differs(bench, compare(bench, "saved", "--", *second), "input"), "of") == "process rank1"
