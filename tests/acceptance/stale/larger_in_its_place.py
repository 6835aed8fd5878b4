# Two small tensors are freed, and a large one takes their place. A kernel is handed the second one's old address.
# expect: none
import torch
import triton
import triton.language as tl


@triton.jit
def fill(address, count: tl.constexpr):
    tl.store(address.to(tl.pointer_type(tl.float32)) + tl.arange(0, count), 3.0)


small = [torch.zeros(128, device="cuda") for _ in range(2)]
del small
large = torch.zeros(1024, device="cuda")
fill[(1,)](large.data_ptr() + 512, 512)
print(large.sum().item())
