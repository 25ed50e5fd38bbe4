"""A program that finishes on stock finishes with Cliffless: after a fork, and within its memory."""

import textwrap

import pytest

from support import linux_only, python

pytestmark = linux_only

PRELUDE = """
import os, resource, signal, threading, time, numpy, torch, cliffless
import torch.nn.functional as F
def mib(field):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0]) >> 10
def in_child(call):
    if os.fork() == 0:
        signal.alarm(60)
        call()
        os._exit(0)
    return os.wait()[1]
def small():
    torch.rand(10000, 3).argmax(1)
    assert any(row.algorithm == "rows" for row in cliffless.stats())
def large():
    torch.ones(1000, 1000).add(1)
torch.set_num_threads(2)
cliffless.enable()
"""


def run(program):
    return python("-c", PRELUDE + textwrap.dedent(program)).stdout.split()


@pytest.mark.parametrize(("parent", "child"), [("large", "small"), ("small", "large")])
def test_threads_that_stock_would_not_use_hang_no_child(parent, child):
    assert run(f"{parent}(); print(in_child({child})); {parent}()") == ["0"]


def test_a_fork_does_not_wait_for_a_thread_that_meets_new_problems():
    program = """
        torch.set_num_threads(1)
        x, weight = torch.rand(8, 2000, 64), torch.rand(4, 64, 3)
        def work():
            for n in range(10**9):
                F.conv1d(x[:, : 1000 + n % 1000].transpose(1, 2), weight)
        threading.Thread(target=work, daemon=True).start()
        signal.alarm(120)
        print(max(in_child(small) for _ in range(60)), flush=True)
        os._exit(0)
    """
    assert run(program) == ["0"]


@pytest.mark.parametrize(
    ("target", "call", "op"),
    [
        ("torch.ones(32 << 20)", "x.tanh_()", "activation"),
        ("torch.ones(1 << 20, 32)", "x.masked_fill_(x[:, :1] < 0, 2)", "elementwise"),
        ("torch.ones(1 << 17, 256)", "x[:, :3].copy_(torch.ones(3))", "copy"),
    ],
    ids=["tanh_", "masked_fill_", "columns"],
)
def test_trials_of_a_large_op_in_place_take_little_memory(target, call, op):
    program = f"""
        x = {target}
        before = mib("VmHWM")
        {call}
        print(mib("VmHWM") - before)
    """
    env = {"CLIFFLESS_TUNE": 1, "CLIFFLESS_VERBOSE": 1}
    result = python("-c", PRELUDE + textwrap.dedent(program), env=env)
    assert any(
        line.startswith(f"cliffless: {op} ") and "(measured)" in line
        for line in result.stderr.splitlines()
    )
    assert int(result.stdout) < 40


def test_untouched_memory_stays_free_however_often_it_is_asked_for():
    program = """
        before = mib("VmHWM")
        for _ in range(4):
            torch.empty(128, 8192, 128)[:, :256].fill_(1)
        print(mib("VmHWM") - before)
    """
    assert int(*run(program)) < 64


@pytest.mark.parametrize(("limit", "field"), [("AS", "VmSize"), ("DATA", "VmData")])
def test_numpy_gets_what_torch_freed_under_a_limit(limit, field):
    program = f"""
        large()
        limit = (mib("{field}") + 600) << 20
        resource.setrlimit(resource.RLIMIT_{limit}, (limit, limit))
        for _ in range(3):
            torch.ones(100 << 20)
        print(numpy.empty(100 << 20, "float32").size)
    """
    assert run(program) == [str(100 << 20)]


@pytest.mark.parametrize("kibibytes", [1055, 2100])
def test_tensors_take_no_more_addresses_than_their_size(kibibytes):
    program = f"""
        before = mib("VmSize")
        tensors = [torch.empty({kibibytes} << 10, dtype=torch.uint8) for _ in range(512)]
        print(mib("VmSize") - before)
    """
    assert int(*run(program)) < 1.05 * kibibytes / 2


def test_idle_memory_goes_back():
    program = """
        for _ in range(3):
            torch.ones(50 << 20)
        print(cliffless.pool_usage().kept >> 20)
        before, deadline = mib("VmRSS"), time.monotonic() + 60
        while cliffless.pool_usage().kept and time.monotonic() < deadline:
            time.sleep(0.1)
        print(before - mib("VmRSS"))
    """
    assert min(map(int, run(program))) >= 190


def test_freeing_every_other_tensor_makes_few_mappings():
    program = """
        tensors = [torch.empty(64, 256) for _ in range(40_000)]
        before = open("/proc/self/maps").read().count("\\n")
        del tensors[::2]
        print(open("/proc/self/maps").read().count("\\n") - before)
    """
    assert int(*run(program)) < 100
