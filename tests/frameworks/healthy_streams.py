"""Healthy training that leans on streams: a pinned loader, a side stream, DDP with one rank, and a CUDA graph."""

import torch
from torch import nn

STEPS, BATCH, WIDTH, CLASSES = 40, 64, 256, 10
torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randn(STEPS * BATCH, WIDTH), torch.randint(CLASSES, (STEPS * BATCH,)))
loader = torch.utils.data.DataLoader(data, BATCH, num_workers=1, pin_memory=True)
side = torch.cuda.Stream()


def new_model() -> nn.Module:
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU(), nn.Linear(WIDTH, CLASSES)).cuda()


def step(model: nn.Module, optimiser: torch.optim.Optimizer, batch: list[torch.Tensor]) -> torch.Tensor:
    optimiser.zero_grad()
    loss = nn.functional.cross_entropy(model(batch[0]), batch[1])
    loss.backward()
    optimiser.step()
    return loss.detach()


def train_prefetching(model: nn.Module) -> None:
    optimiser = torch.optim.AdamW(model.parameters())
    for pinned in loader:
        with torch.cuda.stream(side):
            batch = [part.cuda(non_blocking=True) for part in pinned]
        torch.cuda.current_stream().wait_stream(side)
        for part in batch:
            part.record_stream(torch.cuda.current_stream())
        loss = step(model, optimiser, batch)
    assert loss.isfinite()


def train_as_graph(model: nn.Module) -> None:
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    batch = [part.cuda() for part in data[:BATCH]]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(model, optimiser, batch)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step(model, optimiser, batch)
    for pinned in loader:
        for part, source in zip(batch, pinned, strict=True):
            part.copy_(source, non_blocking=True)
        graph.replay()
    assert loss.isfinite()


train_prefetching(new_model())
train_as_graph(new_model())
torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
train_prefetching(nn.parallel.DistributedDataParallel(new_model()))
torch.distributed.destroy_process_group()
