"""What a Python user sees, with a stand-in for the framework. PYTHONS names more interpreters to try."""

import os
import shutil
import sys

from harness import HERE, Bench, line_of, variants

FRAMEWORK = """
import threading

def forward(calls):
    for call in calls:
        call()

def backward(calls):
    go, done = threading.Lock(), threading.Lock()
    go.acquire(), done.acquire()
    threading.Thread(target=lambda: (go.acquire(), forward(calls), done.release())).start()
    go.release(), done.acquire()
"""


@variants(
    *(
        f"{story} {python}"
        for story in ("forward", "backward")
        for python in [sys.executable, *os.environ.get("PYTHONS", "").split()]
    )
)
def test_python_line_leads(bench: Bench, variant: str) -> None:
    story, python = variant.split(" ", 1)
    package = bench.folder / "site-packages/torch/autograd"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package / "__init__.py").write_text(FRAMEWORK)
    script = str(shutil.copy(HERE / "script.py", bench.folder / ("größe.py" if story == "forward" else "最小.py")))
    result = bench.watch([python, script, f"{HERE}/smallest.ptx", story], PYTHONPATH=str(package.parents[1]))
    (finding,) = bench.report()["findings"]
    assert (finding["file"], finding["line"]) == (script, line_of("script.py", f"the {story} line")), finding
    assert finding["read_by"]["line"] == line_of("script.py", "host reads it here"), finding
    assert f"# the {story} line" in result.stderr and "-lineinfo" not in result.stderr, result


def test_nvtx_range_is_named(bench: Bench) -> None:
    result = bench.watch(bench.driver_program("ranges"))
    assert "   range  step 3 > forward\n" in result.stderr, result
    assert bench.report()["findings"][0]["launched_by"]["range"] == "step 3 > forward"
    assert "   range  step 3 > forward\n" in bench.fpwatch("replay", "out").stderr
