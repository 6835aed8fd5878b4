"""The table that --digits adds."""

import json
from pathlib import Path
from typing import Any

from harness import Bench, line_of

HERE = Path(__file__).resolve().parent
SOURCE = HERE / "table.cu"
VALUES = 128  # of each line, in two launches


def watch(bench: Bench, *flags: str, out: str = "out") -> str:
    program = bench.programs.cuda(SOURCE, "-lineinfo", f"-I{HERE.parent / 'acceptance'}")
    result = bench.fpwatch("run", f"--out={out}", *flags, program)
    assert result.status == 0, result
    return result.stderr


def tables(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [kernel["digits"] for kernel in report["kernels"]]


def row(report: dict[str, Any], name: str) -> dict[str, Any]:
    found: list[dict[str, Any]] = [
        each for each in tables(report)[0]["lines"] if each["line"] == line_of(SOURCE, f"// {name}")
    ]
    assert len(found) == 1 and found[0]["file"] == str(SOURCE), (name, found)
    return found[0]


def test_each_line_has_its_digits_and_its_fit(bench: Bench) -> None:
    watch(bench, "--digits")
    report = bench.report()
    assert [(each["launches"], each["blocks_followed"], len(each["lines"]) > 0) for each in tables(report)] == [
        (2, 2, True),
        (0, 0, False),
    ]
    for name in "shifted", "back", "sum", "wave", "narrow", "stored", "atomic":
        assert row(report, name)["values"] == sum(row(report, name)["good_bits"]) == VALUES, name
    assert row(report, "shifted")["worst_digits"] == 7.2
    # An error of up to 2^-12 in a value from 1 to 2.
    assert 3.6 <= row(report, "back")["worst_digits"] <= row(report, "back")["median_digits"] <= 4.2
    assert 6 <= row(report, "sum")["worst_digits"] <= 7.2 and row(report, "sum")["smallest"] > 16 * 1.1**2
    assert (row(report, "narrow")["type"], row(report, "narrow")["worst_digits"]) == ("bf16", 2.4)

    none = {"too_large": 0, "subnormal": 0, "zeroed": 0}
    large, small = row(report, "large"), row(report, "small")
    assert 1.1 * 65536 <= large["smallest"] < large["largest"] <= 1.9 * 65536
    assert large["narrow"] == dict.fromkeys(("f16", "e4m3", "e5m2"), none | {"too_large": VALUES}) | {"bf16": none}
    assert small["narrow"] == dict.fromkeys(("e4m3", "e5m2"), none | {"zeroed": VALUES}) | {
        "f16": none | {"subnormal": VALUES},
        "bf16": none,
    }


def test_text_and_page_show_it(bench: Bench) -> None:
    said = watch(bench, "--digits")
    assert "no errors or warnings" in said.splitlines()[-1]
    page = (bench.folder / "out/report.html").read_text()
    for text in said, (bench.folder / "out/report.txt").read_text():
        (large,) = [line for line in text.splitlines() if f"table.cu:{line_of(SOURCE, '// large')} " in line]
        assert " ".join(large.split()).endswith("100% too large fits 100% too large 100% too large")
        assert "2 of 2 launches followed" in text and "1 kernel has no row" in text
    section = page[page.index("<h2 id=digits>") : page.index("<h2 id=coverage>")]
    assert section.count("<svg") == 2 * len(tables(bench.report())[0]["lines"])


def test_it_is_only_there_on_request_and_changes_nothing_else(bench: Bench) -> None:
    watch(bench, "--digits", out="with")
    for flags in (), ("--digits=0",):
        assert "Good digits" not in watch(bench, *flags)
        assert "id=digits" not in (bench.folder / "out/report.html").read_text()
        for plain, kernel in zip(bench.report()["kernels"], bench.report("with")["kernels"], strict=True):
            del kernel["digits"]
            assert plain | {"gpu_time": None} == kernel | {"gpu_time": None}
    assert bench.fpwatch("run", "--digits=2", "true").status == 2


def test_a_capture_gives_the_same_table(bench: Bench) -> None:
    watch(bench, "--digits", "--capture=all")
    assert tables(bench.replay("--digits", "out")) == tables(bench.report())


def test_merged_tables_add_up_and_texts_stay_text(bench: Bench) -> None:
    watch(bench, "--digits", out="first")
    watch(bench, "--digits", out="second")
    second = bench.report("second")
    row(second, "wave")["module"] = "<b>\x1b[31m"
    row(second, "sum")["type"] = "no such type"
    (bench.folder / "second/report.json").write_text(json.dumps(second))
    result = bench.fpwatch("merge", "--out=out", "first/report.json", "second/report.json")
    assert result.status == 0, result
    merged = bench.report()
    assert tables(merged)[0]["launches"] == 4
    assert (row(merged, "back")["values"], row(merged, "sum")["values"]) == (2 * VALUES, VALUES)
    assert row(merged, "large")["narrow"]["f16"]["too_large"] == 2 * VALUES
    assert "in <b>" in result.stderr and "\x1b" not in result.stderr
    assert "in &#60;b&#62;" in (bench.folder / "out/report.html").read_text()
