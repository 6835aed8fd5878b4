# The gated product overflows fp16 in one of four layers that share their source lines.
# expect: inf-born
# at most: 1
# names: module=2 operator=aten::mul step=0 tensor.dtype=f16 tensor.shape=2,4,32 tensor.index=0,0,21 tensor.count=8
# names: message=*[*]*=*overflowed?half
import torch
from torch import nn


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(16, 32), nn.Linear(16, 32), nn.Linear(32, 16)

    def forward(self, x):
        gate, up = self.gate(x), self.up(x)
        h = gate * up  # <- here
        return x + self.down(h)


torch.manual_seed(0)
model = nn.Sequential(*[Layer() for _ in range(4)])
with torch.no_grad():
    model[2].gate.bias[21] = model[2].up.bias[21] = 300
    out = model.half().cuda()(torch.randn(2, 4, 16).half().cuda())
print(out.float().mean().item())
