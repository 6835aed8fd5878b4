#!/usr/bin/env python3
"""Runs a correct program under fpwatch, and fails unless its launches are replayed and none is found wrong."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exact", type=int, default=1, help="how many launches must be exact")
    parser.add_argument("--share", type=int, default=100, help="what percentage of the launches must be replayed")
    parser.add_argument("--quiet", action="store_true", help="there may be no error or warning of any kind")
    parser.add_argument("fpwatch")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        flags = ["--replay=all", "--capture=none", f"--out={out}"]
        run = subprocess.run([options.fpwatch, "run", *flags, *options.command], capture_output=True, text=True)
        path = Path(out, "report.json")
        if run.returncode or not path.exists():
            print(f"{' '.join(options.command)} ended with status {run.returncode}:\n{run.stderr}")
            return 1
        report = json.loads(path.read_text())
    coverage = report["coverage"]
    faults = [finding for finding in report["findings"] if finding["kind"] in ("wrong-result", "race")]
    faults += [finding for finding in report["findings"] if options.quiet and finding["severity"] != "note"]
    passed = coverage["exact"] >= options.exact and not coverage["diverged"]
    passed &= 100 * coverage["replayed"] >= options.share * coverage["launches"]
    counts = ", ".join(f"{coverage[key]} {key}" for key in ("launches", "exact", "bounded", "diverged", "unchecked"))
    print(f"{' '.join(options.command)}: {counts}")
    if faults or not passed:
        print(run.stderr)
    return int(bool(faults) or not passed)


if __name__ == "__main__":
    sys.exit(main())
