"""One training step in PyTorch gives no error or warning."""

from pathlib import Path

from harness import Bench, real, variants
from programs import python_with

# Launches of the libraries' newest kernels stay unchecked.
LEAST_PERCENT_REPLAYED = 80


@real
@variants("transformer-fp32", "transformer-bf16", "resnet-fp32", "resnet-bf16")
def test_training_step(bench: Bench, variant: str) -> None:
    script = Path(__file__).resolve().with_name("training_step.py")
    bench.watch_correct(python_with("torch", "torchvision"), script, *variant.split("-"), share=LEAST_PERCENT_REPLAYED)
