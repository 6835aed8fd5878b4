"""llama.py [compiled] [tf32] [bf16] [flash] [small] [large]: trains a Llama for a few steps.

With `large`, it prints the seconds that a step takes, and then a hash of its losses.
"""

import hashlib
import sys
import time

import torch
from torch import nn
from torch.nn import functional

given = set(sys.argv[1:])
WIDTH, HEADS, LAYERS, WORDS, BATCH, LENGTH, STEPS = (
    (32, 2, 1, 64, 2, 8, 2)
    if "small" in given
    else (2048, 16, 4, 32000, 4, 2048, 12)
    if "large" in given
    else (256, 4, 1, 512, 2, 1024 if "flash" in given else 64, 2)
)


class Norm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)  # the norm


def rotated(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.input_norm, self.post_norm = Norm(), Norm()
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.gate, self.up = (nn.Linear(WIDTH, WIDTH * 11 // 4, bias=False) for _ in range(2))
        self.down = nn.Linear(WIDTH * 11 // 4, WIDTH, bias=False)

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        normed = self.input_norm(x)
        q, k, v = [part(normed).view(BATCH, LENGTH, HEADS, -1).transpose(1, 2) for part in (self.q, self.k, self.v)]
        q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        if given & {"flash", "large"}:
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)  # the attention
        else:
            later = torch.ones(LENGTH, LENGTH, dtype=torch.bool, device=x.device).triu(1)
            mixed = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(later, -torch.inf).softmax(-1) @ v
        x = x + self.o(mixed.transpose(1, 2).flatten(2))
        normed = self.post_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
        self.layers, self.norm = nn.ModuleList(Layer() for _ in range(LAYERS)), Norm()
        angles = torch.outer(torch.arange(LENGTH), 1e4 ** -torch.arange(0, 1, 2 * HEADS / WIDTH)).repeat(1, 2)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        x = self.embedding(words)
        for layer in self.layers:
            x = layer(x, self.cos, self.sin)
        return functional.cross_entropy(self.head(self.norm(x)).flatten(0, 1).float(), words.roll(-1).flatten())


torch.manual_seed(0)
torch.backends.cuda.matmul.allow_tf32 = "tf32" in given
torch.backends.cuda.enable_cudnn_sdp("flash" not in given)
with torch.device("cuda" if "large" in given else "cpu"):
    model = Llama()
model.to("cuda", torch.bfloat16 if given & {"bf16", "flash", "large"} else torch.float32)
optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
run = torch.compile(model) if "compiled" in given else model
words = torch.randint(WORDS, (BATCH, LENGTH)).cuda()
losses, times = [], []
for _ in range(STEPS):
    start = time.monotonic()
    loss = run(words)
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    losses.append(loss.item())
    times.append(time.monotonic() - start)
if "large" in given:
    print(sorted(times)[STEPS // 2])
print(hashlib.sha256(repr(losses).encode()).hexdigest()[:16])
