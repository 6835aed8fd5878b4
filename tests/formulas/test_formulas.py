"""The study against MPFR, on a few formulas of our own."""

import ctypes.util

import pytest
from harness import Bench
from programs import nvcc


def test_lossy_outputs_are_reported_and_no_others(bench: Bench) -> None:
    if not ctypes.util.find_library("mpfr"):
        pytest.skip("needs MPFR")
    from study import HERE, study

    nvcc()
    results = study([HERE], "float", bench.folder, bench.build.resolve() / "fpwatch", not bench.gpu)
    assert len(results["apart"]) == 8
    for name, counts in results["apart"].items():
        assert counts["true_reports"] == counts["reports"], name
        assert counts["found"] >= 0.9 * counts["bad"], (name, counts)
        assert (counts["bad"] > 0) == ("lossy" in name), (name, counts)
    assert all(counts["true_reports"] == counts["reports"] for counts in results["together"].values())
