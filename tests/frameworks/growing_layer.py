"""The second layer's gain doubles in each step, until its half-precision product overflows."""

import torch
from torch import nn


class Gain(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(16))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.gain.half()  # overflows


model = nn.ModuleDict({"blocks": nn.Sequential(Gain(), Gain())}).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0)
batch = torch.ones(4, 16).half()
batch[2, 7] = -600
batch = batch.cuda()
for step in range(8):
    with torch.no_grad():
        model.blocks[1].gain.fill_(2**step)
        result = model.blocks(batch)
    optimiser.step()
print(result.cpu().isinf().sum().item())
