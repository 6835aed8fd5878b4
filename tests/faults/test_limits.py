"""Files past the stated limits, and captures that mean harm, each with 1 GB of memory."""

import os
import shlex
import struct
from pathlib import Path

from forged import MODULE, capture, launch_of, ptx, record
from harness import HERE, Bench, Result, one_line, simulated, variants

LARGEST_GRID = (2**31 - 1, 65535, 65535)


def capped(bench: Bench, *arguments: str | Path) -> Result:
    return bench.run("sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh", bench.build / "fpwatch", *arguments)


def fatbin_that_claims(size: int) -> bytes:
    fatbin = bytearray((HERE.parent / "images/zstd.fatbin").read_bytes())
    entry = 16
    while entry < len(fatbin):
        struct.pack_into("<Q", fatbin, entry + 56, size)
        entry += sum(struct.unpack_from("<IQ", fatbin, entry + 4))
    return bytes(fatbin)


OVERSIZED = {
    "merge huge": "larger than 256 MiB",
    "merge deep": "maximum parsing depth",
    "merge --suppressions=huge deep": "larger than 16 MiB",
    "replay bomb.fpw": "the limit is 512 MiB for a module",
    "inspect bomb.fatbin": "an entry of more than 512 MiB",
}


@simulated
@variants(*OVERSIZED)
def test_oversized(bench: Bench, variant: str) -> None:
    with (bench.folder / "huge").open("wb") as huge:
        huge.truncate(3 << 30)
    (bench.folder / "deep").write_text("[" * 10**6)
    (bench.folder / "bomb.fpw").write_bytes(capture([record(MODULE, b"x", claimed_size=1 << 31)]))
    (bench.folder / "bomb.fatbin").write_bytes(fatbin_that_claims(1 << 40))
    result = capped(bench, *shlex.split(variant))
    one_line(result, OVERSIZED[variant])
    assert result.status == 2


# Each kernel's body, and what replay says of it.
HARMFUL = {
    "store far away": ("mov.u64 %at, 0x400000; st.u32 [%at], 1;", "outside every allocation"),
    "store past shared memory": (".shared .b32 word; st.shared.u32 [word+1000000], 1;", "shared memory"),
    "loop for ever": ("AGAIN: bra AGAIN;", "ran past its budget"),
    "wait for ever": ("AGAIN: ld.volatile.u32 %x, [%at]; setp.eq.u32 %p, %x, 0; @%p bra AGAIN;", "waits for the host"),
    "ask for 50 GB": (".local .b8 large[50000000000]; st.local.u32 [large], 1;", "does not fit"),
    "nest deeply": ("{" * 10**5 + "}" * 10**5, "nest"),
}


@simulated
@variants(*HARMFUL)
def test_harmful_kernel_is_left_unchecked(bench: Bench, variant: str) -> None:
    body, reason = HARMFUL[variant]
    (bench.folder / "a.fpw").write_bytes(capture(launch_of(ptx(body))))
    result = capped(bench, "replay", "--threads=2", "a.fpw")
    assert result.status == 0 and reason in result.stderr and " 1 unchecked." in result.stderr, result


@simulated
def test_largest_grid_is_sampled_whatever_the_capture_asks(bench: Bench) -> None:
    (bench.folder / "a.fpw").write_bytes(capture(launch_of(ptx("st.u32 [%at], 0;"), LARGEST_GRID), all_blocks=True))
    assert "1 replayed (1 in part)" in capped(bench, "replay", "--threads=2", "a.fpw").stderr


@simulated
def test_long_loop_of_atomics_fits_in_memory(bench: Bench) -> None:
    loop = "AGAIN: red.global.or.b32 [%at], 0; add.u32 %x, %x, 1; setp.lt.u32 %p, %x, 20000; @%p bra AGAIN;"
    (bench.folder / "a.fpw").write_bytes(capture(launch_of(ptx("mov.u32 %x, 0; " + loop))))
    result = capped(bench, "replay", "--threads=2", "a.fpw")
    assert "no errors or warnings. 1 launch: 1 replayed" in result.stderr, result


@simulated
def test_file_that_a_capture_names_is_not_read(bench: Bench) -> None:
    secret = bench.folder / "secret.cu"
    secret.write_text("the password\n")
    os.utime(secret, (0, 0))
    code = ptx(".loc 1 1 1\nst.u32 [%at], 1;") + f'.file 1 "{secret}"\n'
    (bench.folder / "a.fpw").write_bytes(capture(launch_of(code, file=str(secret))))
    said = bench.fpwatch("replay", "--out=out", "a.fpw").stderr + bench.fpwatch("trace", "a.fpw").stdout
    assert said.count("secret.cu:1:1: warning") == 2, said
    assert "password" not in said + "".join(each.read_text() for each in bench.folder.glob("out/*"))
    assert secret.stat().st_mtime == 0
