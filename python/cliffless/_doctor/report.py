"""A report: its data, and the files that hold it."""

import json
import math
import pkgutil
import site
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _core

VERSION = 1
# Modules have these names too, but they call no ops.
USUAL_SCRIPTS = ("code", "profile", "test", "tests", "trace", "utils")
COMMON_LIBRARIES = """
    accelerate apex bitsandbytes cliffless deepspeed detectron2 dgl diffusers einops fairscale
    fbgemm_gpu flash_attn flashinfer functorch hydra ipykernel IPython kornia lightning
    lightning_fabric megatron mmcv mmengine monai numpy peft PIL pytorch_lightning ray
    sentence_transformers sglang timm torch_geometric torch_npu torch_xla torchao torchaudio
    torchmetrics torchrec torchvision tqdm transformer_engine transformers triton trl ultralytics
    vllm whisper xformers
"""


class ReportError(Exception):
    """A report or trace cannot be read or written."""


@dataclass(frozen=True)
class Finding:
    kind: str
    op: str
    shapes: str
    seconds: float
    where: str  # file:line; empty if it is not known
    evidence: str
    fix: str
    backward: bool = False  # the op runs in the backward pass of that line


@dataclass
class Report:
    """What the doctor found. `str` gives its text. `diagnose` fills it in when its block ends."""

    data: dict[str, Any] = field(default_factory=dict)  # the JSON form

    @property
    def findings(self) -> list[Finding]:
        """The costliest first."""
        return [Finding(**finding) for finding in self._complete()["findings"]]

    def __str__(self) -> str:
        from .text import render

        return render(self._complete())

    def save_json(self, path: str | Path) -> None:
        Path(path).write_text(json.dumps(self._complete(), indent=1) + "\n", encoding="utf-8")

    def save_html(self, path: str | Path) -> None:
        from .page import render

        Path(path).write_text(render(self._complete()), encoding="utf-8", errors="replace")

    def _complete(self) -> dict[str, Any]:
        if not self.data:
            raise RuntimeError("the report is not ready until the `diagnose` block has ended")
        return self.data


def from_profile(profile: str, source: str) -> Report:
    data = json.loads(_core.report_of(profile))
    return Report({"version": data["version"], "source": source, "ending": "", **data})


def _libraries() -> list[str]:
    """Top-level modules that are not the user's. The trace may come from another machine."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    installed = [module.name for module in pkgutil.iter_modules(folders)]
    return [
        name
        for name in (*installed, *sys.stdlib_module_names, *COMMON_LIBRARIES.split())
        if name.isascii() and name not in USUAL_SCRIPTS
    ]


def from_trace(path: Path, skip: float = 0, duration: float = math.inf) -> Report:
    try:
        return from_profile(_core.read_trace(path, skip, duration, _libraries()), str(path))
    except UnicodeError as error:  # in a message that names the file
        raise ReportError(f"{path} cannot be read, or is not a PyTorch profiler trace") from error
    except ValueError as error:
        raise ReportError(str(error)) from error
