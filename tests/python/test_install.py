"""The ways to install Cliffless, each outside the checkout and with a real adapter build."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
CHECK = """
import torch, cliffless
assert (torch.conv1d(torch.ones(64, 4, 30), torch.ones(5, 4, 3)) == 12).all()
print(cliffless.stats()[0].algorithm, cliffless.__file__)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libhwy" in line})
"""


def run(*words, **options):
    words = [str(word) for word in words]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(source, wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    site = next((tmp_path / "env").glob("lib/*/site-packages"))
    what = wheel if source == "wheel" else f"git+file://{ROOT}"
    run(tmp_path / "env/bin/pip", "install", "--no-deps", what)
    (site / "torch.pth").write_text(sysconfig.get_path("platlib"))  # saves a download
    env = {**os.environ, "CLIFFLESS_CACHE": str(tmp_path / "cache")}
    words = run(tmp_path / "env/bin/cliffless", "run", "-c", CHECK, cwd=tmp_path, env=env).split()
    assert words[0] == "direct"
    assert all(Path(path).is_relative_to(site) for path in words[1:])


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
