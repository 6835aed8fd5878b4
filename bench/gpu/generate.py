"""Has a Llama of 30 million parameters generate greedily. Prints a digest of the tokens, and the seconds."""

import argparse
import hashlib
import time

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

WORDS, BATCH, TOKENS = 8000, 8, 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=30, help=f"calls of generate(), each for {TOKENS} tokens")
options = parser.parse_args()

torch.manual_seed(1)
sizes = {"hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 6, "num_attention_heads": 8}
model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=WORDS, **sizes)).bfloat16().cuda()
prompts = torch.randint(3, WORDS, (options.steps, BATCH, 32)).cuda()
texts, times = [], []
for prompt in prompts:
    times.append(time.monotonic())
    texts.append(model.generate(prompt, max_new_tokens=TOKENS, do_sample=False, pad_token_id=0).tolist())
end = time.monotonic()
print(hashlib.sha256(repr(texts).encode()).hexdigest()[:16], end - times[0], end - times[len(times) // 2])
