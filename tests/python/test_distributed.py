"""Two ranks under torchrun, with gloo on the loopback interface."""

import json
import socket
from pathlib import Path

import pytest

from support import command, python

pytestmark = pytest.mark.ci

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    where = "--master-addr=127.0.0.1", f"--master-port={port}"
    script = Path(__file__).with_name("programs") / "ddp.py"
    return "-m", "torch.distributed.run", "--nproc-per-node=2", *where, script


@pytest.mark.parametrize("how", ["run", "tune"])
def test_training_follows_stocks_losses_and_ranks_share_the_store(how, tmp_path):
    stock = json.loads(python(*torchrun(), env=LOOPBACK).stdout)
    plans = tmp_path / "plans.json"
    result = command(
        how, *torchrun(), env={**LOOPBACK, "CLIFFLESS_PLANS": plans, "CLIFFLESS_VERBOSE": 1}
    )
    assert stock[-1] < 0.8 * stock[0]
    assert json.loads(result.stdout) == pytest.approx(stock, rel=1e-3)
    for problem in ("conv f32 x=8x3x32x32", "conv f32 x=16x3x32x32"):
        assert problem in (plans.read_text() if how == "tune" else result.stderr)


def test_the_doctor_writes_one_report_for_all_ranks(tmp_path):
    command("doctor", "--no-replay", "--json", tmp_path / "report.json", *torchrun(), env=LOOPBACK)
    ops = json.loads((tmp_path / "report.json").read_text())["ops"]
    assert {op["name"]: op["calls"] for op in ops}["aten::conv2d"] == 2 * 2 * 20
