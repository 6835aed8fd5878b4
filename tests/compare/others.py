"""others.py graph|triton 0|1: work that no operator surrounds when it runs."""

import sys

import torch
import triton
import triton.language as tl

variant = int(sys.argv[2])
torch.manual_seed(0)
x = torch.randn(16, 32).cuda()


@triton.jit  # type: ignore[misc, untyped-decorator]
def third(out, values, multiplies: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.arange(0, 256)
    value = tl.load(values + at)
    tl.store(out + at, value * (1 / 3) if multiplies else tl.div_rn(value, 3.0))  # in Triton


if sys.argv[1] == "graph":
    layers = [torch.nn.Linear(32, 32, bias=False).cuda().requires_grad_(False) for _ in range(2)]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        layers[0](x)
    with torch.cuda.graph(graph, stream=stream):
        y = layers[0](x).tanh()
        y = (y.double().sin().float() if variant else y.sin())[:, 3:9]  # in a graph
        y = layers[1](y.repeat(1, 6)[:, :32])
    graph.replay()
else:
    # The outputs are half written, over what only one run has left there.
    for _ in range(variant):
        torch.ones_like(x)
    y = torch.empty_like(x)
    third[(1,)](y, x, False)
    third[(1,)](y, y, bool(variant))
print(y[:8].sum().item())
