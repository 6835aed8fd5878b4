# A CUDA graph is captured on good data and replayed on bad. None of the model's Python runs then.
# expect: nan-born
# at most: 1
# names: module=norm operator=aten::sqrt tensor.shape=8,16 tensor.index=3,9
import torch
from torch import nn


class Root(nn.Module):
    def forward(self, x):
        shifted = x + 1
        return shifted.sqrt()  # <- here


model = nn.Sequential()
model.add_module("norm", Root())
model.add_module("squash", nn.Tanh())
batch = torch.ones(8, 16).cuda()
model(batch)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = model(batch)
data = torch.ones(8, 16)
data[3, 9] = -2
batch.copy_(data)
graph.replay()
print(result.cpu().isnan().sum().item())
