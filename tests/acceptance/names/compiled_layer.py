# Three layers share one fused kernel, which has two logarithms. The second is of a negative number, in the middle layer.
# expect: nan-born
# at most: 1
# names: module=blocks.1 operator=aten::log tensor.shape=4,16 tensor.index=0,5
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.floor = nn.Linear(16, 16), nn.Parameter(torch.ones(16))

    def forward(self, x):
        h = self.up(x)
        prior = (1 + h * h).log()
        spread = (h.abs() + self.floor).log()  # <- here
        return spread + prior


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


torch.manual_seed(0)
model = Model()
model.blocks[1].floor.data[5] = -100
with torch.no_grad():
    print(torch.compile(model.cuda())(torch.randn(4, 16).cuda()).sum().item())
