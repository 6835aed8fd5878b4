"""planted_llama.py SEED eager|compiled [anomaly]: trains a small Llama up to a fault at a random layer, step and place.

Its first line of output says where that is. With `anomaly`, it runs under torch.autograd.detect_anomaly.
"""

import json
import random
import sys

import torch
import transformers
from torch import nn

LAYERS, SHAPE = 3, (2, 8, 32)


class Gate(nn.Module):  # type: ignore[misc]
    """Follows each attention and each MLP. All are alike, and harmless while their buffers hold ones."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.level, self.width = nn.Buffer(torch.ones(SHAPE)), nn.Buffer(torch.ones(SHAPE))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.inner(x)
        energy = 1 + y * y
        gain = (self.level * energy).log()  # the forward fault
        size = (self.width * energy).sqrt()  # the backward fault
        return y + 0.01 * (gain + size)


chance = random.Random(sys.argv[1])
torch.manual_seed(0)
configuration = transformers.LlamaConfig(
    vocab_size=64, hidden_size=SHAPE[2], intermediate_size=64, num_hidden_layers=LAYERS, num_attention_heads=2
)
configuration._attn_implementation = "eager"
model = transformers.LlamaForCausalLM(configuration)
for layer in model.model.layers:
    layer.self_attn.o_proj, layer.mlp.down_proj = Gate(layer.self_attn.o_proj), Gate(layer.mlp.down_proj)
model.cuda()

name = chance.choice([name for name, module in model.named_modules() if isinstance(module, Gate)])
direction, when = ("forward", "backward")[int(sys.argv[1]) % 2], chance.randrange(1, 6)
# The last position has no label, and so no gradient.
index = [chance.randrange(size - (axis == 1)) for axis, size in enumerate(SHAPE)]
print(json.dumps({"module": name, "pass": direction, "step": when, "index": index}), flush=True)

torch.autograd.set_detect_anomaly("anomaly" in sys.argv)
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
run = torch.compile(model) if sys.argv[2] == "compiled" else model
tokens = torch.randint(64, SHAPE[:2]).cuda()
for step in range(when + 1):
    if step == when:
        gate = model.get_submodule(name)
        (gate.level if direction == "forward" else gate.width)[tuple(index)] = -1 if direction == "forward" else 0
    loss = run(tokens, labels=tokens, use_cache=False).loss
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print(loss.item(), model.model.embed_tokens.weight.sum().item())
