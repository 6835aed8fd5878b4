"""healthy_training.py llama|vit|resnet|generate [compiled]: 200 healthy steps, or as many tokens.

The ViT trains under a GradScaler.
"""

import sys

import timm  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

STEPS, BATCH, WORDS, CLASSES = 200, 8, 1000, 10
name, compiled = sys.argv[1], "compiled" in sys.argv
torch.manual_seed(0)
if name in ("llama", "generate"):
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=WORDS, **sizes))
elif name == "vit":
    model = timm.create_model("vit_tiny_patch16_224", num_classes=CLASSES, depth=2, img_size=64)
else:
    model = timm.create_model("resnet10t", num_classes=CLASSES)
model.cuda()


def generate() -> None:
    prompts = torch.randint(3, WORDS, (BATCH, 16)).cuda()
    # With a static cache, Transformers compiles the step and replays it as a CUDA graph.
    cache = {"cache_implementation": "static"} if compiled else {}
    tokens = model.bfloat16().generate(prompts, max_new_tokens=STEPS, min_new_tokens=STEPS, do_sample=True, **cache)
    assert tokens.shape[1] == prompts.shape[1] + STEPS


def train() -> None:
    forward = torch.compile(model) if compiled else model
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    # The scale grows quickly, so that steps overflow all through the run.
    scaler = torch.amp.GradScaler(growth_interval=20, enabled=name == "vit")
    for _ in range(STEPS):
        with torch.autocast("cuda", torch.float16 if name == "vit" else torch.bfloat16):
            if name == "llama":
                tokens = torch.randint(WORDS, (BATCH, 64)).cuda()
                present = (torch.arange(64) < torch.randint(8, 65, (BATCH, 1))).cuda()
                loss = forward(tokens, attention_mask=present, labels=tokens.masked_fill(~present, -100)).loss
            else:
                images, labels = torch.randn(BATCH, 3, 64, 64).cuda(), torch.randint(CLASSES, (BATCH,)).cuda()
                loss = torch.nn.functional.cross_entropy(forward(images), labels)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        assert loss.isfinite()


(generate if name == "generate" else train)()
