"""A finding's names in each report, in captures, suppressions and diff. tests/acceptance has how they are learnt."""

import json
import re
import shutil
from pathlib import Path

from harness import Bench, line_of, serious
from programs import python_with

SCRIPT = Path(__file__).resolve().parent / "growing_layer.py"
HEADLINE = "step 7, blocks.1: -600 * 128 = -76800 overflowed half at [2, 7]"
TENSOR = {"dtype": "f16", "shape": [4, 16], "index": [2, 7], "count": 1}


def test_every_report_has_the_names(bench: Bench) -> None:
    bench.watch_python(python_with("torch"), SCRIPT, compared=False)
    (finding,) = serious(bench.report())
    assert (finding["step"], finding["module"], finding["operator"]) == (7, "blocks.1", "aten::mul")
    assert TENSOR.items() <= finding["tensor"].items()
    assert finding["growth"] == [{"step": step, "largest": 600 * 2**step} for step in range(1, 7)]

    text = (bench.folder / "out/report.txt").read_text()
    assert f":{line_of(SCRIPT, '# overflows')}: error: {HEADLINE} [inf-born]" in text
    assert "its largest result was 1200 in step 1, 1.92e+04 in step 5 and 3.84e+04 in step 6" in text

    page = (bench.folder / "out/report.html").read_text()
    assert HEADLINE in page and "<dt>dim 0" in page and "<dt>dim 1" in page
    heights = [int(point.split(",")[1]) for point in re.findall(r"<polyline points='(.*?)'", page)[0].split()]
    assert len(heights) == 6 and heights == sorted(set(heights), reverse=True)

    (result,) = json.loads((bench.folder / "out/report.sarif").read_text())["runs"][0]["results"]
    assert result["properties"] == {"operator": "aten::mul", "module": "blocks.1", "step": 7, "tensor": TENSOR}

    fields = "id", "step", "module", "operator", "tensor", "growth", "message", "line"
    assert bench.fpwatch("merge", "--out", "merged", "out").status == 0
    for other in bench.replay("out"), bench.report("merged"):
        (again,) = serious(other)
        assert [again[name] for name in fields] == [finding[name] for name in fields]

    check_suppressions(bench)
    check_diff(bench)


def test_a_compiled_math_call_has_its_own_line(bench: Bench) -> None:
    script = SCRIPT.with_name("fused_logs.py")
    bench.watch_python(python_with("torch"), script, compared=False)
    found = [(each["kind"], each["file"], each["line"], each["operator"]) for each in serious(bench.report())]
    assert found == [("nan-born", str(script), line_of(script, "# makes a NaN"), "aten::log")]
    assert re.search(r" at +generated/", (bench.folder / "out/report.txt").read_text())


def check_suppressions(bench: Bench) -> None:
    rules = {
        "module: blocks.1": True,
        "module: blocks": True,
        "Module: head, blocks.*": True,
        "module: blocks.0": False,
        "module: blocks.1.gain": False,
        "module: block": False,
        "operator: aten::mul": True,
        "operator: mul\nmodule: *.1": True,
        "operator: aten::add\nmodule: blocks.1": False,
    }
    written = {bench.fpwatch("suppress", "out").stdout: True}
    for rule, covers in ({f"kind: *\n{rule}\n": covers for rule, covers in rules.items()} | written).items():
        (bench.folder / "rules").write_text(rule)
        assert bench.replay("--suppressions=rules", "out")["suppressed"] == covers, rule


def check_diff(bench: Bench) -> None:
    """The same line in another layer is new. The same line in a run that learnt no names is not."""
    other = Bench(bench.build, bench.folder / "other", bench.gpu)
    other.folder.mkdir()
    moved = Path(shutil.copy(SCRIPT, other.folder))
    moved.write_text(SCRIPT.read_text().replace("blocks[1]", "blocks[0]"))
    other.watch_python(python_with("torch"), moved, compared=False)
    result = bench.fpwatch("diff", "out", "other/out")
    assert result.status == 1 and "1 new, 0 worse, 1 gone" in result.stdout, result

    report = bench.report()
    for finding in report["findings"]:
        finding["id"] = finding.pop("nameless_id")
    (bench.folder / "nameless").mkdir()
    (bench.folder / "nameless/report.json").write_text(json.dumps(report))
    for pair in ("nameless", "out"), ("out", "nameless"):
        result = bench.fpwatch("diff", *pair)
        assert result.status == 0 and "0 new, 0 worse, 0 gone, 1 still there" in result.stdout, result
