"""Whatever a problem string holds, it gives a workload or an error that `bench` reports."""

import sys

import atheris
import torch

with atheris.instrument_imports(include=["cliffless._bench"]):
    from cliffless._bench.workloads import prepared
from cliffless._cli.bench import REPORTED


def one_input(data):
    try:
        with torch.device("meta"), prepared(data.decode(errors="replace")):
            pass
    except REPORTED:
        pass


atheris.Setup(sys.argv, one_input)
atheris.Fuzz()
