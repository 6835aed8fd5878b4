"""Prints what PyTorch's profiler hears of allocations. fpwatch takes that call first, and has to pass it on."""

import torch
from torch.profiler import ProfilerActivity, profile

torch.ones(8, device="cuda")
with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiled:
    kept = torch.empty(1000), torch.empty(1024, device="cuda")
print([(event.cpu_memory_usage, event.device_memory_usage) for event in profiled.events()])
