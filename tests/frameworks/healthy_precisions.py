"""Trains a small transformer for 20 healthy steps in the precision that is named: bf16, f16 or tf32."""

import sys

import torch
from torch import nn

STEPS, BATCH, LENGTH, WIDTH, WORDS = 20, 2, 8, 32, 48
name = sys.argv[1]
torch.manual_seed(0)
torch.set_float32_matmul_precision("high" if name == "tf32" else "highest")


def normalised(x: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def rotated(x: torch.Tensor) -> torch.Tensor:
    frequencies = 1e4 ** -(torch.arange(0, WIDTH, 2, device=x.device) / WIDTH)
    angles = (torch.arange(LENGTH, device=x.device)[:, None] * frequencies).repeat(1, 2)
    first, second = x.chunk(2, -1)
    return x * angles.cos().to(x.dtype) + torch.cat((-second, first), -1) * angles.sin().to(x.dtype)


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.norm, self.batch_norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH), nn.BatchNorm1d(WIDTH)
        self.attend, self.up = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, 2 * WIDTH)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.words(tokens)
        queries, keys, values = self.attend(self.norm(x)).chunk(3, -1)
        future = torch.ones(LENGTH, LENGTH, dtype=torch.bool, device=x.device).triu(1)
        scores = rotated(queries) @ rotated(keys).mT / WIDTH**0.5
        x = x + scores.masked_fill(future, -torch.inf).softmax(-1) @ values
        gate, up = self.up(normalised(x)).chunk(2, -1)
        x = x + nn.functional.silu(gate) * nn.functional.gelu(up)
        return self.head(self.batch_norm(x.flatten(0, 1)))


torch.backends.cudnn.enabled = False
model = Model().cuda()
average = [parameter.detach().clone() for parameter in model.parameters()]
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, fused=name == "bf16")
scaler = torch.amp.GradScaler(init_scale=1024, enabled=name == "f16")
tokens = torch.randint(WORDS, (BATCH, LENGTH + 1)).cuda()
for _ in range(STEPS):
    with torch.autocast("cuda", torch.float16 if name == "f16" else torch.bfloat16, enabled=name != "tf32"):
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]), tokens[:, 1:].flatten(), label_smoothing=0.1)
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    torch._foreach_lerp_(average, [parameter.detach() for parameter in model.parameters()], 0.001)
    assert loss.isfinite()
print(f"loss {loss.item():.1f}")
