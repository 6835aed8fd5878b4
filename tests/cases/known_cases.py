"""The programs of this folder, and the findings that each must give.

A guilty line ends in `// <- SEVERITY KIND "words"...`, and the finding must hold those words. Any other error or
warning fails the program. Each is built optimised, with -G, and with its fixes applied, which must leave nothing but
notes. Leading comments can give `flags`, `fixed flags`, `options`, `builds`, `finds` (findings with no line),
`miscompile` (a sed edit to the PTX that the assembler sees), `varies`, `recorded` and `slow`.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Bench
from programs import header

HERE = Path(__file__).resolve().parent
BUILD_FLAGS = {
    "optimised": ["-lineinfo"],
    "debug": ["-G"],
    "fixed": ["-lineinfo", "-DFIXED"],
    "fast": ["-lineinfo", "-use_fast_math"],
    "bare": [],
}


@dataclass
class Expectation:
    line: int | None
    severity: str
    kind: str
    words: list[str]

    def met_by(self, finding: dict[str, Any], source: str) -> bool:
        there = self.line is None or (Path(finding["file"] or "").name, finding["line"]) == (source, self.line)
        text = json.dumps(finding)
        named = (finding["severity"], finding["kind"]) == (self.severity, self.kind)
        return there and named and all(word in text for word in self.words)


@dataclass
class Case:
    source: Path
    build: str

    @property
    def name(self) -> str:
        return f"{self.source.stem}.{self.build}"

    @property
    def capture(self) -> Path:
        return HERE / "captures" / f"{self.name}.fpw"

    @property
    def is_recorded(self) -> bool:
        return not self.setting("recorded").startswith("no")

    def setting(self, key: str) -> str:
        return header(self.source, key)

    def expectations(self) -> Iterator[Expectation]:
        for number, line in enumerate(self.source.read_text().splitlines(), 1):
            if found := re.search(r"// (<-|finds:) (.*)", line):
                severity, kind, *words = shlex.split(found[2])
                if self.build != "fixed" or severity == "note":
                    yield Expectation(number if found[1] == "<-" else None, severity, kind, words)

    def problems(self, report: dict[str, Any]) -> list[str]:
        findings, coverage, problems = report["findings"], report["coverage"], []
        for expectation in self.expectations():
            met = [finding for finding in findings if expectation.met_by(finding, self.source.name)]
            problems += [] if met else [f"missed {expectation}"]
            findings = [finding for finding in findings if finding not in met[:1]]
        for finding in findings:
            if finding["severity"] != "note":
                problems.append(
                    f"line {finding['line']}: {finding['severity']} {finding['kind']}: {finding['message']}"
                )
        if coverage["unchecked"] or not coverage["replayed"]:
            problems.append(f"{coverage['replayed']} launches replayed, and {coverage['unchecked']} unchecked")
        return problems

    def watch(self, bench: Bench) -> Path:
        """Builds and runs it. Returns its capture."""
        fixed = self.build == "fixed"
        edit = "" if fixed else self.setting("miscompile")
        flags = (fixed and self.setting("fixed flags")) or self.setting("flags")
        program = bench.programs.cuda(
            self.source, "-g", *BUILD_FLAGS[self.build], *flags.split(), name=self.name, miscompile=edit
        )
        options = self.setting("options")
        bench.watch_case(
            program, f"capture=all:replay=all:{options}", bool(self.setting("varies") or options), bool(edit)
        )
        return bench.folder / "out/all.fpw"


def cases_in(folder: Path) -> Iterator[Case]:
    for source in sorted(folder.glob("*.cu")):
        usual = "optimised debug" if source.stem.startswith("clean") else "optimised debug fixed"
        for build in (header(source, "builds") or usual).split():
            yield Case(source, build)
