import json
import threading

import pytest
import torch
import torch.nn.functional as F
from torch.jit import _script, _trace

import cliffless
from support import calls, linux_only, python

# Long enough for the selector to finish measuring.
LOOP = """
    import torch, cliffless
    cliffless.enable()
    x = torch.randn(8, 4, 40, 41)[..., 1:]
    for _ in range(3000):
        torch.nn.functional.batch_norm(x, None, None, training=True)
"""


def convolve():
    return F.conv1d(torch.ones(64, 4, 30), torch.ones(5, 4, 3))


def network():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU())


def test_only_enabled_calls_are_counted():
    convolve()
    assert cliffless.stats() == []
    cliffless.enable()
    convolve()
    cliffless.disable()
    convolve()
    [row] = cliffless.stats()
    assert (row.op, row.calls) == ("conv", 1)
    assert row.problem.startswith(
        "conv f32 x=64x4x30 w=5x4x3 stride=1 padding=0 dilation=1 groups=1"
    )
    assert row.seconds > 0
    cliffless.reset_stats()
    assert cliffless.stats() == []


def test_blocks_nest_and_restore_after_an_exception():
    with cliffless.enabled(exclude="conv"):
        with pytest.raises(KeyError), cliffless.force("conv", "reference"):  # noqa: PT012
            with cliffless.force("conv", "direct"):
                convolve()
            convolve()
            raise KeyError
        convolve()
    convolve()
    assert {row.algorithm: row.calls for row in cliffless.stats()} == {
        "direct": 1,
        "reference": 1,
        "stock": 1,
    }


def test_an_excluded_op_goes_to_stock_and_others_do_not():
    with cliffless.enabled(exclude=["conv"]):
        convolve()
        F.affine_grid(torch.ones(1, 2, 3), [1, 1, 50, 50], align_corners=False)
    assert calls("conv", "stock") == calls("affine_grid", "rows") == 1


def test_unknown_names_list_the_known_ones_and_change_nothing():
    with pytest.raises(ValueError, match=r"unknown op 'cnov'.*conv, "):
        cliffless.enable(exclude=["cnov"])
    with (
        pytest.raises(ValueError, match=r"no algorithm 'fast'.*direct"),
        cliffless.force("conv", "fast"),
    ):
        pass
    with pytest.raises(ValueError, match="'-5' is not a size"):
        cliffless.enable(pool=-5)
    convolve()
    assert cliffless.stats() == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("form", ["inference", "autocast", "script", "trace", "export", "vmap"])
def test_unchanged_programs_reach_our_kernels(form):
    model, x = network().eval(), torch.randn(2, 3, 10, 10)
    run = {
        "inference": lambda: torch.inference_mode()(model),
        "autocast": lambda: torch.autocast("cpu")(model),
        "script": lambda: _script.script(model),
        "trace": lambda: _trace.trace(model, x),
        "export": lambda: torch.export.export(model, (x,)).module(),
        "vmap": lambda: torch.vmap(lambda image: model(image[None])),
    }[form]()
    expected = run(x)
    with cliffless.force("conv", "direct"):
        result = run(x)
    assert calls("conv", "direct") == calls("batch_norm") == 1
    torch.testing.assert_close(
        result, expected, **({"atol": 2e-2, "rtol": 2e-2} if form == "autocast" else {})
    )


def test_switching_while_other_threads_compute():
    stop, wrong = threading.Event(), []

    def work():
        while not stop.is_set():
            if not (convolve() == 12).all() or torch.ones(100_000).sum() != 100_000:
                wrong.append(True)

    workers = [threading.Thread(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    while calls("conv") < 300 and all(worker.is_alive() for worker in workers):
        with cliffless.enabled():
            convolve()
    stop.set()
    for worker in workers:
        worker.join()
    assert calls("conv") >= 300
    assert not wrong


def test_deterministic_mode_keeps_one_algorithm():
    x, weight = torch.randn(32, 5, 33), torch.randn(7, 5, 3)
    torch.use_deterministic_algorithms(True)
    try:
        with cliffless.enabled():
            first = F.conv1d(x, weight)
            assert all(torch.equal(F.conv1d(x, weight), first) for _ in range(2000))
    finally:
        torch.use_deterministic_algorithms(False)
    assert len(cliffless.stats()) == 1


@linux_only
def test_kernels_use_torchs_threads_at_batch_one():
    program = """
        import os, torch, cliffless
        torch.set_num_threads(2)
        x, weight = torch.empty(1, 1, 500, 500), torch.empty(1, 1, 3, 3)
        threads = lambda: len(os.listdir("/proc/self/task"))
        cliffless.enable(pool=False)  # which has a thread of its own while it keeps memory
        with cliffless.force("conv", "direct"):
            before = threads()
            torch.conv2d(x, weight)
            ours = threads()
            x.fill_(1).sin()
            print(ours - before, threads() - ours)
    """
    assert python("-c", program).stdout.split() == ["1", "0"]


def test_verbose_explains_decisions_and_refusals():
    program = """
        import torch
        torch.conv1d(torch.ones(1, 1, 9).long(), torch.ones(1, 1, 3).long())
        torch.grid_sampler_2d(torch.ones(1, 1, 9, 9), torch.ones(1, 9, 9, 2), 1, 0, False)
    """
    log = python("-c", program, env={"CLIFFLESS": 1, "CLIFFLESS_VERBOSE": 1}).stderr
    assert "conv declined: the dtype is not" in log
    assert "grid_sample f32 x=1x1x9x9 size=9x9 mode=nearest" in log
    assert "runs refused: neither" in log


def test_plans_last_from_run_to_run(tmp_path):
    env = {"CLIFFLESS_PLANS": tmp_path / "new" / "plans.json"}
    assert python("-c", LOOP, env={**env, "CLIFFLESS_TUNE": 1}).stderr == ""
    store = json.loads(env["CLIFFLESS_PLANS"].read_text())
    assert store["version"] == 1
    assert store["profiles"][0]["plans"][0]["problem"].startswith(
        "batch_norm f32 x=8x4x32x32 training"
    )
    assert "(stored)" in python("-c", LOOP, env={**env, "CLIFFLESS_VERBOSE": 1}).stderr


@pytest.mark.parametrize("fault", ["damaged", "newer", "unwritable"])
def test_a_faulty_store_costs_one_warning(fault, tmp_path):
    content = '{"version": 99}' if fault == "newer" else '{"version": 1, "pro'
    file = tmp_path / "plans.json"
    file.write_text(content)
    result = python(
        "-c", LOOP, env={"CLIFFLESS_PLANS": file / "below" if fault == "unwritable" else file}
    )
    [warning] = result.stderr.splitlines()
    assert warning.startswith(f"cliffless: warning: the plan store {file}")
    assert (tmp_path / "plans.json.damaged" if fault == "damaged" else file).read_text() == content
