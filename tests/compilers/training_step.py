"""One training step of a small model. usage: training_step.py transformer|resnet|llama fp32|bf16"""

import sys
import time

import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]

torch.manual_seed(1)
if sys.argv[1] == "transformer":
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True)
    head = torch.nn.Flatten(), torch.nn.Linear(16 * 64, 10)
    model = torch.nn.Sequential(torch.nn.Embedding(100, 64), torch.nn.TransformerEncoder(layer, 2), *head)
    batch = torch.randint(100, (4, 16))
elif sys.argv[1] == "llama":
    import transformers  # type: ignore[import-not-found]

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = transformers.LlamaForSequenceClassification(
        transformers.LlamaConfig(vocab_size=100, num_labels=10, pad_token_id=0, **sizes)
    )
    model.register_forward_hook(lambda _model, _inputs, output: output.logits)
    batch = torch.randint(1, 100, (4, 64))
else:
    model = torchvision.models.resnet.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], 10)
    batch = torch.randn(4, 3, 32, 32)
start = time.monotonic()
optimiser = torch.optim.AdamW(model.cuda().parameters())
with torch.autocast("cuda", torch.bfloat16, enabled=sys.argv[2] == "bf16"):
    loss = torch.nn.functional.cross_entropy(model(batch.cuda()), torch.randint(10, (4,)).cuda())
loss.backward()
optimiser.step()
print(loss.item())
print(f"{time.monotonic() - start:.1f} s", file=sys.stderr)
