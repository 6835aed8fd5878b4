"""Triton's products for sm_100, against the host's. Triton chooses the layouts and descriptors, so they are not ours.

usage: triton_products.py [NAME...]   prints, for each, whether it used tensor memory and gave the right product
"""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

FP4_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
DEPTH = 256


@triton.jit
def tile_of(pointer, rows: tl.constexpr, columns: tl.constexpr, row_step: tl.constexpr, column_step: tl.constexpr):
    return pointer + tl.arange(0, rows)[:, None] * row_step + tl.arange(0, columns)[None, :] * column_step


@triton.jit
def multiply(a, b, out, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr, steps: tl.constexpr):
    sums = tl.zeros((rows, columns), out.dtype.element_ty)
    for k in range(0, depth, 64):
        left = tl.load(tile_of(a + k * steps[1], rows, 64, steps[0], steps[1]))
        right = tl.load(tile_of(b + k * steps[2], 64, columns, steps[2], steps[3]))
        sums = tl.dot(left, right, sums, out_dtype=out.dtype.element_ty)
    tl.store(tile_of(out, rows, columns, columns, 1), sums)


@triton.jit
def multiply_by_maps(a, b, out, depth: tl.constexpr):
    sums = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, depth, 64, warp_specialize=True):
        sums = tl.dot(a.load([0, k]), b.load([k, 0]), sums)
    out.store([0, 0], sums)


@triton.jit
def multiply_twice(a, b, out, rows: tl.constexpr):
    right = tl.load(tile_of(b, 64, 64, 64, 1))
    first = tl.dot(tl.load(tile_of(a, rows, 64, 64, 1)), right)
    tl.store(tile_of(out, rows, 64, 64, 1), tl.dot(first.to(tl.float16), right))


@triton.jit
def multiply_scaled(a, b, a_scales, b_scales, out, size: tl.constexpr, scales: tl.constexpr, name: tl.constexpr):
    left, right = tl.load(tile_of(a, 128, size, size, 1)), tl.load(tile_of(b, size, 128, 1, size))
    of_a, of_b = tl.load(tile_of(a_scales, 128, scales, scales, 1)), tl.load(tile_of(b_scales, 128, scales, scales, 1))
    tl.store(tile_of(out, 128, 128, 128, 1), tl.dot_scaled(left, of_a, name, right, of_b, name))


def small(rows, columns):
    """Whole numbers, so that no sum is rounded."""
    return torch.randint(-2, 3, (rows, columns)).float()


def plain(factors, sums, rows=128, columns=128, transposed=(False, False)):
    a = small(DEPTH, rows).T if transposed[0] else small(rows, DEPTH)
    b = small(columns, DEPTH).T if transposed[1] else small(DEPTH, columns)
    out = torch.zeros(rows, columns, dtype=sums).cuda()
    steps = *a.stride(), *b.stride()
    return multiply[1,](a.to(factors).cuda(), b.to(factors).cuda(), out, rows, columns, DEPTH, steps), out, a @ b


def by_maps():
    a, b, out = small(128, DEPTH), small(DEPTH, 128), torch.zeros(128, 128).cuda()
    boxes = (a.half().cuda(), [128, 64]), (b.half().cuda(), [64, 128]), (out, [128, 128])
    return multiply_by_maps[1,](*(TensorDescriptor.from_tensor(*box) for box in boxes), DEPTH), out, a @ b


def twice(rows):
    a, b, out = small(rows, 64), small(64, 64), torch.zeros(rows, 64).cuda()
    return multiply_twice[1,](a.half().cuda(), b.half().cuda(), out, rows), out, a @ b @ b


def scaled_side(name, block):
    """Its factors, its scales, and the values that they stand for."""
    codes, scales = torch.randint(16, (128, DEPTH), dtype=torch.uint8), torch.randint(3, (128, DEPTH // block))
    values = FP4_VALUES[codes.long() % 8] * (1 - codes // 8 * 2.0)
    factors = codes[:, ::2] | codes[:, 1::2] << 4 if name == "e2m1" else values.to(torch.float8_e4m3fn)
    sizes = 2.0**scales if block == 32 else 1 + scales / 4
    encoded = (127 + scales).byte() if block == 32 else sizes.to(torch.float8_e4m3fn)
    return factors.cuda(), encoded.cuda(), values * sizes.repeat_interleave(block, 1)


def scaled(name, block):
    (a, a_scales, left), (b, b_scales, right) = scaled_side(name, block), scaled_side(name, block)
    out = torch.zeros(128, 128).cuda()
    return multiply_scaled[1,](a, b, a_scales, b_scales, out, a.shape[1], DEPTH // block, name), out, left @ right.T


PRODUCTS = {
    "f16": lambda: plain(torch.float16, torch.float16, columns=64),
    "bf16": lambda: plain(torch.bfloat16, torch.float32, rows=64, columns=256, transposed=(True, True)),
    "tf32": lambda: plain(torch.float32, torch.float32, columns=32, transposed=(False, True)),
    "fp8": lambda: plain(torch.float8_e5m2, torch.float32, transposed=(True, False)),
    "maps": by_maps,
    "twice": lambda: twice(128),
    "twice-64": lambda: twice(64),
    "mxfp8": lambda: scaled("e4m3", 32),
    "mxfp4": lambda: scaled("e2m1", 32),
    "nvfp4": lambda: scaled("e2m1", 16),
}

torch.manual_seed(1)
for chosen in sys.argv[1:] or PRODUCTS:
    kernel, result, wanted = PRODUCTS[chosen]()
    print(chosen, "tcgen05.mma" in kernel.asm["ptx"], torch.equal(result.cpu().float(), wanted))
