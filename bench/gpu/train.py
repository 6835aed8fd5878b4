"""Trains a transformer of 13 million parameters, deterministically. Prints a digest of the losses, and the seconds."""

import argparse
import hashlib
import os
import time

import torch  # type: ignore[import-not-found]

WORDS, BATCH, FAULTY_STEP = 1024, 32, 200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mode", choices=["eager", "compiled"])
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--plant", choices=["log", "fmax", "overflow"], help=f"spoil one element at step {FAULTY_STEP}")
parser.add_argument("--anomaly", action="store_true", help="use torch.autograd.detect_anomaly")
parser.add_argument("--scaled", action="store_true", help="fp16 with loss scaling, in place of bf16")
parser.add_argument("--large", action="store_true", help="400 million parameters, which keep the GPU busy")
options = parser.parse_args()
WIDTH, HEADS, LAYERS, LENGTH = (2048, 16, 8, 512) if options.large else (512, 8, 4, 256)

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.manual_seed(1)
torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False
torch.autograd.set_detect_anomaly(options.anomaly)
layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", batch_first=True)
embedding, encoder, head = model = torch.nn.ModuleList(
    [torch.nn.Embedding(WORDS, WIDTH), torch.nn.TransformerEncoder(layer, LAYERS), torch.nn.Linear(WIDTH, WORDS)]
).cuda()
optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
scaler = torch.amp.GradScaler(init_scale=2.0**30, growth_interval=40, enabled=options.scaled)
batches = torch.randint(WORDS, (16, BATCH, LENGTH)).cuda()
positive, top, bottom, least = (torch.ones(LENGTH, WIDTH).cuda() for _ in range(4))
left, right = (torch.full((WIDTH, WIDTH), 0.01).half().cuda() for _ in range(2))
right[5, 7] = 100


def loss_of(words: torch.Tensor) -> torch.Tensor:
    shift = torch.log(positive)  # <- log
    gain = torch.fmax(top / bottom, least)  # <- fmax
    product = left @ right  # <- overflow
    with torch.autocast("cuda", torch.float16 if options.scaled else torch.bfloat16):
        scores = head(encoder(embedding(words) * gain + shift + product[:LENGTH]))
        return torch.nn.functional.cross_entropy(scores.flatten(0, 1), words.flatten())


def plant(bad: bool) -> None:
    if options.plant == "log":
        positive[3, 5] = -1 if bad else 1
    elif options.plant == "fmax":
        top[3, 5] = bottom[3, 5] = 0 if bad else 1
    elif options.plant == "overflow":
        left[3, 5] = 60000 if bad else 0.01


forward = torch.compile(loss_of, mode="reduce-overhead") if options.mode == "compiled" else loss_of
losses, times = [], []
for step in range(1, options.steps + 1):
    times.append(time.monotonic())
    with torch.cuda.nvtx.range(f"step {step}"):
        if step in (FAULTY_STEP, FAULTY_STEP + 1):
            plant(step == FAULTY_STEP)
        optimiser.zero_grad()
        loss = forward(batches[step % len(batches)])
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.item())
end = time.monotonic()
print(hashlib.sha256(repr(losses).encode()).hexdigest()[:16], end - times[0], end - times[len(times) // 2])
