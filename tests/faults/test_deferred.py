"""A healthy launch does not wait for its screen, and a bad one is found all the same."""

from typing import Any

from harness import Bench, line_of, serious, simulated, variants

BAD_LAUNCH = 50


def only_finding(bench: Bench, story: str, options: str = "") -> dict[str, Any]:
    result = bench.watch([bench.program("deferred"), story], f"out=out:{options}")
    assert len(serious(bench.report())) == 1, result
    return serious(bench.report())[0]


@variants("overwritten", "other-thread", "last", "two-lines")
def test_bad_launch_has_its_input_and_its_lines(bench: Bench, variant: str) -> None:
    finding = only_finding(bench, variant)
    assert (finding["message"], finding["launch"]) == ("sqrt(-3) made a NaN", BAD_LAUNCH)
    assert finding["line"] == line_of("deferred.cu", "// the root")
    assert finding["launched_by"]["line"] == line_of("deferred.cu", "// the launch")
    assert bench.report()["coverage"]["unchecked"] == 0 and not bench.report()["gaps"]
    assert [each["message"] for each in serious(bench.replay("out"))] == [finding["message"]]


def test_launch_in_place_through_two_pointers(bench: Bench) -> None:
    finding = only_finding(bench, "shifted")
    assert (finding["message"], finding["launch"]) == ("sqrt(-3) made a NaN", BAD_LAUNCH)


@variants("sieved", "sieved-halves")
def test_sieved_launch_has_its_line(bench: Bench, variant: str) -> None:
    finding = only_finding(bench, variant)
    assert (finding["kind"], finding["launch"]) == ("inf-born", BAD_LAUNCH)
    assert finding["line"] == line_of("deferred.cu", "// the power")


def test_healthy_launch_does_not_wait(bench: Bench) -> None:
    """A wait behind the gate would last until the deadline, and leave a gap."""
    result = bench.watch([bench.program("deferred"), "gated"])
    (root,) = (kernel for kernel in bench.report()["kernels"] if kernel["kernel"].startswith("root"))
    assert root["unchecked"] == 0, result


def test_lasting_nan_is_reported_under_a_budget(bench: Bench) -> None:
    bench.watch([bench.program("deferred"), "lasting"], "out=out:overhead=1%")
    assert ("nan-born", "error") in bench.findings()


def test_sudden_exit_after_a_healthy_launch(bench: Bench) -> None:
    result = bench.watch([bench.program("deferred"), "sudden"])
    assert (bench.report()["outcome"], bench.report()["coverage"]["launches"]) == ("clean", BAD_LAUNCH - 1), result


@simulated
def test_budget_names_the_first_watched_launch_that_held_a_nan(bench: Bench) -> None:
    finding = only_finding(bench, "held", "overhead=5%")
    assert (finding["kind"], finding["severity"]) == ("nan-born", "error")
    assert finding["path"][0]["line"] == line_of("deferred.cu", "// the half")
    assert [each["path"] for each in serious(bench.replay("out"))] == [finding["path"]]


def test_scan_keeps_to_the_blocks_of_a_pool(bench: Bench) -> None:
    finding = only_finding(bench, "pool")
    assert (finding["kind"], finding["launch"]) == ("inf-born", 12)
    assert finding["launched_by"]["line"] == line_of("deferred.cu", "// the square")


@variants("masked-pool", "bfloat-pool")
def test_scan_looks_at_an_input_that_it_had_set_aside(bench: Bench, variant: str) -> None:
    result = bench.watch([bench.program("deferred"), variant])
    assert (bench.report()["outcome"], bench.report()["coverage"]["unchecked"]) == ("clean", 0), result
