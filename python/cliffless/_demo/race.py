"""Times one program without and with Cliffless."""

import math
import statistics
import time
from dataclasses import dataclass

import torch

from .. import _api
from .programs import Call, Program

SECONDS_PER_PROGRAM = 2.5
SECONDS_PER_TURN = 0.25


@dataclass(frozen=True)
class Result:
    stock: float  # seconds
    ours: float
    error: float


def _turn(call: Call, times: list[float]) -> torch.Tensor:
    call()  # switching sides empties the pool
    deadline = time.perf_counter() + SECONDS_PER_TURN
    while True:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if time.perf_counter() > deadline:
            return result
        del result


def _relative_error(ours: torch.Tensor, stock: torch.Tensor) -> float:
    if ours.shape != stock.shape:
        return math.inf
    return float((ours - stock).norm() / stock.norm())


def race(program: Program) -> Result:
    _api.disable()
    torch.manual_seed(0)
    stock: list[float] = []
    ours: list[float] = []
    with torch.no_grad():
        call = program.prepare()
        deadline = time.perf_counter() + SECONDS_PER_PROGRAM
        while True:
            expected = _turn(call, stock)
            with _api.enabled():
                result = _turn(call, ours)
            if time.perf_counter() > deadline:
                error = _relative_error(result, expected)
                return Result(statistics.median(stock), statistics.median(ours), error)
            del expected, result
