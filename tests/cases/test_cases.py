"""The findings on the programs of this folder: from their captures, and live."""

import pytest
from harness import Bench, real, serious, simulated
from known_cases import HERE, Case, cases_in

CASES = list(cases_in(HERE))
RECORDED = [case for case in CASES if case.is_recorded]


@simulated
@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case.name)
def test_recorded(bench: Bench, case: Case) -> None:
    assert case.problems(bench.replay(case.capture)) == []


@simulated
def test_recorded_captures_all_belong_to_a_case() -> None:
    assert sorted(HERE.glob("captures/*")) == sorted(case.capture for case in RECORDED)


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.name, marks=[real] if case.setting("slow") else []) for case in CASES]
)
def test_live(bench: Bench, case: Case) -> None:
    capture = case.watch(bench)
    if case.setting("miscompile") and case.build != "fixed" and bench.programs.architecture != "sm_90":
        assert (bench.report()["outcome"], serious(bench.report())) == ("incomplete", [])
        return
    assert case.problems(bench.report()) == []
    assert case.problems(bench.replay(capture)) == []
