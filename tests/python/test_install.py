"""The ways to install Cliffless, each outside the checkout and with a real adapter build."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

import pytest

from support import linux_only

pytestmark = linux_only

ROOT = Path(__file__).parents[2]
CHECK = """
import torch, cliffless
assert (torch.conv1d(torch.ones(64, 4, 30), torch.ones(5, 4, 3)) == 12).all()
print(cliffless.stats()[0].problem.split()[0], cliffless.__file__)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libhwy" in line})
"""


def run(*words, **options):
    words = [str(word) for word in words]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel():
    run(ROOT / "scripts/wheel", env={**os.environ, "PYTHON": sys.executable})
    tag = f"cp{sys.version_info[0]}{sys.version_info[1]}"
    return next(ROOT.glob(f"dist/*-{tag}-manylinux_2_28_{platform.machine()}.whl"))


def installed(what, folder):
    """Returns a function that runs `cliffless` of a new environment."""
    run(sys.executable, "-m", "venv", folder / "env")
    site = next((folder / "env").glob("lib/*/site-packages"))
    run(folder / "env/bin/pip", "install", "--no-deps", what)
    (site / "torch.pth").write_text(sysconfig.get_path("platlib"))  # saves a download
    env = {**os.environ, "CLIFFLESS_CACHE": str(folder / "cache")}
    program = partial(run, folder / "env/bin/cliffless", cwd=folder, env=env)
    op, *paths = program("run", "-c", CHECK).split()
    assert op == "conv"
    assert all(Path(path).is_relative_to(site) for path in paths)
    return program


@pytest.mark.full
def test_the_wheel_needs_no_library_of_the_systems(wheel, tmp_path):
    program = installed(wheel, tmp_path)
    for library in (tmp_path / "env").glob("lib/*/site-packages/cliffless/**/*.so"):
        for path in re.findall(r"=> (\S+)", run("ldd", library)):
            # Every manylinux system has these, and torch needs them too.
            is_basic = re.match(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so", Path(path).name)
            assert is_basic or Path(path).is_relative_to(tmp_path), (library, path)
    assert "and 0 checks failed" in program("info", "--check")
    demo = program("demo")
    assert demo.count(" same") >= 5
    assert "WRONG" not in demo


@pytest.mark.full
def test_a_git_url_installs(tmp_path):
    assert "conv" in installed(f"git+file://{ROOT}", tmp_path)("info")


@pytest.mark.full
def test_the_sdist_installs(tmp_path):
    make = "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", make, tmp_path, cwd=ROOT)
    assert "conv" in installed(next(tmp_path.glob("*.tar.gz")), tmp_path)("info")


@pytest.mark.parametrize(
    ("dependency", "package"),
    [("hwy", "libhwy-dev"), ("nlohmann_json", "nlohmann-json3-dev"), ("ZLIB", "zlib1g-dev")],
)
def test_a_dependency_that_cannot_be_had_is_named(dependency, package, tmp_path):
    words = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DCMAKE_DISABLE_FIND_PACKAGE_{dependency}=ON"]
    env = {**os.environ, "GIT_ALLOW_PROTOCOL": "file"}
    result = subprocess.run(words, env=env, capture_output=True, text=True, check=False)
    assert f"Install the package {package}" in " ".join(result.stderr.split())


@pytest.mark.full
@pytest.mark.parametrize("source", ["oldest", "conda-forge"])
def test_other_torch_builds(source, wheel):
    """The environments stay in build/, since each is a large download."""
    prefix = ROOT / "build" / f"torch-{source}"
    python = prefix / "bin/python"
    if source == "oldest":
        run(sys.executable, "-m", "venv", prefix)
        run(python, "-m", "pip", "install", "torch==2.9.*", "torchvision", "torch_xla==2.9.*")
    elif not python.exists():
        if not shutil.which("micromamba"):
            pytest.skip("micromamba is not installed")
        version = f"python={sys.version_info[0]}.{sys.version_info[1]}"
        run(
            "micromamba",
            "create",
            "-y",
            "-p",
            prefix,
            "-c",
            "conda-forge",
            version,
            "pytorch-cpu",
            "torchvision",
            "pip",
        )
    run(python, "-m", "pip", "install", "numpy", "pytest", "rich", "matplotlib", "expecttest")
    run(python, "-m", "pip", "install", "--no-deps", "--force-reinstall", wheel)
    result = subprocess.run([python, "-m", "pytest", "-q"], cwd=ROOT, check=False)
    assert result.returncode == 0
    if source == "oldest":
        env = {**os.environ, "PJRT_DEVICE": "CPU", "CLIFFLESS_TEST_DEVICE": "xla"}
        words = [python, "-m", "pytest", "-q", "tests/python/test_lowering.py"]
        assert subprocess.run(words, cwd=ROOT, env=env, check=False).returncode == 0
