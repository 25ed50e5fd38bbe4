"""`cliffless info --check`."""

import re

import pytest
import torch

from cliffless import _check, _core
from support import command


def test_every_algorithm_for_the_cpu_is_tested_and_passes():
    text = command("info", "--check").stdout
    assert "and 0 checks failed" in text
    assert f"torch      {torch.__version__}" in text
    assert all(f"\n  {op} " in text for op in _core.algorithms())
    # That one needs an instruction that not every CPU has.
    assert set(re.findall(r"(\w+) \(not run\)", text)) <= {"packed_pairs"}


@pytest.mark.parametrize("fault", [1.001, float("nan"), "raise"])
def test_a_fault_is_named_with_its_problem(fault, monkeypatch, capsys):
    results = _check._results

    def spoilt(text, algorithm, device):
        found = results(text, algorithm, device)
        if algorithm != "flat" or found is None:
            return found
        if fault == "raise":
            raise RuntimeError("it broke\nbadly")
        return [x * fault for x in found]

    monkeypatch.setattr(_check, "PROBLEMS", ["batch_norm x=4x9x5x5"])
    monkeypatch.setattr(_check, "_results", spoilt)
    assert not _check.check({})
    text = capsys.readouterr().out
    assert "tiled flat (FAILED)" in text
    assert "FAILED: flat on `batch_norm x=4x9x5x5`: " in text
