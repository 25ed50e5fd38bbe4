"""The Rust example, which calls libtorch without any crate."""

import json
import subprocess
from pathlib import Path

import pytest
import torch

from cliffless import _build
from support import command

pytestmark = [pytest.mark.ci, pytest.mark.xdist_group("one Rust build")]

EXAMPLE = Path(__file__).parents[2] / "examples/rust"
OPTIONS = ["--quiet", "--offline", "--locked", "--manifest-path", EXAMPLE / "Cargo.toml"]


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("target")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIBTORCH", str(_build.find_torch().libraries.parent))
        patch.setenv("CARGO_TARGET_DIR", str(folder))
        subprocess.run(["cargo", "build", *OPTIONS], check=True)
        yield folder


def test_run_serves_it_through_cargo(target):
    x = (torch.arange(3300 * 16 * 30) % 7).double().view(3300, 16, 30)
    weight = (torch.arange(20 * 16 * 5) % 3).double().view(20, 16, 5)
    result = command("run", "--verbose", "--", "cargo", "run", *OPTIONS)
    assert float(result.stdout) == torch.conv1d(x, weight).sum()
    assert "conv f32 x=3300x16x30 w=20x16x5" in result.stderr
    assert "warning" not in result.stderr


def test_the_doctor_records_it(target, tmp_path):
    command("doctor", "--json", tmp_path / "report.json", "--", target / "debug/short-rows")
    report = json.loads((tmp_path / "report.json").read_text())
    assert {op["name"]: op["calls"] for op in report["ops"]}["aten::_convolution"] == 20
