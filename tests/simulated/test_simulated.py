"""The simulated GPU itself: each check of behaviour.cu with and without fpwatch, and each knob."""

from pathlib import Path

import pytest
from harness import Bench, Result, simulated, variants

pytestmark = simulated
PRINTED = {"variables": "110\n"}
CHECKS = ["handshake", "two_streams", "refusals", "fault", "variables", "cooperation", "graph", "host_clock"]


def run(bench: Bench, check: str, watched: bool = True, **knobs: str) -> Result:
    program = bench.programs.cuda(Path(__file__).resolve().with_name("behaviour.cu"))
    if watched:
        return bench.fpwatch("run", "--out=out", "--deadline=1000", program, check, **knobs)
    return bench.run(program, check, **knobs)


@pytest.mark.parametrize("manner", ["alone", "watched"])
@variants(*CHECKS)
def test_behaviour(bench: Bench, variant: str, manner: str) -> None:
    result = run(bench, variant, manner == "watched")
    assert (result.status, result.stdout) == (0, PRINTED.get(variant, "")), result


def test_launches_of_a_graph_are_replayed(bench: Bench) -> None:
    run(bench, "graph")
    assert bench.report()["coverage"]["exact"] == 3


def test_knob_makes_a_wrong_result(bench: Bench) -> None:
    run(bench, "plain", SIMULATED_WRONG="1")
    assert [finding["kind"] for finding in bench.report()["findings"]] == ["wrong-result"]


def test_knob_takes_cupti(bench: Bench) -> None:
    assert "CUPTI" in run(bench, "plain", SIMULATED_TAKEN="1").stderr


def test_knob_refuses_to_pin_memory(bench: Bench) -> None:
    assert "cudaMallocHost" in run(bench, "handshake", watched=False, SIMULATED_NO_PINNING="1").stderr
