"""An error that crosses several launches."""

from pathlib import Path

from harness import Bench, serious

HERE = Path(__file__).resolve().parent


def test_its_capture_shows_it_again(bench: Bench) -> None:
    program = bench.programs.cuda(HERE / "stages.cu", "-lineinfo", f"-I{HERE.parent / 'acceptance'}")
    assert bench.fpwatch("run", "--out=out", program).status == 0
    (live,) = serious(bench.report())
    assert live["kind"] == "cancellation"
    assert [step["kernel"].split("(")[0] for step in live["path"]] == ["squares", "halve", "spread"]
    (again,) = serious(bench.replay("out"))
    assert (again["id"], again["message"]) == (live["id"], live["message"])
