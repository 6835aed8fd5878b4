# Healthy training: a side stream uploads pinned batches into blocks of the pool, which later steps use again.
# expect: none
import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
side, main = torch.cuda.Stream(), torch.cuda.current_stream()
losses = torch.empty(6, device="cuda")
for step in range(6):
    with torch.cuda.stream(side):
        batch = torch.randn(8, 16).pin_memory().to("cuda", non_blocking=True) * 2
    main.wait_stream(side)
    batch.record_stream(main)
    loss = model(batch).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    losses[step] = loss.detach()
print(losses.sum().item())
