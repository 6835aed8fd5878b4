"""PyTorch: runs are aligned by operator and module, whatever kernels they launch."""

import pytest
from comparing import HERE, agrees, compare, differs
from harness import Bench, Result, real
from programs import python_with


def models(bench: Bench, script: str, *runs: str, flags: tuple[str, ...] = (), **variables: str) -> Result:
    python = python_with("torch")
    size = ["small"] if not bench.gpu else []
    commands = [word for run in runs for word in ("--", str(python), str(HERE / script), *run.split(), *size)]
    return compare(bench, *flags, *commands, **bench.for_frameworks(), **variables)


def test_another_kernel_for_an_operator(bench: Bench) -> None:
    finding = differs(bench, models(bench, "layers.py", "plain", "tf32"), "code", "layers.py", "# the third")
    assert (finding["operator"], finding["difference"]["nearer"]) == ("aten::linear", "A")
    assert 1e-5 < finding["difference"]["size"] < 1e-2


@real
def test_a_deterministic_llama_agrees_with_itself(bench: Bench) -> None:
    compared = agrees(bench, models(bench, "llama.py", ""))
    assert compared["compared"] > 300 and (compared["unsettled"], compared["alone"]) == (0, [0, 0])


@real
def test_llama_with_tf32(bench: Bench) -> None:
    finding = differs(bench, models(bench, "llama.py", "", "tf32"), "code")
    assert (finding["operator"], finding["module"], finding["step"]) == ("aten::linear", "layers.0.q", 0)
    assert finding["difference"]["nearer"] == "A"


@real
def test_llama_eager_against_compiled(bench: Bench) -> None:
    finding = differs(bench, models(bench, "llama.py", "", "compiled"), "code", "llama.py", "# the norm")
    assert (finding["module"], finding["step"]) == ("layers.0.input_norm", 0)


@real
def test_llama_with_atomic_attention(bench: Bench) -> None:
    if not bench.gpu:
        pytest.skip("the simulated GPU is too slow for flash attention")
    finding = differs(bench, models(bench, "llama.py", "flash"), "order", "llama.py", "attention")
    assert finding["operator"] == "ScaledDotProductFlashAttentionBackward0"


@real
@pytest.mark.parametrize(("story", "mark"), [("graph", "# in a graph"), ("triton", "# in Triton")])
def test_work_outside_operators(bench: Bench, story: str, mark: str) -> None:
    differs(bench, models(bench, "others.py", f"{story} 0", f"{story} 1"), "code", "others.py", mark)
