"""Random kernels under fpwatch on a GPU, whose every result replay must match. `make test-random-gpu` builds them."""

import pytest
from harness import Bench, real

# Random arithmetic on random bits really has these faults. It has no race, and no wrong result.
ARITHMETIC = {
    *("nan-born", "inf-born", "nan-dropped", "nan-payload", "zero-times-nan", "reduction-identity", "order-dependent"),
    *("accuracy-loss", "approximation", "contraction", "flush-to-zero", "integer-fault", "invalid-conversion"),
}


@real
@pytest.mark.parametrize("code", ["1000.literal.fatbin", "100.cubin"])
def test_every_kernel_is_exact(bench: Bench, code: str) -> None:
    folder = bench.build / "random"
    if not (folder / "kernels").exists() or not (folder / code).exists():
        pytest.skip(f"needs random/kernels and random/{code} in the build folder")
    coverage = bench.watch_correct(folder / "kernels", "launch", folder / code, kinds=ARITHMETIC)
    assert coverage["exact"] >= int(code.split(".")[0]), coverage
