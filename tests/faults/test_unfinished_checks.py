"""A check that was promised and could not be made leaves the run incomplete."""

from pathlib import Path

from harness import Bench, simulated
from programs import header, tool

ACCEPTANCE = Path(__file__).resolve().parents[1] / "acceptance"
LONG_BLOCKS = """
__global__ void mix(unsigned *out) {
  unsigned x = threadIdx.x;
  for (int i = 0; i < 40000; i++) x = x * 1664525u + (x >> 7);
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
int main() {
  unsigned *out;
  cudaMalloc(&out, 4 << 12);
  mix<<<16, 256>>>(out);
  return cudaDeviceSynchronize();
}
"""


@simulated
def test_all_blocks_says_what_it_left_out(bench: Bench) -> None:
    source = bench.folder / "long_blocks.cu"
    source.write_text(LONG_BLOCKS)
    program = bench.programs.cuda(source)
    said = bench.watch_case(program, "replay=all:blocks=all", False, False).stderr
    assert bench.report()["outcome"] == "incomplete" and "despite blocks=all" in said


@simulated
def test_no_wrong_result_without_the_machine_code(bench: Bench) -> None:
    tool("nvdisasm")
    source = ACCEPTANCE / "wrong/one_ulp.cu"
    program = bench.programs.cuda(source, "-lineinfo", f"-I{ACCEPTANCE}", miscompile=header(source, "miscompile"))
    bench.watch_case(program, "capture=all", True, True)
    assert bench.findings() == [("wrong-result", "error")]
    broken = bench.folder / "tools/nvdisasm"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    plain = bench.programs.cuda(source, "-lineinfo", f"-I{ACCEPTANCE}")
    hidden = {"PATH": f"{broken.parent}:/usr/bin:/bin", "XDG_CACHE_HOME": str(bench.folder / "cache")}
    preload = {"LD_PRELOAD": str(bench.build / "libfpwatch.so"), "FPWATCH_OPTIONS": "out=unconfirmed"}
    said = bench.run(plain, SIMULATED_WRONG="1", **hidden, **preload).stderr
    report = bench.report("unconfirmed")
    assert (report["outcome"], report["findings"]) == ("incomplete", []), said


@simulated
def test_a_difference_in_an_asynchronous_kernel_is_not_clean(bench: Bench) -> None:
    source = ACCEPTANCE / "hopper/tma_load.cu"
    program = bench.programs.cuda(source, "-lineinfo", f"-I{ACCEPTANCE}", *header(source, "flags").split())
    said = bench.fpwatch("run", "--deadline=60000", "--out=out", str(program), SIMULATED_WRONG="1").stderr
    assert (bench.report()["outcome"], bench.findings()) == ("incomplete", []), said
    assert "the output differs" in said
