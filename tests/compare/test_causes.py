"""Each cause of a difference is named at its line, and what is no difference is passed over."""

import pytest
from comparing import agrees, built, compare, detail, differs, unsteady
from harness import Bench, Result, simulated


def stories(bench: Bench, story: str, *flags: str, **variables: str) -> Result:
    program = built(bench, "stories.cu")
    return compare(bench, *flags, "--", program, story, "0", "--", program, story, "1", **variables)


def test_a_deterministic_program_agrees_with_itself(bench: Bench) -> None:
    program = built(bench, "steps.cu")
    result = compare(bench, "--", program, "1", "256", "ordered")
    compared = agrees(bench, result)
    assert (compared["compared"], compared["unsettled"], compared["alone"]) == (111, 0, [0, 0])
    assert result.stdout == 2 * bench.run(program, "1", "256", "ordered").stdout


def test_atomics_in_another_order(bench: Bench) -> None:
    result = compare(bench, "--", built(bench, "steps.cu"), "1", "256", "atomic", **unsteady(bench))
    finding = differs(bench, result, "order", "steps.cu", "// any order")
    assert 0 < finding["difference"]["size"] < 1e-3


def test_another_block_size(bench: Bench) -> None:
    program = built(bench, "steps.cu")
    result = compare(bench, "--", program, "1", "256", "ordered", "--", program, "1", "512", "ordered")
    difference = differs(bench, result, "shape", "steps.cu", "// by block size")["difference"]
    assert difference["nearer"] == "AB"[difference["errors"][1] < difference["errors"][0]]
    assert 0 < difference["size"] <= sum(difference["errors"]) * 1.001


def test_another_upload(bench: Bench) -> None:
    program = built(bench, "steps.cu")
    result = compare(bench, "--", program, "1", "256", "ordered", "--", program, "2", "256", "ordered")
    differs(bench, result, "input", "steps.cu", "// upload")
    assert "again" not in result.stderr


def test_two_builds(bench: Bench) -> None:
    fused, unfused = built(bench, "steps.cu"), built(bench, "steps.cu", "-fmad=false")
    result = compare(bench, "--", fused, "1", "256", "ordered", "--", unfused, "1", "256", "ordered")
    difference = differs(bench, result, "code", "steps.cu", "// fused")["difference"]
    # One rounding is better than two.
    assert (difference["launches"], difference["nearer"]) == ([26, 26], "A")


@pytest.mark.parametrize("story", ["exponential", "graph"])
def test_the_line_is_where_the_values_part(bench: Bench, story: str) -> None:
    exact, fast = built(bench, "stories.cu"), built(bench, "stories.cu", "-use_fast_math")
    result = compare(bench, "--", exact, story, "0", "--", fast, story, "0")
    assert differs(bench, result, "code", "stories.cu", "// exponential")["difference"]["nearer"]


@pytest.mark.parametrize(
    ("story", "cause", "mark"),
    [
        ("third", "code", "// a third"),
        ("extra", "code", "// only in one"),
        ("extra_over_padding", "code", "// one more"),
        ("hasty", "input", "// scaled"),
        ("argument", "input", "// scaled"),
        ("managed", "input", "// scaled"),
        ("table", "input", "// through a table"),
        ("padding_then_fault", "input", "// scaled"),
        ("uninitialised", "uninitialised", "// never cleared"),
    ],
)
def test_cause(bench: Bench, story: str, cause: str, mark: str) -> None:
    differs(bench, stories(bench, story), cause, "stories.cu", mark)


@pytest.mark.parametrize(("story", "mark"), [("variable", "// into a variable"), ("managed_sum", "// any order")])
def test_atomics_outside_allocations(bench: Bench, story: str, mark: str) -> None:
    result = compare(bench, "--", built(bench, "stories.cu"), story, "0", **unsteady(bench))
    # A GPU may well take so few in the same order twice.
    if result.status or not bench.gpu:
        differs(bench, result, "order", "stories.cu", mark)


def test_streams_that_nothing_orders(bench: Bench) -> None:
    finding = differs(bench, stories(bench, "unordered"), "race")
    assert "another stream" in finding["message"] and finding["difference"]["launches"] == [4, 4]


def test_a_race(bench: Bench) -> None:
    result = compare(bench, "--", built(bench, "stories.cu"), "race", "0", **unsteady(bench))
    # A GPU may well lose the same updates twice.
    if result.status or not bench.gpu:
        differs(bench, result, "race", "stories.cu", "// racing")


@simulated
def test_a_gpu_that_miscomputes(bench: Bench) -> None:
    command = built(bench, "stories.cu"), "exponential", "0"
    result = compare(bench, "--", *command, "--", "env", "SIMULATED_WRONG=soften", *command)
    assert "run B's GPU" in differs(bench, result, "hardware")["message"]


@simulated
def test_a_fault_that_does_not_come_again(bench: Bench) -> None:
    command = built(bench, "stories.cu"), "exponential", "0"
    once = 'if mkdir once; then export SIMULATED_WRONG=soften; fi; exec "$@"'
    result = compare(bench, "--", *command, "--", "sh", "-c", once, "sh", *command)
    assert "run B's GPU" in differs(bench, result, "hardware")["message"]


@pytest.mark.parametrize("story", ["padding", "whole_padding", "diagnosis", "warm_up", "threads", "streams"])
def test_no_difference(bench: Bench, story: str) -> None:
    agrees(bench, stories(bench, story))


def test_pointers_in_memory_are_no_difference(bench: Bench) -> None:
    assert not agrees(bench, compare(bench, "--", built(bench, "stories.cu"), "table", "0"))["unsettled"]


@simulated
def test_a_launch_that_does_not_come_again(bench: Bench) -> None:
    finding = differs(bench, stories(bench, "once", **unsteady(bench)), "order", "stories.cu", "// any order")
    assert "run B did not make this launch" in detail(finding, "open")


def test_a_tolerance_passes_over_rounding(bench: Bench) -> None:
    compared = agrees(bench, stories(bench, "third", "--tolerance"))
    assert compared["tolerated"] == 3 and compared["tolerance"] == pytest.approx(2**-12, 1e-4)


def test_a_tolerance_names_where_the_gap_grows_past_it(bench: Bench) -> None:
    finding = differs(bench, stories(bench, "chaos", "--tolerance", "1e-3"), "code", "stories.cu", "// chaos")
    assert "at launch 1, third_by_quotient" in detail(finding, "began")
    launch, curve = finding["difference"]["launches"][0], bench.report()["comparison"]["curve"]
    assert 5 < launch == next(point["launch"] for point in curve if point["gap"] > 1e-3)
    # The estimate from the sketches is near what the replays measure.
    estimate = next(point["gap"] for point in curve if point["launch"] == launch)
    assert 0.3 < estimate / finding["difference"]["size"] < 3
    assert "<svg id=gap" in (bench.folder / "out/report.html").read_text()


def test_a_run_that_dies_is_not_said_to_agree(bench: Bench) -> None:
    result = stories(bench, "abort")
    assert result.status == 2 and "incomplete: run B: " in result.stderr.splitlines()[-1], result
    assert bench.report()["outcome"] == "incomplete"


def test_a_run_that_stops_early_is_not_said_to_agree(bench: Bench) -> None:
    result = stories(bench, "longer")
    assert result.status == 2 and "incomplete: run B goes on" in result.stderr, result
