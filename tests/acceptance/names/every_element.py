# An unrolled library kernel has many copies of the logarithm. The finding quotes the argument of the guilty one.
# expect: nan-born
# at most: 1
# names: operator=aten::log tensor.index=1,200 message=*(-1.5)*
import torch

x = torch.ones(2, 256)
x[1, 200] = -1.5
print(x.cuda().log().sum().item())  # <- here
