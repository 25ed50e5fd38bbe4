"""When the OpenCL and CUDA kernels are chosen, and what their failures cost."""

import json

import pytest
import torch

from gpu_support import HERE, PRELUDE, run, toy_build
from support import command, linux_only, python

pytestmark = linux_only

FORCED = """
    with cliffless.force("grid_sample", "opencl"):
        for _ in range(3):
            torch.testing.assert_close(sample(), expected)
    print(json.dumps(served()))
"""


def test_no_driver_is_loaded_unless_it_is_asked_for():
    program = """
        cliffless.enable()
        for _ in range(500):
            sample()
        print(json.dumps("libOpenCL" in open("/proc/self/maps").read()))
    """
    assert run(program) == (False, [])


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"OCL_ICD_VENDORS": "/nowhere"}, "no OpenCL driver reports a device"),
        ({"CLIFFLESS_OPENCL_DEVICE": "absent"}, "no usable device's name"),
        ({"POCL_EXTRA_BUILD_FLAGS": "-Dshare_of=+"}, "compiling grid_sample"),
    ],
    ids=["driver", "device", "compiler"],
)
def test_a_failure_costs_one_warning(env, cause):
    counts, warnings = run(FORCED, **env)
    assert (counts, len(warnings)) == ({"stock": 3}, 1)
    assert cause in warnings[0]


def test_so_does_exhausted_memory_and_smaller_calls_go_on():
    program = """
    wide = torch.empty(1 << 27).as_strided(x.shape, (1, 1 << 25, 9, 1)).copy_(x)
    with cliffless.force("grid_sample", "opencl"):
        for _ in range(2):
            torch.testing.assert_close(sample(wide), expected)
    """
    counts, warnings = run(program + FORCED, POCL_MEMORY_LIMIT=1)
    assert (counts, len(warnings)) == ({"stock": 2, "opencl": 3}, 1)
    assert "out of memory" in warnings[0]


def test_a_forked_child_leaves_the_context_alone():
    program = """
        torch.set_num_threads(1)
        with cliffless.force("grid_sample", "opencl"):
            sample()
            cliffless.reset_stats()
            if os.fork() == 0:
                os._exit(not torch.allclose(sample(), expected) or served() != {"stock": 1})
            status = os.wait()[1]
            sample()
        print(json.dumps([status, served()]))
    """
    assert run(program) == ([0, {"opencl": 1}], [])


def test_with_gpu_it_is_a_candidate_and_small_work_stays_on_the_cpu():
    program = PRELUDE + "for _ in range(2000): sample()\nprint(json.dumps(served()))"
    words = ["run", "--gpu", "--verbose", "-c", program]
    result = command(*words, env={"CLIFFLESS_OPENCL_DEVICE": "-"})  # which is in PoCL's name
    assert "opencl estimated at" in result.stderr
    assert "opencl" not in json.loads(result.stdout)


def test_info_lists_the_devices_or_why_none_is_used():
    assert "shared memory): used" in command("info").stdout
    text = command("info", env={"OCL_ICD_VENDORS": "/nowhere"}).stdout
    assert "opencl     not used: no OpenCL driver" in text
    assert ("cuda       not used: " in text) != torch.cuda.is_available()


@pytest.fixture
def toy_cuda(tmp_path):
    if not (env := toy_build.cuda_environment()):
        pytest.skip("this torch came without NVIDIA's headers")
    return {**env, "CLIFFLESS_PLANS": tmp_path / "plans.json"}


def test_every_kernel_on_the_simulated_cuda_device(toy_cuda):
    env = {**toy_cuda, "CLIFFLESS_TEST_DEVICE": "toy"}
    result = python("-m", "pytest", "-q", HERE / "test_gpu_kernels.py", env=env)
    assert " passed" in result.stdout


ON_TOY = """
    import toy
    driver = ctypes.CDLL(os.environ["_CLIFFLESS_CUDA_STAND_IN"])
    syncs, events, capturing = (
        ctypes.c_int.in_dll(driver, f"toy_cuda_{name}") for name in ("syncs", "events", "capturing")
    )
    there = x.to("toy"), grid.to("toy")
    def burst(calls=40):
        results = [sample(*there) for _ in range(calls)]
        for result in results:
            torch.testing.assert_close(result.cpu(), expected)
    cliffless.enable()
    def on_toy():
        rows = [row for row in cliffless.stats() if "gpu=Toy_GPU" in row.problem]
        cliffless.reset_stats()
        return {row.algorithm: row.calls for row in rows}
"""
CONTEST = """
    burst(1)
    first, deadline = on_toy(), time.monotonic() + 120
    while time.monotonic() < deadline:
        before = events.value
        burst()
        if events.value == before:  # nothing is timed once the plan is settled
            break
    during = on_toy()
    burst()
    print(json.dumps([first, "cuda" in during, on_toy(), syncs.value]))
"""


def test_a_faster_kernel_is_adopted_without_a_sync_and_stored(toy_cuda):
    assert run(ON_TOY + CONTEST, **toy_cuda) == ([{"stock": 1}, True, {"cuda": 40}, 0], [])
    assert "gpu=Toy_GPU" in toy_cuda["CLIFFLESS_PLANS"].read_text()


def test_plans_are_kept_apart_by_the_flags_that_change_stocks_kernel(toy_cuda):
    program = """
    image, weight = torch.rand(1, 3, 9, 9).to("toy"), torch.rand(4, 3, 3, 3).to("toy")
    with cliffless.force("conv", "cuda"):
        for enabled, benchmark, tf32 in ((1, 0, 0), (0, 0, 0), (1, 1, 0), (1, 0, 1)):
            flags = map(bool, (benchmark, False, enabled, tf32))
            torch._convolution(image, weight, None, [1], [0], [1], False, [0], 1, *flags)
    print(json.dumps(sorted(row.problem.split("Toy_GPU")[1] for row in cliffless.stats())))
    """
    flags = ["", " cudnn_benchmark", " no_cudnn", " tf32"]
    assert run(ON_TOY + program, **toy_cuda) == (flags, [])


def test_a_slower_kernel_never_serves(toy_cuda):
    result = run(ON_TOY + CONTEST, **{**toy_cuda, "TOY_CUDA": 130})
    assert result == ([{"stock": 1}, False, {"stock": 40}, 0], [])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("wrong", None),
        ("compile", "the toy says no"),
        ("launch", "launching"),
        ("memory", "out of memory"),
    ],
)
def test_a_faulty_one_never_serves_a_call(fault, cause, toy_cuda):
    (_, served, _, _), warnings = run(ON_TOY + CONTEST, **toy_cuda, TOY_GPU_FAULT=fault)
    assert not served
    assert [cause in warning for warning in warnings] == [True] * bool(cause)


@pytest.mark.parametrize(
    "cause", ["capturing.value = 1", "torch.backends.cudnn.deterministic = True"]
)
def test_nothing_is_tried_or_timed_in_a_capture_or_a_repeatable_run(cause, toy_cuda):
    program = f"""
    {cause}
    burst(600)
    print(json.dumps([on_toy(), events.value]))
    """
    assert run(ON_TOY + program, **toy_cuda) == ([{"stock": 600}, 0], [])


def test_a_missing_cuda_driver_costs_one_warning(toy_cuda):
    program = """
        import toy
        cliffless.enable()
        for _ in range(3):
            torch.testing.assert_close(sample(x.to("toy"), grid.to("toy")).cpu(), expected)
        print(0)
    """
    _, warnings = run(program, **{**toy_cuda, "_CLIFFLESS_CUDA_STAND_IN": "/nowhere.so"})
    assert len(warnings) == 1
    assert "without the CUDA kernels" in warnings[0]
