"""Each tutorial's program gives the output that its page shows, in which ... stands for anything, and its fix works."""

import re
from pathlib import Path

import pytest
from harness import Bench
from programs import ROOT, python_with


def watch(bench: Bench, source: Path) -> str:
    if source.suffix == ".py":
        return bench.watch_python(python_with("torch"), source, compared=False).stderr
    return bench.watch_case(bench.programs.cuda(source, "-lineinfo", "-g"), "", False, False).stderr


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorial-*.md")), ids=lambda page: page.stem)
def test_tutorial(bench: Bench, page: Path) -> None:
    text = page.read_text()
    program, _, shown, fix = re.findall(r"^```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    source = bench.folder / re.findall(r"Save it as\s`(.*?)`", text)[0]
    source.write_text(program)
    said = re.sub(rf"\S*/{source.name}", source.name, watch(bench, source)).replace("out/report", "found/report")
    lines = iter(said.splitlines())
    for wanted in shown.splitlines():
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        assert wanted.strip() == "..." or any(re.fullmatch(pattern, line) for line in lines), f"{wanted}\n{said}"

    faulty, fixed = (line[1:] for line in fix.splitlines())
    source.write_text(program.replace(faulty, fixed))
    assert "no errors or warnings" in watch(bench, source)
