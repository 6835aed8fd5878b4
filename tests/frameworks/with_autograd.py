import torch  # type: ignore[import-not-found]

weights = torch.arange(16.0).cuda().requires_grad_()
loss = weights.sqrt().sum()  # <- inf-born
loss.backward()
print(weights.grad.cpu()[0])
