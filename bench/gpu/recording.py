"""recording.py BUILD [compiled]: what `fpwatch run --digests` costs a training step, as a ratio to the same step alone.

The Llama keeps the GPU busy. The transformer of train.py is small, so its steps wait for the host.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
build, mode = Path(sys.argv[1]).resolve(), "compiled" if "compiled" in sys.argv[2:] else "eager"
# Each command, and which word of its output is the time.
PROGRAMS = {
    "Llama": ([str(HERE.parents[1] / "tests/compare/llama.py"), "large", mode], 0),
    "small transformer": ([str(HERE / "train.py"), mode, "--steps=40"], 2),
}

for name, (arguments, place) in PROGRAMS.items():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "digests")
        native, recorded = (
            float(subprocess.check_output([*watcher, sys.executable, *arguments], text=True).split()[place])
            for watcher in ([], [str(build / "fpwatch"), "run", f"--digests={file}"])
        )
        print(
            f"{name}, {mode}: {recorded / native:.2f}x ({native:.4f} s alone), {file.stat().st_size} bytes", flush=True
        )
