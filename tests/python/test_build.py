import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from cliffless import _build, _system
from support import command, python, start


@pytest.fixture
def env(tmp_path):
    """An empty cache, and a compiler that logs its runs and hands over a finished adapter."""
    compiler = tmp_path / "compiler"
    compiler.write_text(
        f"""#!/bin/sh
        case "$*" in
          *unit0.cc*) echo >> {tmp_path}/runs; sleep ${{COMPILE_SECONDS:-0}};;
          *-shared*) cp '{_build.cached(_build.find_torch())}' adapter.so;;
        esac
        """
    )
    compiler.chmod(0o755)
    return {"CLIFFLESS_CACHE": tmp_path / "cache", "CXX": compiler, "TMPDIR": tmp_path}


def runs(env):
    log = env["TMPDIR"] / "runs"
    return len(log.read_text()) if log.exists() else 0


def test_processes_that_start_together_build_once(env):
    processes = [
        start("-m", "cliffless", "build", env={**env, "COMPILE_SECONDS": 2}) for _ in range(3)
    ]
    paths = {process.communicate(timeout=300)[0] for process in processes}
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(paths) == runs(env) == 1


def test_a_killed_build_leaves_nothing_in_the_way(env):
    with start(
        "-m", "cliffless", "build", env={**env, "COMPILE_SECONDS": 600}, start_new_session=True
    ) as process:
        while runs(env) == 0 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
        try:
            path = Path(command("build", env=env).stdout.strip())  # while its compiler still runs
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert sorted(entry.name for entry in path.parent.iterdir()) == [path.name, "lock"]


def test_without_locks_no_process_removes_anothers_build(env):
    program = """
        import errno, fcntl
        from cliffless import _build
        def refuse(*_):
            raise OSError(errno.ENOSYS, "Function not implemented")
        fcntl.flock = refuse
        print(_build.build(_build.find_torch()))
    """
    with start("-c", program, env={**env, "COMPILE_SECONDS": 5}) as slow:
        while runs(env) == 0 and slow.poll() is None:
            time.sleep(0.05)
        path = python("-c", program, env=env).stdout
        assert (slow.communicate(timeout=300)[0], slow.returncode) == (path, 0)
    assert runs(env) == 2


def test_a_build_on_another_host_is_left_alone_until_it_is_old(env):
    folder = Path(command("build", env=env).stdout.strip()).parent
    for name in ("work-elsewhere-new", "work-elsewhere-old"):
        (folder / name).mkdir()
    os.utime(folder / "work-elsewhere-old", (0, 0))
    command("build", "--force", env=env)
    assert [path.name for path in folder.glob("work-*")] == ["work-elsewhere-new"]


def test_a_build_shows_its_progress(env):
    parts = re.findall(r"(\d+) of (\d+) parts", command("build", env=env).stderr)
    assert parts[-1][0] == parts[-1][1]


def test_a_cut_off_adapter_is_rebuilt(env):
    path = Path(command("build", env=env).stdout.strip())
    os.truncate(path, 20000)
    command("build", env=env)
    assert runs(env) == 2


def test_an_unusable_cache_costs_a_warning(env):
    env["CLIFFLESS_CACHE"].write_text("a file, not a folder")
    result = command("build", env=env)
    assert "warning: cannot use the cache" in result.stderr
    assert result.stdout.startswith(str(env["TMPDIR"]))


def test_a_missing_compiler_names_what_to_install(env):
    env.update(CXX="", PATH="")
    assert _system.current.install_compiler in command("build", env=env, status=1).stderr


def test_a_failed_build_never_breaks_import_torch(env):
    env.update(CXX=shutil.which("false"), CLIFFLESS=1)
    result = python("-c", "import torch; print(int(torch.ones(3).sum()))", env=env)
    assert result.stdout == "3\n"
    assert "warning: running without Cliffless: building the adapter failed" in result.stderr
