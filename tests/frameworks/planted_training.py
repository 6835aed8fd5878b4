"""planted_training.py RUNS: trains a small transformer so many times, each in a process of its own and up to a NaN.

That is planted in one random weight, activation or gradient. Each run prints its step, and those of its findings.
"""

import json
import multiprocessing
import os
import random
import sys

import fpwatch
import torch
from torch import nn

WIDTH, WORDS = 64, 100


def spoil(tensor: torch.Tensor, chance: random.Random) -> torch.Tensor:
    where = tuple(chance.randrange(size) for size in tensor.shape)
    tensor.data[where] = (-1 - tensor.data[where].abs()).log()
    return tensor


def train(seed: int) -> str:
    chance = random.Random(seed)
    layers = [nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS)).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    words = torch.randint(WORDS, (8, 32)).cuda()
    when, layer, what = chance.randrange(5, 30), chance.choice(layers), seed % 3
    for step in range(when + 2):
        weight = chance.choice(list(layer.parameters()))
        if step == when and what == 0:
            spoil(weight, chance)
        elif step == when and what == 1:
            layer.register_forward_hook(lambda _module, _inputs, output: spoil(output, chance))
        elif step == when:
            weight.register_hook(lambda gradient: spoil(gradient, chance))
        loss = nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())
        optimiser.zero_grad()
        loss.backward()
        loss.item()
        optimiser.step()
    return json.dumps({"planted": when, "found": [finding.get("step") for finding in fpwatch.findings()]})


# What each optimiser would import again.
torch.optim.SGD([torch.zeros(1)]).step()
torch.set_num_threads(1)
with multiprocessing.get_context("fork").Pool(min(len(os.sched_getaffinity(0)), 8), maxtasksperchild=1) as pool:
    print(*pool.map(train, range(int(sys.argv[1])), 1), sep="\n")
