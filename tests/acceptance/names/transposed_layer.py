# A layer is called on its own, outside its model's forward(), and returns a tensor whose order is not memory's.
# expect: nan-born
# at most: 1
# names: module=encoder.parts.1 tensor.shape=16,8 tensor.index=2,7 tensor.count=2
import torch
from torch import nn


class Logarithm(nn.Module):
    def forward(self, x):
        return nn.Identity()(x).t().log()  # <- here


model = nn.ModuleDict({"encoder": nn.ModuleDict({"parts": nn.ModuleList([Logarithm(), Logarithm()])})})
data = torch.ones(8, 16)
data[1, 12] = data[7, 2] = -1
print(model.encoder.parts[1](data.cuda()).cpu().isnan().sum().item())
