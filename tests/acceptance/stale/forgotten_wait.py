# A side stream makes a tensor, and the main stream uses it without wait_stream().
# expect: stream-race
# varies: the race
# at most: 1
import torch

values = torch.ones(256, device="cuda")
side = torch.cuda.Stream()
with torch.cuda.stream(side):
    warm = values * 3
torch.cuda.synchronize()
with torch.cuda.stream(side):
    doubled = values * 2
result = doubled + 1  # <- here
torch.cuda.synchronize()
print(result.cpu()[0])
