"""The package's branches for macOS, given the layout of the Mac's torch wheel."""

import os
import shlex
import sys

import pytest

from cliffless import _build, _native, _system
from cliffless._cli import main

VERSION = "__version__ = '2.16.0'\ndebug = False\ncuda: Optional[str] = None\n"


@pytest.fixture
def torch_folder(tmp_path, monkeypatch):
    folder = tmp_path / "site packages/torch"
    (folder / "include/ATen").mkdir(parents=True)
    (folder / "lib").mkdir()
    for name in ("torch_cpu", "c10", "omp"):
        (folder / f"lib/lib{name}.dylib").touch()
    (folder / "version.py").write_text(VERSION)
    monkeypatch.setattr(_system, "current", _system.MacOS())
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setenv("CLIFFLESS_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """The runs of a compiler that is called clang++, and has a GCC beside it."""
    log = tmp_path / "commands"
    (tmp_path / "bin").mkdir()
    script = f"""#!{sys.executable}
import shlex, sys
print(shlex.join(sys.argv), file=open({str(log)!r}, "a"))
open("adapter.so", "w")
print("Apple clang version 16")
"""
    for name in ("clang++", "g++"):
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CXX", raising=False)
    return lambda: [shlex.split(line) for line in log.read_text().splitlines()]


def test_the_adapter_is_built_with_torchs_own_openmp(torch_folder, commands):
    torch = _build.find_libtorch(torch_folder / "lib/libtorch_cpu.dylib")
    assert _build.build(torch) == _build.cached(torch)
    *compiles, _, link = commands()
    assert all(words[0].endswith("clang++") for words in commands())
    assert all("-Xpreprocessor -fopenmp" in " ".join(words) for words in compiles)
    assert "-fopenmp" not in link
    assert any(word.endswith("libomp.tbd") and os.path.isfile(word) for word in link)
    folders = [link[i + 2] for i, word in enumerate(link) if word == "-rpath"]
    assert folders == [str(_build.PACKAGE / "lib"), str(torch_folder / "lib")]


def test_two_environments_do_not_share_an_adapter(torch_folder, commands):
    first = _build.find_libtorch(torch_folder / "lib/libtorch_cpu.dylib")
    _build.build(first)
    moved = torch_folder.parent.rename(torch_folder.parent.with_name("other")) / "torch"
    second = _build.find_libtorch(moved / "lib/libtorch_cpu.dylib")
    assert second.build == first.build
    assert _build.cached(second) is None


def test_errors_speak_of_the_mac(torch_folder, monkeypatch):
    library = torch_folder / "lib/libtorch_cpu.dylib"
    with pytest.raises(_build.BuildError, match="not a complete macOS build"):
        _build.find_libtorch(library.rename(library.with_suffix(".so")))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(_build.BuildError, match="xcode-select --install"):
        _build.find_compiler()


def test_native_programs_get_the_preload_library_and_the_core(torch_folder, commands):
    changed = _native.preloading({"DYLD_INSERT_LIBRARIES": "/theirs.dylib"})
    ours = _build.PACKAGE / "lib/preload/libcliffless_preload.dylib"
    assert changed["DYLD_INSERT_LIBRARIES"] == f"{ours}:/theirs.dylib"
    assert "LD_PRELOAD" not in changed
    core, adapter, *_ = _native._answer(str(torch_folder / "lib/libtorch_cpu.dylib"))
    assert (core.name, os.path.isfile(adapter)) == ("libcliffless.dylib", True)


def test_info_promises_no_huge_pages(torch_folder, capsys):
    assert main(["info"]) == 0
    assert "no huge pages" in capsys.readouterr().out
