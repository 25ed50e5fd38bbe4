"""Pretrained transformers, which are downloaded from Hugging Face by name."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .program import Forward, Program, Step, Training

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = 256  # tokens


def _tokens(batch: int, length: int) -> Tensor:
    return torch.randint(1000, 30000, (batch, length))


class Encoder(Program):
    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return (self.network(*inputs).last_hidden_state,)


class Decoder(Program):
    """A step is one token after the prompt."""

    def step(self, forward: Forward) -> Step:
        (tokens,) = self.inputs
        self.cache = self.network(tokens[:, :-1], logits_to_keep=1).past_key_values
        return lambda: forward(tokens[:, -1:])

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        logits = self.network(*inputs, past_key_values=self.cache).logits
        self.cache.crop(-1)
        return (logits,)


class Generation(Decoder):
    """The same with a static cache, whose shapes stay as they are."""

    def step(self, forward: Forward) -> Step:
        from transformers import StaticCache

        (tokens,) = self.inputs
        self.cache = StaticCache(self.network.config, max_cache_len=tokens.size(1))
        self.network(tokens[:, :-1], past_key_values=self.cache, logits_to_keep=1)
        return lambda: forward(tokens[:, -1:])


class FineTuning(Training):
    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        tokens, labels = inputs
        return (self.network(tokens, labels=labels).loss,)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0)


def minilm(batch: int, length: int) -> Program:
    from transformers import AutoModel

    return Encoder(
        AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"), _tokens(batch, length)
    )


def decoder(dtype: torch.dtype = torch.float32, kind: type[Decoder] = Decoder) -> Program:
    from transformers import AutoModelForCausalLM

    return kind(AutoModelForCausalLM.from_pretrained(DECODER).to(dtype), _tokens(1, PROMPT + 1))


def generation() -> Program:
    return decoder(kind=Generation)


def fine_tuning() -> Program:
    from transformers import AutoModelForSequenceClassification

    network = AutoModelForSequenceClassification.from_pretrained(
        "distilbert/distilbert-base-uncased"
    )
    return FineTuning(network, _tokens(4, 128), torch.randint(2, (4,)))
