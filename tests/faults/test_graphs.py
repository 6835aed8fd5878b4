"""Kernels in CUDA graphs."""

from harness import HERE, Bench, incomplete, line_of, serious, variants

LAUNCHES, FAULTY_LAUNCH = 300, 100


@variants("captured", "two-streams", "built", "updated", "child", "toggled", "allocating")
def test_one_bad_launch_of_a_graph_is_found(bench: Bench, variant: str) -> None:
    assert bench.watch([bench.program("graphs"), variant]).stdout.endswith(", cudaSuccess\n")
    report = bench.report()
    found = [(f["kind"], f["severity"], f["launch"], f["line"]) for f in report["findings"] if f["severity"] != "note"]
    assert found == [("nan-born", "error", FAULTY_LAUNCH, line_of("graphs.cu", "sqrtf"))], found
    launches = LAUNCHES + (LAUNCHES // 2 if variant == "toggled" else LAUNCHES)
    assert (report["coverage"]["launches"], report["coverage"]["unchecked"]) == (launches, 0), report["kernels"]


@variants("overhead=1%", "launches=1-51", "launches=301-")
def test_graph_is_watched_in_some_launches(bench: Bench, variant: str) -> None:
    bench.watch([bench.program("graphs"), "two-streams"], f"out=out:{variant}")
    coverage = bench.report()["coverage"]
    assert coverage["launches"] == 2 * LAUNCHES > coverage["unchecked"] > 0, coverage
    assert {kind for kind, _ in bench.findings()} <= {"nan-born"}


def test_branch_of_a_graph_waits_for_another(bench: Bench) -> None:
    assert bench.watch([bench.program("graphs"), "waiting"], "out=out:deadline=200").stdout == "released 4\n"


# By story: how often its kernel `root` runs.
KINDS = {
    "if": 3,
    "else": 3,
    "switch": 4,
    "while": 30,
    "nested": 9,
    "inner-default": 18,
    "parallel": 3,
    "handle-in-memory": 3,
    "changed-body": 12,
    "updated-branch": 3,
    "scratch": 6,
    "scratch-and-loop": 6,
    "scratch-to-host": 6,
    "trimmed": 6,
    "kept": 6,
    "freed-on-launch": 6,
    "freed-by-another": 6,
    "sharing-memory": 12,
    "moved-child": 6,
}


@variants(*KINDS)
def test_kernel_among_conditional_and_memory_nodes_is_replayed(bench: Bench, variant: str) -> None:
    said = bench.watch([bench.program("graph_kinds"), variant]).stderr
    report = bench.report()
    found = [(f["kind"], f["severity"], f["launch"], f["line"]) for f in serious(report)]
    assert found == [("nan-born", "error", 3, line_of("graph_kinds.cu", "sqrtf"))], said
    [root] = [kernel for kernel in report["kernels"] if kernel["kernel"].startswith("root")]
    assert root["launches"] == KINDS[variant] and not report["gaps"] and not report["coverage"]["diverged"], said


@variants("", "overhead=1%", "launches=20-200")
def test_healthy_graphs_of_every_kind_keep_their_results(bench: Bench, variant: str) -> None:
    said = bench.watch([bench.program("graph_kinds"), "all", "healthy"], f"out=out:{variant}").stderr
    assert bench.findings() == [] and (variant or bench.report()["outcome"] == "clean"), said


def test_launch_that_the_driver_refuses_runs_no_node(bench: Bench) -> None:
    assert "cudaErrorInvalidValue" in bench.watch([bench.program("graph_kinds"), "refused"]).stdout
    assert bench.report()["coverage"]["launches"] == 2


@variants("waiting-loop", "long-loop")
def test_rest_of_a_long_loop_is_left_to_the_gpu(bench: Bench, variant: str) -> None:
    result = bench.watch(
        [bench.program("graph_kinds"), variant, "healthy"], f"out=out:deadline={20 if bench.gpu else 200}"
    )
    incomplete(result, "launch")
    assert "left to the GPU" in (bench.folder / "out/report.txt").read_text() and "limit" not in result.stdout


def test_memory_of_nodes_that_outlast_the_deadline_is_not_trimmed(bench: Bench) -> None:
    result = bench.watch([bench.program("graph_kinds"), "held-scratch", "healthy"], "out=out:deadline=200")
    assert result.stdout.startswith("held-scratch: ") and bench.report()["outcome"] == "incomplete", result


def test_graph_with_too_many_conditions_runs_as_it_is(bench: Bench) -> None:
    incomplete(bench.watch([bench.program("graph_kinds"), "many-conditions"]), "node by node")


def test_kernels_of_other_modules_need_no_private_graph(bench: Bench) -> None:
    program = bench.programs.cuda(HERE / "long_body.cu", str(HERE / "long_body_steps.cu"))
    assert bench.watch([str(program)]).stdout == "900 cudaSuccess\n"
    assert (bench.report()["outcome"], bench.report()["coverage"]["launches"]) == ("clean", 903)
