"""Times one training step of small models: natively and under fpwatch, each with empty caches and then again."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STEP = Path(__file__).resolve().parents[2] / "tests/compilers/training_step.py"
MODELS = ["llama-bf16", "transformer-fp32", "transformer-bf16", "resnet-fp32", "resnet-bf16"]


def seconds(model: str, caches: str, *watcher: str) -> float:
    Path(caches).mkdir(exist_ok=True)
    environment = os.environ | {"XDG_CACHE_HOME": caches, "CUDA_CACHE_PATH": f"{caches}/driver"}
    command = [*watcher, sys.executable, str(STEP), *model.split("-")]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return next(float(line[:-2]) for line in done.stderr.splitlines() if line.endswith(" s"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("models", nargs="*", help=f"default: {' '.join(MODELS)}")
    arguments = parser.parse_args()
    for model in arguments.models or MODELS:
        with tempfile.TemporaryDirectory() as caches:
            watcher = str(arguments.build / "fpwatch"), "run", f"--out={caches}/out"
            native = [seconds(model, f"{caches}/native") for _ in range(2)]
            cold, warm = (seconds(model, f"{caches}/watched", *watcher) - each for each in native)
        print(f"{model}: native {native[0]:.1f} s and {native[1]:.1f} s; fpwatch adds {cold:.1f} s and {warm:.1f} s")


if __name__ == "__main__":
    main()
