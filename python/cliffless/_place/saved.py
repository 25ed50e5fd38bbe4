"""Models in files, and inputs from their shapes."""

import importlib
import importlib.util
import re
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from . import devices, models

HOW_TO_SAVE = "Save one with torch.export.save, or as TorchScript."


def load(path: Path) -> Any:
    """Raises ValueError with the cause."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = {PurePosixPath(name).name for name in archive.namelist()}
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ValueError(f"{path} is cut off, or is not a saved model. {HOW_TO_SAVE}") from error
    exported = bool(names & {"archive_format", "serialized_exported_program.json"})
    if not exported and "constants.pkl" not in names:
        content = (
            "weights or a pickle, without the model's code" if "data.pkl" in names else "no model"
        )
        raise ValueError(f"{path} holds {content}. {HOW_TO_SAVE}")
    if importlib.util.find_spec("torchvision"):
        with suppress(Exception):  # a model that needs its ops then fails to load, and names them
            importlib.import_module("torchvision")
    try:
        with path.open("rb") as file:
            return torch.export.load(file) if exported else models.load_script(file, devices.CPU)
    except Exception as error:
        cause = " ".join(str(error).strip().splitlines()[:2])
        raise ValueError(f"torch {torch.__version__} cannot load {path}: {cause}") from error


def example(text: str) -> torch.Tensor:
    """For "1x3x640x640" or "1x128:int64". Floats are uniform in [0, 1), and others are 0 or 1."""
    shape, _, name = text.partition(":")
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", shape):
        raise ValueError(f"{text!r} is not a shape such as 1x3x640x640 or 1x128:int64")
    dtype = getattr(torch, name or "float32", None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name!r} is not a dtype such as float16 or int64")
    try:
        values = torch.rand([int(size) for size in shape.split("x")])
        return (values if dtype.is_floating_point else values.round()).to(dtype)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"cannot make an input of {text}: {str(error).splitlines()[0]}") from error
