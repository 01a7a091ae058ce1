"""Greedy text from distilgpt2, with a key-value cache. All arithmetic is in `kw.ops`.

    pip install ".[examples]"
    python examples/distilgpt2.py "The meaning of life is"

`--device webgpu` keeps the weights and the cache on a GPU.
`--compare` also runs transformers, which needs torch: `make examples` installs its CPU build.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np

import kernwright as kw
from kernwright import ops


class Gpt2:
    def __init__(self, config, weights, device="cpu"):
        self.width, self.heads, self.layers = config["n_embd"], config["n_head"], config["n_layer"]
        self.epsilon = config["layer_norm_epsilon"]
        self.device = device
        self.weights = {k.removeprefix("transformer."): self.placed(x) for k, x in weights.items()}

    def placed(self, x):
        """An op runs where its arrays are. On the CPU, NumPy's own are the quickest to pass."""
        return np.asarray(x) if self.device == "cpu" else kw.asarray(x, self.device)

    def empty(self, shape):
        return self.placed(kw.empty(shape, device=self.device))

    def norm(self, x, name):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ops.layer_norm(x, self.width, weight, bias, self.epsilon)

    def linear(self, x, name, **options):
        # GPT-2 stores a weight as (in, out). Transposing it makes a view.
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ops.linear(x, weight.T, bias, **options)

    def attention(self, x, name, cache, start):
        """Each token's query, key and value go straight into its row of the cache."""
        stop = start + x.shape[0]
        self.linear(x, f"{name}.c_attn", out=cache[start:stop])
        parts = cache[:stop].reshape(stop, 3, self.heads, -1).transpose(1, 2, 0, 3)
        q, k, v = parts[0], parts[1], parts[2]
        mixed = self.empty(x.shape)
        by_head = mixed.reshape(x.shape[0], self.heads, -1).transpose(1, 0, 2)
        # After the prompt there is one query at a time, and it sees every key.
        ops.scaled_dot_product_attention(q[:, start:], k, v, is_causal=start == 0, out=by_head)
        return self.linear(mixed, f"{name}.c_proj")

    def logits(self, tokens, caches, start):
        """The scores of the token that follows `tokens`, which stand at `start` onwards."""
        x = ops.embedding(tokens, self.weights["wte.weight"])
        ops.add(x, self.weights["wpe.weight"][start : start + x.shape[0]], out=x)
        for layer, cache in enumerate(caches):
            h = f"h.{layer}"
            ops.add(x, self.attention(self.norm(x, f"{h}.ln_1"), f"{h}.attn", cache, start), out=x)
            wide = self.linear(self.norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc", activation="gelu_tanh")
            ops.add(x, self.linear(wide, f"{h}.mlp.c_proj"), out=x)
        return ops.linear(self.norm(x[-1:], "ln_f"), self.weights["wte.weight"])

    def generate(self, prompt, count):
        caches = [self.empty((len(prompt) + count, 3 * self.width)) for _ in range(self.layers)]
        tokens, start = np.array(prompt), 0
        for _ in range(count):
            best = ops.argmax(self.logits(tokens, caches, start), -1)
            tokens, start = np.asarray(best), start + len(tokens)
            yield int(tokens[0])


def with_transformers(name):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    model.generation_config.eos_token_id = None  # We do not stop at the end of a text either.

    def generate(prompt, count):
        tokens = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
        return tokens[0, len(prompt) :].tolist()

    return generate


def timed(label, generate, prompt, count):
    list(generate(prompt, count))  # The first run compiles.
    start = time.perf_counter()
    tokens = list(generate(prompt, count))
    print(f"{label}: {count / (time.perf_counter() - start):.1f} tokens/s")
    return tokens


def main(arguments=None):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The meaning of life is")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 on the hub")
    parser.add_argument("--compare", action="store_true", help="check against transformers")
    parser.add_argument("--device", default="cpu", help="such as webgpu")
    given = parser.parse_args(arguments)

    config = json.loads(Path(hf_hub_download(given.model, "config.json")).read_bytes())
    tokenizer = Tokenizer.from_file(hf_hub_download(given.model, "tokenizer.json"))
    prompt, limit = tokenizer.encode(given.prompt).ids, config["n_positions"]
    if not prompt or not 0 < given.tokens <= limit - len(prompt):
        parser.error(f"give a prompt and at least one token to generate, {limit} at most in all")
    model = Gpt2(config, load_file(hf_hub_download(given.model, "model.safetensors")), given.device)

    tokens = timed("kernwright", model.generate, prompt, given.tokens)
    print(tokenizer.decode(prompt + tokens))
    if given.compare:
        expected = timed("transformers", with_transformers(given.model), prompt, given.tokens)
        if tokens != expected:
            sys.exit(f"The tokens differ. Transformers gives:\n{tokenizer.decode(expected)}")
        print(f"All {len(tokens)} tokens are the same.")


if __name__ == "__main__":
    main()
