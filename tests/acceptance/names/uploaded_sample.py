# One feature of one sample is NaN when it is uploaded.
# expect: bad-input
# at most: 1
# names: tensor.shape=8,16 tensor.index=6,11
import torch

batch = torch.ones(8, 16)
batch[6, 11] = torch.nan
features = batch.cuda()  # <- here
print(features.square().sum().item())
