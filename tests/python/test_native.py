"""The examples in C++, and programs without Python."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
from torch.jit import _serialization, _trace

from cliffless import _build
from support import command, linux_only

pytestmark = [linux_only, pytest.mark.ci, pytest.mark.xdist_group("one build folder")]

ROOT = Path(__file__).parents[2]


def run(*words):
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The two programs, and a model for them."""
    build = ROOT / "build" / "libtorch-example"
    places = (
        f"-DLIBTORCH={_build.find_torch().libraries.parent}",
        f"-DCMAKE_PREFIX_PATH={_build.PACKAGE}",
    )
    run("cmake", "-S", ROOT / "examples/libtorch", "-B", build, "-G", "Ninja", *places)
    run("cmake", "--build", build)
    model = torch.nn.Sequential(torch.nn.Conv1d(16, 20, 5), torch.nn.ReLU())
    path = tmp_path_factory.mktemp("model") / "model.pt"
    _serialization.save(_trace.trace(model, torch.rand(1, 16, 30)), str(path))
    assert "python" not in [
        line.split()[0][3:9] for line in run("ldd", build / "plain").splitlines()
    ]
    return build / "plain", build / "linked", path


def test_run_serves_an_unchanged_binary_through_a_shell(example):
    plain, _, model = example
    result = command("run", "--verbose", "--", "sh", "-c", f"'{plain}' '{model}'; exit 5", status=5)
    assert result.stdout == run(plain, model)
    assert "conv f32 x=3300x16x30 w=20x16x5" in result.stderr
    assert "warning" not in result.stderr


def test_the_doctor_records_it(example, tmp_path):
    plain, _, model = example
    command("doctor", "--json", tmp_path / "report.json", "--", plain, model)
    report = json.loads((tmp_path / "report.json").read_text())
    assert {op["name"]: op["calls"] for op in report["ops"]}["aten::_convolution"] == 20


def test_a_build_failure_costs_a_warning(example, tmp_path):
    plain, _, model = example
    result = command("run", "--", plain, model, env={"CLIFFLESS_CACHE": tmp_path, "CXX": "absent"})
    assert result.stdout == run(plain, model)
    assert result.stderr.count("running without Cliffless: CXX names 'absent'") == 1


def test_the_c_api(example):
    plain, linked, model = example
    mean, stats, report = run(linked, model).split("\n", 2)
    assert mean == run(plain, model).strip()
    assert any(row["op"] == "conv" and row["algorithm"] != "stock" for row in json.loads(stats))
    assert "aten::_convolution" in [op["name"] for op in json.loads(report)["ops"]]
    assert command("run", "--", linked, model).stdout.startswith(mean)


def test_a_libtorch_without_python_around_it(tmp_path):
    torch_install = _build.find_torch()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtorch_cpu.so").write_bytes(b"")
    with pytest.raises(_build.BuildError, match="headers"):
        _build.find_libtorch(tmp_path / "lib/libtorch_cpu.so")
    (tmp_path / "include").symlink_to(torch_install.headers)
    found = _build.find_libtorch(tmp_path / "lib/libtorch_cpu.so")
    assert torch_install.version.startswith(found.version)


def test_the_core_is_a_cmake_package(tmp_path):
    core, prefix = ROOT / "build" / "core", tmp_path / "prefix"
    # With the compiler and flags of `scripts/setup dev`, ccache has every object already.
    same = "-DCMAKE_CXX_COMPILER=g++", "-DCLIFFLESS_WERROR=ON"
    run("cmake", "-S", ROOT, "-B", core, "-G", "Ninja", *same)
    run("cmake", "--build", core)
    run("cmake", "--install", core, "--prefix", prefix)
    run(
        "cmake", "-S", ROOT / "examples/core", "-B", tmp_path / "a", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    run("cmake", "--build", tmp_path / "a")
    assert run(tmp_path / "a/moving_average").split() == ["1.5", "3", "6"]
    places = f"-DLIBTORCH={_build.find_torch().libraries.parent}", f"-DCMAKE_PREFIX_PATH={prefix}"
    run("cmake", "-S", ROOT / "examples/libtorch", "-B", tmp_path / "b", *places)
