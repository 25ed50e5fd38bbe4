"""`cliffless try`."""

import re

from support import command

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
    assert [line.split()[-1] for line in said[1:]] == ["without", "with", "checked"]
    assert re.search(
        r"time, with start-up .* \d\.\d\dx\npeak memory +\d+ MB +\d+ MB", result.stdout
    )
    # The worker's calls count, and it does not repeat those of its parent.
    assert "extremum x3 " in result.stdout
    assert "conv x1 " in result.stdout
    assert "own output" not in result.stdout
    found = re.search(r"Checked 3 calls.* is (\S+) .*\nconv f32 x=64x4x30", result.stdout)
    assert found
    assert 0 < float(found[1]) < 1e-6


def test_a_failure_is_shown_with_its_side_and_ends_the_runs():
    result = command("try", "-c", "print('so far'); raise SystemExit(7)", status=7)
    assert "ended with status 7 without Cliffless.\nso far" in result.stderr
    assert "run 2 of" not in result.stderr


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
