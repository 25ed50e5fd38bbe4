"""`cliffless try`."""

import re

import pytest

from cliffless._trial.figures import ModelCalls
from support import command, linux_only

PROGRAM = """
import torch

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return torch.ones(21, 90, 90).argmax(0)


print("the program's own output")
torch.conv1d(torch.rand(64, 4, 30), torch.rand(5, 4, 3))
list(torch.utils.data.DataLoader(Data(), num_workers=1))
"""


def test_it_warns_runs_in_turns_and_reports():
    result = command("try", "--rounds", "1", "--check", "-c", PROGRAM)
    said = result.stderr.splitlines()
    assert "will run 3 times" in said[0]
    assert [line.split()[-1] for line in said[1:4]] == ["without", "with", "checked"]
    assert re.search(
        r"with start-up .* \d\.\d\dx\n  start-up .*\n  after start-up .*\npeak memory +\d+ MB",
        result.stdout,
    )
    # The worker's calls count, and it does not repeat those of its parent.
    assert "extremum x3 " in result.stdout
    assert "conv x1 " in result.stdout
    assert "own output" not in result.stdout
    found = re.search(r"Checked 3 calls.* is (\S+) .*\nconv f32 x=64x4x30", result.stdout)
    assert found
    assert 0 < float(found[1]) < 1e-6


SERVER = """
import os, signal, sys, time, torch

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.ones(10_000_000).view(20, -1)[:, :50_000].argmax(0), torch.linalg.eigvals(x)

model, x = Model(), torch.rand(150, 150)
for _ in range(11):
    model(x)
if sys.argv[1:] == ["stopped"]:
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(100)
"""


def seconds_in(text, label):
    number, unit = re.search(rf"{label} +(\S+) (\w+)", text).groups()
    return float(number) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit]


def test_it_tells_steady_speed_and_where_the_gain_comes_from():
    result = command("try", "-c", SERVER)
    turns = [line.split()[-1] for line in result.stderr.splitlines()[1:5]]
    assert turns == ["without", "with", "with", "without"]
    out = result.stdout
    assert 0 < seconds_in(out, "Model x10, median") <= seconds_in(out, "99th percentile")
    parts = [
        seconds_in(out, label)
        for label in ("our kernels", "the memory pool", "the rest, and noise")
    ]
    assert abs(sum(parts) - seconds_in(out, "time saved")) <= 0.01 * sum(map(abs, parts))
    assert re.search(r"extremum x11 .*x +[1-9]\d*%", out)
    assert "aten::linalg_eigvals" in out.partition("does not cover")[2]
    assert "argmax" not in out


@pytest.mark.parametrize(("ending", "status"), [("finished", 0), ("stopped", -15)])
def test_run_reports_at_the_end(ending, status):
    result = command("run", "--report", "-c", SERVER, ending, status=status)
    assert result.stdout == ""
    assert "Model: 10 calls after the first, median" in result.stderr
    assert re.search(r" 11 +[1-9]\d*% +extremum", result.stderr)
    assert "aten::linalg_eigvals" in result.stderr


def test_percentiles_are_within_a_hundredth():
    calls = ModelCalls(0)
    for milliseconds in range(1, 201):
        calls.add(milliseconds / 1000)
    assert [calls.percentile(share) for share in (0.5, 0.99)] == pytest.approx([0.1, 0.198], 0.01)


def test_a_failure_is_shown_with_its_side_and_ends_the_runs():
    result = command("try", "-c", "print('so far'); raise SystemExit(7)", status=7)
    assert "ended with status 7 without Cliffless.\nso far" in result.stderr
    assert "run 2 of" not in result.stderr


@linux_only
def test_programs_that_it_cannot_help():
    assert "did not import torch" in command("try", "--", "true").stdout
    assert "cannot run" in command("try", "--", "/nowhere", status=127).stderr
    assert "--rounds must" in command("try", "--rounds", "0", "x.py", status=2).stderr


def test_gradients_that_cancel_are_no_difference():
    program = """
        import torch
        from torch import nn
        model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU())
        import cliffless
        with cliffless.force("conv_backward_weight", "gemm"):
            model(torch.randn(8, 3, 32, 32)).square().mean().backward()
    """
    result = command("try", "--rounds", "1", "--check", "-c", program)
    assert 0 < float(re.search(r"largest difference is (\S+)", result.stdout)[1]) < 1e-4
