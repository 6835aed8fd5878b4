"""Each thread of one generated kernel takes eight logarithms, and the assembler mixes their code with the loads'."""

import os

import torch  # type: ignore[import-not-found]
import torch._inductor.config  # type: ignore[import-not-found]

# A folder whose name says nothing of Inductor. A kernel from a shared cache would name the one that it was made in.
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = os.path.abspath("generated")
torch._inductor.config.triton.autotune_pointwise = False
embedding = torch.nn.Embedding(1024, 512).cuda()
positive, gain = (torch.ones(256, 512).cuda() for _ in range(2))
offset = torch.ones(512, 512).half().cuda()
positive[3, :8] = -1


def embed(words: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    shift = torch.log(positive)  # makes a NaN
    result = embedding(words) * gain + shift + offset[:256]
    return result, result.transpose(0, 1).bfloat16().contiguous()


with torch.no_grad():
    print(torch.compile(embed)(torch.randint(1024, (32, 256)).cuda())[0][0, 3].cpu().isnan().sum())
