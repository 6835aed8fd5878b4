"""Trains the model that is named for 200 healthy steps: llama, vit (under a GradScaler) or resnet."""

import sys

import timm  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

STEPS, BATCH, WORDS, CLASSES = 200, 8, 1000, 10
name = sys.argv[1]
torch.manual_seed(0)
if name == "llama":
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=WORDS, **sizes))
elif name == "vit":
    model = timm.create_model("vit_tiny_patch16_224", num_classes=CLASSES, depth=2, img_size=64)
else:
    model = timm.create_model("resnet10t", num_classes=CLASSES)
model.cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
# The scale grows quickly, so that steps overflow all through the run.
scaler = torch.amp.GradScaler(growth_interval=20, enabled=name == "vit")
for _ in range(STEPS):
    with torch.autocast("cuda", torch.float16 if name == "vit" else torch.bfloat16):
        if name == "llama":
            tokens = torch.randint(WORDS, (BATCH, 64)).cuda()
            present = (torch.arange(64) < torch.randint(8, 65, (BATCH, 1))).cuda()
            loss = model(tokens, attention_mask=present, labels=tokens.masked_fill(~present, -100)).loss
        else:
            images, labels = torch.randn(BATCH, 3, 64, 64).cuda(), torch.randint(CLASSES, (BATCH,)).cuda()
            loss = torch.nn.functional.cross_entropy(model(images), labels)
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    assert loss.isfinite()
