"""Importing this registers the device of toy_device.cc, which it compiles if need be."""

import types

import torch
import torch._dynamo  # meta kernels would import it inside the first op

import toy_build

torch.ops.load_library(toy_build.device())
torch.utils.rename_privateuse1_backend("toy")
module = types.ModuleType("toy")
vars(module).update(
    is_available=lambda: True,
    is_initialized=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    manual_seed_all=lambda seed: None,
    _is_in_bad_fork=lambda: False,
)
torch._register_device_module("toy", module)
