"""For code that takes the place of nn.Module.__call__."""

import threading
from collections.abc import Callable
from typing import Any

import torch

_frames: Any = torch._C._dynamo.eval_frame


class Nesting(threading.local):
    is_inside = False  # an outermost module that its owner is watching


def hide_from_dynamo(call: Callable[..., Any]) -> None:
    """It would file the graphs of all modules under this one function, and soon give up on it."""
    skip = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.DEFAULT)
    _frames.set_code_exec_strategy(call.__code__, skip)


def is_traced() -> bool:
    """Whether a compiler, a tracer or a dispatch mode looks on, which must see no difference."""
    return (
        torch.compiler.is_compiling()
        or _frames.get_eval_frame_callback() is not None
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack() > 0
    )


hide_from_dynamo(is_traced)
