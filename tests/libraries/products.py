"""products.py cublas|cudnn|attention|triton: one healthy call of each kind of matrix product that PyTorch has."""

import sys

import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

SIDE = 256
FLOATS = torch.float16, torch.bfloat16, torch.float32


def noise(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Made on the host, so that only the products are launched."""
    return torch.randn(*shape).to(dtype).cuda()


def differentiate(result: torch.Tensor, *inputs: torch.Tensor) -> None:
    torch.autograd.grad(result, inputs, noise(*result.shape, dtype=result.dtype))


def cublas() -> None:
    for dtype, precision in *((each, "highest") for each in (*FLOATS, torch.float64)), (torch.float32, "high"):
        torch.set_float32_matmul_precision(precision)
        left, right, bias = noise(SIDE, SIDE, dtype=dtype), noise(SIDE, SIDE, dtype=dtype), noise(SIDE, dtype=dtype)
        torch.mm(left, right)
        torch.mv(left, bias)
        torch.bmm(left.view(4, -1, SIDE), right.view(4, SIDE, -1))
        functional.linear(left, right, bias)
    one = torch.ones(()).cuda()
    for dtype in torch.float8_e4m3fn, torch.float8_e5m2:
        left, right = noise(SIDE, SIDE, dtype=dtype), noise(SIDE, SIDE, dtype=torch.float8_e4m3fn).t()
        for fast in False, True:
            torch._scaled_mm(left, right, one, one, out_dtype=torch.bfloat16, use_fast_accum=fast)
    torch._int_mm(noise(SIDE, SIDE, dtype=torch.int8), noise(SIDE, SIDE, dtype=torch.int8).t())


def cudnn() -> None:
    for dtype in FLOATS:
        for size, stride, groups in (3, 1, 1), (1, 1, 1), (3, 2, 1), (3, 1, 64):
            images, filters = (
                torch.randn(shape).to(dtype, memory_format=torch.channels_last).cuda().requires_grad_()
                for shape in ((2, 64, 16, 16), (64, 64 // groups, size, size))
            )
            differentiate(functional.conv2d(images, filters, None, stride, size // 2, 1, groups), images, filters)


def attention() -> None:
    for backend in SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION:
        for dtype, causal in (torch.bfloat16, True), (torch.float16, False):
            inputs = [noise(1, 2, 128, 64, dtype=dtype).requires_grad_() for _ in range(3)]
            with sdpa_kernel(backend):
                differentiate(functional.scaled_dot_product_attention(*inputs, is_causal=causal), *inputs)


@triton.jit  # type: ignore[untyped-decorator]
def multiply(left: tl.tensor, right: tl.tensor, out: tl.tensor, side: tl.constexpr, tile: tl.constexpr) -> None:
    along = tl.arange(0, tile)
    rows, columns = (tl.program_id(0) * tile + along)[:, None], (tl.program_id(1) * tile + along)[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for first in range(0, side, tile):
        across = tl.load(left + rows * side + first + along[None, :])
        total = tl.dot(across, tl.load(right + columns * side + first + along[:, None]), total)
    tl.store(out + rows * side + columns, total)


def in_triton() -> None:
    for dtype in *FLOATS, torch.float8_e4m3fn:
        multiply[4, 4](noise(SIDE, SIDE, dtype=dtype), noise(SIDE, SIDE, dtype=dtype), noise(SIDE, SIDE), SIDE, 64)


torch.manual_seed(0)
{"cublas": cublas, "cudnn": cudnn, "attention": attention, "triton": in_triton}[sys.argv[1]]()
torch.cuda.synchronize()
