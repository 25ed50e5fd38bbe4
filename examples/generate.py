"""Continues a text with a small language model. It needs `pip install transformers`. Compare:

python examples/generate.py --dtype bfloat16
cliffless run examples/generate.py --dtype bfloat16
"""

import argparse
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt", nargs="?", default="The fastest way to multiply two matrices is")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder")
parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32")
parser.add_argument("--tokens", type=int, default=60)
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model).to(getattr(torch, options.dtype))
prompt, count = tokenizer(options.prompt, return_tensors="pt"), options.tokens
start = time.perf_counter()
(tokens,) = model.generate(**prompt, min_new_tokens=count, max_new_tokens=count, do_sample=False)
print(f"{count / (time.perf_counter() - start):.1f} tokens/s, {tokenizer.decode(tokens)}")
