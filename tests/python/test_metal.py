"""The Metal kernels and their hook, on the simulated device."""

import re
import textwrap

import pytest

from gpu_support import HERE, PRELUDE, run, toy_build
from support import linux_only, python

pytestmark = [linux_only, pytest.mark.xdist_group("one simulated Metal")]

ON_TOY = """
    import toy
    driver = ctypes.CDLL(os.environ["_CLIFFLESS_METAL_STAND_IN"])
    launches = ctypes.c_int.in_dll(driver, "toy_metal_launches")
    there = x.to("toy"), grid.to("toy")
    def on_toy():
        rows = [row for row in cliffless.stats() if "device=mps" in row.problem]
        cliffless.reset_stats()
        return sorted({row.algorithm for row in rows})
    def checked():
        torch.testing.assert_close(sample(*there).cpu(), expected)
    def contest(call):
        with tempfile.TemporaryFile("w+") as log:
            errors = os.dup(2)
            os.dup2(log.fileno(), 2)
            cliffless.enable(gpu=True)
            text, deadline = "", time.monotonic() + 120
            # The log has a result for the problem, or a warning.
            while not re.search(r"device=mps.*measured|warning: (?!OpenCL)", text):
                assert time.monotonic() < deadline, text
                call()
                log.seek(0)
                text = log.read()
            os.dup2(errors, 2)
        print(text, file=sys.stderr)
        call()
        on_toy()
        result = call()
        return on_toy(), result
    import re, sys, tempfile
"""


@pytest.fixture
def toy_metal(tmp_path):
    settings = {"CLIFFLESS_PLANS": tmp_path / "plans.json", "CLIFFLESS_VERBOSE": 1}
    return {**toy_build.metal_environment(), **settings}


def metal_run(program, **env):
    result, warnings = run(ON_TOY + program, **env)
    return result, [line for line in warnings if "OpenCL" not in line]


def test_every_kernel(toy_metal):
    env = {**toy_metal, "CLIFFLESS_TEST_DEVICE": "toy"}
    assert " passed" in python("-m", "pytest", "-q", HERE / "test_gpu_kernels.py", env=env).stdout


def test_16_bit_floats(toy_metal):
    program = """
    with cliffless.force("grid_sample", "metal"):
        for dtype in (torch.float16, torch.bfloat16):
            a, b = x.to(dtype), grid.to(dtype)
            exact = sample(a.double(), b.double()).to(dtype)
            torch.testing.assert_close(sample(a.to("toy"), b.to("toy")).cpu(), exact)
    print(json.dumps(on_toy()))
    """
    assert metal_run(program, **toy_metal) == (["metal"], [])


def test_every_pointer_names_its_address_space():
    """Metal needs that, and compiling the kernels as C++ would not notice."""
    texts = [path.read_text() for path in (HERE.parents[1] / "src").rglob("*.cl")]
    # The prelude's CUDA branch has none.
    code = re.sub(r"#elif DTYPE == 2\n.*?#elif", "", "".join(texts), flags=re.S)
    pointers = re.findall(r"[(,]\s*([\w ]+)\*[ )]", re.sub(r"//.*", "", code))
    pointers = [words for words in pointers if not words.endswith(" ")]
    assert len(pointers) > 10
    assert [words for words in pointers if not re.match("GLOBAL|LOCAL|THREAD", words)] == []


def test_it_is_off_without_gpu(toy_metal):
    program = """
    cliffless.enable()
    for _ in range(200):
        checked()
    print(json.dumps([on_toy(), launches.value]))
    """
    assert metal_run(program, **toy_metal, TOY_SLOW=5) == ([[], 0], [])


CONTEST = """
    print(json.dumps([contest(checked)[0], launches.value > 0]))
"""


def test_a_faster_kernel_is_adopted_and_stored(toy_metal):
    assert metal_run(CONTEST, **toy_metal, TOY_SLOW=200) == ([["metal"], True], [])
    assert "device=mps" in toy_metal["CLIFFLESS_PLANS"].read_text()


def test_a_slower_kernel_never_serves(toy_metal):
    assert metal_run(CONTEST, **{**toy_metal, "TOY_METAL": 300}) == ([["stock"], True], [])


def test_a_wrong_kernel_never_serves(toy_metal):
    result = metal_run(CONTEST, **toy_metal, TOY_SLOW=200, TOY_GPU_FAULT="wrong")
    assert result == ([["stock"], True], [])


@pytest.mark.parametrize("fault", ["compile", "launch"])
def test_a_failure_costs_one_warning(fault, toy_metal):
    result, warnings = metal_run(CONTEST, **toy_metal, TOY_SLOW=20, TOY_GPU_FAULT=fault)
    assert result == [[], False]
    assert [("Metal" in line, "the toy says no" in line) for line in warnings] == [(True, True)]


BATCH_NORM = """
    images, mean, variance = torch.rand(9, 4, 6, 6), torch.rand(4), 1 + torch.rand(4)
    images += torch.arange(9).view(9, 1, 1, 1)
    def normalize(images, mean, variance):
        statistics = mean.clone(), variance.clone()
        return torch.native_batch_norm(images[5:], None, None, *statistics, TRAINING, 0.1, 1e-5)
    right = normalize(images, mean, variance)
    arguments = [t.to("toy") for t in (images, mean, variance)]
    servers, ours = contest(lambda: normalize(*arguments))
    torch.testing.assert_close(ours[0].cpu(), right[0])
    saved = right[2] ** -2 - 1e-5 if os.environ.get("TOY_SAVES_VARIANCE") else right[2]
    torch.testing.assert_close(ours[2].cpu(), saved)
    print(json.dumps(servers))
"""


@pytest.mark.parametrize("training", [False, True])
def test_where_stock_misreads_a_view_the_reference_decides(training, toy_metal):
    program = BATCH_NORM.replace("TRAINING", str(training))
    servers, warnings = metal_run(program, **toy_metal, TOY_VIEWS="misread")
    assert servers == ["metal"]
    assert ["far from the float64 result" in line for line in warnings] == [True]


@pytest.mark.parametrize("variance", ["", "yes"])
def test_batch_norm_saves_what_stocks_backward_pass_expects(variance, toy_metal):
    program = BATCH_NORM.replace("TRAINING", "True")
    result = metal_run(program, **toy_metal, TOY_SLOW=200, TOY_SAVES_VARIANCE=variance)
    assert result == (["metal"], [])


def test_nonzero_has_the_layout_that_it_has_on_mps(toy_metal):
    program = """
    mask = x > 0.5
    with cliffless.force("nonzero", "metal"):
        found = mask.to("toy").nonzero()
    print(json.dumps([on_toy(), found.stride(), torch.equal(found.cpu(), mask.nonzero())]))
    """
    assert metal_run(program, **toy_metal) == ([["metal"], [4, 1], True], [])


def test_the_self_test_fails_if_a_shader_does_not_compile(toy_metal):
    program = """
    from cliffless import _check
    _check.PROBLEMS = ["nonzero x=90x110"]
    sys.exit(0 if _check.check({"metal": "toy"}) else 3)
    """
    env = {**toy_metal, "TOY_GPU_FAULT": "compile"}
    text = python("-c", PRELUDE + textwrap.dedent(ON_TOY + program), env=env, status=3).stdout
    assert "FAILED: metal on nonzero: it did not run" in text


@pytest.mark.ci
def test_the_self_test_covers_metal(toy_metal):
    program = "import toy; from cliffless._check import check; assert check({'metal': 'toy'})"
    text = python("-c", program, env={**toy_metal, "CLIFFLESS_VERBOSE": ""}).stdout
    assert len(re.findall(r" metal\n", text)) == 10
