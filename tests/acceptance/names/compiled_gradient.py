# The compiled backward pass divides by a root that is 0, in the first of three layers.
# expect: inf-born|nan-born
# at most: 1
# names: module=blocks.0 operator=*Backward*
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.gain = nn.Linear(16, 16), nn.Parameter(torch.ones(16))

    def forward(self, x):
        h = self.up(x) * self.gain
        damped = (1 + h * h).log()
        size = (h * h).sqrt()  # <- here
        return damped + size


torch.manual_seed(0)
model = nn.ModuleDict({"blocks": nn.Sequential(*(Block() for _ in range(3)))})
model.blocks[0].gain.data[5] = 0
model.cuda()


@torch.compile
def loss_of(model, x):
    return model.blocks(x).sum()


loss_of(model, torch.randn(4, 16).cuda()).backward()
print(model.blocks[0].gain.grad.cpu().isfinite().all().item())
