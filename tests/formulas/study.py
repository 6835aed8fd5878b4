"""Measures which outputs fpwatch reports against MPFR, on FPCore formulas run as CUDA kernels.

An output is bad when it is off by more than 1% of its true value. It is reported when a warning or an error names its
thread; or, for a NaN or an infinity, when one in its kernel has the birth of such a value as a step.
A report is owed for a bad output that the inputs decide, unless it is off by under 1% of its neighbours' scale.
Outputs whose true value is 0 or beyond the type's normal range are left out.
"""

from __future__ import annotations

import argparse
import array
import json
import math
import os
import random
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fpcore import MOST_ARGUMENTS, Expression, Formula, number, read_formulas, statement
from oracle import Real, evaluate, rounded

HERE = Path(__file__).resolve().parent
THREADS = 64
TRIES = 2000
TOLERATED = 0.01
DIGIT_KINDS = {"cancellation", "narrowing"}
BIRTHS = {"nan-born", "inf-born"}


@dataclass(frozen=True)
class Format:
    code: str  # for the array module
    bits: int
    smallest: float
    largest: float


FORMATS = {"float": Format("f", 24, 2.0**-126, 2.0**127), "double": Format("d", 53, 2.0**-1022, 2.0**1023)}


@dataclass
class Sample:
    inputs: list[float]
    true: float
    decided: bool  # no rounding of one input moves the true value by as much as is tolerated


def bounds(condition: Expression, name: str) -> tuple[float, float]:
    """What the condition's plain comparisons with numbers allow."""
    low, high = -math.inf, math.inf
    if isinstance(condition, list) and condition[0] == "and":
        for part_low, part_high in (bounds(part, name) for part in condition[1:]):
            low, high = max(low, part_low), min(high, part_high)
    elif isinstance(condition, list) and condition[0] in ("<", "<=", ">", ">=") and name in condition[1:]:
        rising = condition[1:] if "<" in condition[0] else condition[:0:-1]
        below, above = rising[: rising.index(name)], rising[rising.index(name) + 1 :]
        low = max([low, *(value for value in map(number, below) if value is not None)])
        high = min([high, *(value for value in map(number, above) if value is not None)])
    return low, high


def draw(seeded: random.Random, low: float, high: float, kind: str) -> float:
    """Evenly over the exponents up to 1.25 times the type's precision, either way; or evenly within narrow bounds."""
    reach = 1.25 * FORMATS[kind].bits
    for _ in range(0 if high - low < 2**reach and seeded.random() < 0.5 else 50):
        value = rounded(seeded.choice((-1, 1)) * 2 ** seeded.uniform(-reach, reach), kind)
        if low <= value <= high:
            return value
    return rounded(seeded.uniform(max(low, -1e38), min(high, 1e38)), kind)


def samples_of(formula: Formula, kind: str, seed: int) -> list[Sample]:
    def value(expression: Expression, inputs: list[float], moved: int = -1) -> float:
        names = {name: Real(each) for name, each in zip(formula.arguments, inputs, strict=True)}
        if moved >= 0:
            name = formula.arguments[moved]
            names[name] = evaluate(["+", name, ["*", name, f"1/{2 ** FORMATS[kind].bits}"]], names, kind)
        return float(evaluate(expression, names, kind))

    seeded = random.Random(f"{seed} {kind} {statement(formula)}")
    ranges = [bounds(formula.condition, name) for name in formula.arguments]
    samples: list[Sample] = []
    for _ in range(TRIES):
        inputs = [draw(seeded, low, high, kind) for low, high in ranges]
        true = value(formula.body, inputs) if value(formula.condition, inputs) else 0
        if FORMATS[kind].smallest <= abs(true) <= FORMATS[kind].largest:
            moves = (abs(value(formula.body, inputs, i) - true) for i in range(len(inputs)))
            samples.append(Sample(inputs, true, all(move < TOLERATED * abs(true) for move in moves)))
        if len(samples) == THREADS:
            return samples
    return []


def build(formulas: list[Formula], kind: str, work: Path, simulated: bool) -> Path:
    lines = [f"FORMULA(f{i}) {statement(formula)} }}" for i, formula in enumerate(formulas)]
    names = ", ".join(f"f{i}" for i in range(len(formulas)))
    text = "\n".join(['#include "harness.cuh"', f"using T = {kind};", *lines])
    text += f"\nint main(int, char **argv) {{ return run<T>({{{names}}}, argv); }}\n"
    source, program = work / f"{kind}.cu", work / kind
    if not program.exists() or source.read_text() != text:
        program.unlink(missing_ok=True)
        source.write_text(text)
        flags = ["-gencode", "arch=compute_80,code=compute_80", "-lineinfo", f"-I{HERE}", f"-I{HERE.parent}/acceptance"]
        runtime = ["-cudart", "shared"] if simulated else []
        subprocess.run([os.environ.get("NVCC", "nvcc"), "-w", *flags, *runtime, source, "-o", program], check=True)
    return program


def watch(program: Path, layout: str, fpwatch: Path, simulated: bool) -> tuple[list[float], list[set[str]]]:
    """Every output, and the kinds that report it."""
    out = program.with_suffix(f".{layout}")
    device = {"LD_LIBRARY_PATH": str(fpwatch.parent / "simulated")} if simulated else {}
    options = ["--replay=all", "--capture=none", "--deadline=60000", f"--out={out}"]
    files = [program.with_suffix(".inputs"), program.with_suffix(".outputs")]
    subprocess.run(
        [fpwatch, "run", *options, program, layout, *files], env=os.environ | device, check=True, capture_output=True
    )
    outputs = [float(x) for x in array.array(FORMATS[program.name].code, files[1].read_bytes())]
    kinds: list[set[str]] = [set() for _ in outputs]
    for finding in json.loads((out / "report.json").read_text())["findings"]:
        if finding["severity"] == "note":
            continue
        first = THREADS * int(finding["kernel"].split("(")[0][1:])
        for thread, moved in enumerate(finding["picture"]["moved"] if finding["picture"] else []):
            kinds[first + thread].update([finding["kind"]] if moved else [])
        births = BIRTHS & {step["kind"] for step in (finding, *finding["chain"])}
        for at in range(first, first + THREADS):
            kinds[at].update([] if math.isfinite(outputs[at]) else births)
    return outputs, kinds


def score(samples: list[Sample], outputs: list[float], kinds: list[set[str]], together: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    neighbours = math.hypot(*(sample.true / math.sqrt(len(samples)) for sample in samples)) if together else 0
    for sample, output, named in zip(samples, outputs, kinds, strict=True):
        bad = not abs(output - sample.true) <= TOLERATED * abs(sample.true)
        owed = bad and sample.decided and not abs(output - sample.true) <= TOLERATED * neighbours
        counts.update(outputs=1, bad=bad, found=bad and bool(named), owed=owed, owed_found=owed and bool(named))
        counts.update(reports=bool(named & DIGIT_KINDS), true_reports=bad and bool(named & DIGIT_KINDS))
    counts.update(formulas=1, bad_formulas=counts["bad"] > 0, found_formulas=counts["found"] > 0)
    return counts


def study(
    folders: list[Path], kind: str, work: Path, fpwatch: Path, simulated: bool = True, seed: int = 1
) -> dict[str, dict[str, Counter[str]]]:
    """The counts of each layout and formula."""
    drawn = [(formula, samples_of(formula, kind, seed)) for formula in read_formulas(folders)]
    drawn = [(formula, samples) for formula, samples in drawn if samples]
    program = build([formula for formula, _ in drawn], kind, work, simulated)
    inputs = [(sample.inputs + [0] * MOST_ARGUMENTS)[:MOST_ARGUMENTS] for _, samples in drawn for sample in samples]
    program.with_suffix(".inputs").write_bytes(array.array(FORMATS[kind].code, [x for row in inputs for x in row]))
    results: dict[str, dict[str, Counter[str]]] = {}
    for layout in "apart", "together":
        outputs, kinds = watch(program, layout, fpwatch, simulated)
        results[layout] = {
            f"f{i} {formula.name}": score(
                samples, outputs[i * THREADS :][:THREADS], kinds[i * THREADS :][:THREADS], layout == "together"
            )
            for i, (formula, samples) in enumerate(drawn)
        }
    return results


def share(counts: Counter[str], part: str, whole: str) -> str:
    return f"{counts[part]} of {counts[whole]} ({100 * counts[part] / max(counts[whole], 1):.1f}%)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help=".fpcore files, or folders of them")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--work", type=Path, help="for the programs and reports (BUILD/formulas)")
    parser.add_argument("--gpu", action="store_true", help="use the real GPU, and not the simulated one")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", action="store_true", help="list the formulas with a miss or a false report")
    arguments = parser.parse_args()
    work = (arguments.work or arguments.build / "formulas").resolve()
    work.mkdir(parents=True, exist_ok=True)
    for kind in FORMATS:
        results = study(
            arguments.folders, kind, work, arguments.build.resolve() / "fpwatch", not arguments.gpu, arguments.seed
        )
        for layout, formulas in results.items():
            total = sum(formulas.values(), Counter[str]())
            print(f"{kind}, outputs {layout}: {total['formulas']} formulas, {total['outputs']} outputs")
            print("  bad outputs reported:", share(total, "found", "bad"))
            print("  of those for which a report is owed:", share(total, "owed_found", "owed"))
            print("  reports of lost digits that are true:", share(total, "true_reports", "reports"))
            print("  formulas with a bad output that have a report:", share(total, "found_formulas", "bad_formulas"))
            for name, counts in formulas.items() if arguments.each else []:
                if counts["found"] < counts["bad"] or counts["true_reports"] < counts["reports"]:
                    found, true = share(counts, "found", "bad"), share(counts, "true_reports", "reports")
                    print(f"    {name}: reported {found}, {counts['owed']} owed; true {true}")


if __name__ == "__main__":
    main()
