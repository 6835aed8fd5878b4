"""A math library's own rounding is not the user's fault, and its advice names no flag."""

from pathlib import Path

from harness import Bench, serious, simulated
from programs import tool

LIBRARY = """
#include <cstdio>
__global__ void step(const float *in, float *out) {
  float rest = in[0] * in[1] - in[2] * in[3];
  out[0] = TAKES_ROOT ? sqrtf(-fabsf(rest)) : rest != 0 ? 1 : 2;
}
extern "C" void solve() {
  float host[] = {1.1f, 1.1f, 1.1f, 1.1f}, *device;
  cudaMalloc(&device, 2 * sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  step<<<1, 1>>>(device, device + 4);
  cudaMemcpy(host, device + 4, sizeof *host, cudaMemcpyDeviceToHost);
  printf("%g\\n", *host);
}
"""


def advice_for(bench: Bench, name: str, takes_root: bool) -> list[tuple[str, bool]]:
    tool("nvdisasm")
    source, caller = bench.folder / "library.cu", bench.folder / "caller.cu"
    source.write_text(LIBRARY)
    caller.write_text('extern "C" void solve();\nint main() { solve(); }\n')
    flags = ["-shared", "-Xcompiler=-fPIC", "-gencode=arch=compute_90,code=sm_90", f"-DTAKES_ROOT={int(takes_root)}"]
    library: Path = bench.programs.cuda(source, *flags, name=name)
    bench.watch_case(bench.programs.cuda(caller, f"-Xlinker={library}"), "", True, True)
    return [(finding["kind"], "-fmad" in finding["fix"]) for finding in serious(bench.report())]


@simulated
def test_own_code_is_told_the_flag(bench: Bench) -> None:
    assert advice_for(bench, "libown.so", False) == [("contraction", True)]


@simulated
def test_a_library_may_branch_on_its_rounding(bench: Bench) -> None:
    assert advice_for(bench, "libcusolver.so", False) == []


@simulated
def test_a_librarys_nan_is_reported_without_the_flag(bench: Bench) -> None:
    assert advice_for(bench, "libcusolver.so", True) == [("contraction", False)]
