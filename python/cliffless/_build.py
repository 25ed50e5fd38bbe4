"""Compiles the adapter against the installed torch, and caches it. Never imports torch."""

import fcntl
import functools
import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import _core, _system
from ._terminal import progress, say

PACKAGE = Path(_core.__file__).parent
OLDEST_TORCH = (2, 9)
VERSION_HEADERS = ("headeronly/version.h", "csrc/api/include/torch/version.h")
FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden"]
MOST_UNITS = 8
COMPILER_BYTES = 3 << 30  # what one unit may need
LONGEST_BUILD_SECONDS = 24 * 3600
SECONDS_BETWEEN_REPORTS = 15


class BuildError(RuntimeError):
    """The adapter could not be built or loaded. The message says why, and what to do."""


@dataclass(frozen=True)
class Torch:
    version: str
    build: str  # tells builds of one version apart
    headers: Path
    libraries: Path


def _install_compiler() -> str:
    return f"Install one ({_system.current.install_compiler}), or name it in CXX."


def find_torch() -> Torch:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise BuildError("PyTorch is not installed for this Python. Run `pip install torch`.")
    return _torch_in(Path(spec.origin).parent)


def find_libtorch(library: Path) -> Torch:
    """The torch whose libtorch_cpu a native program has loaded."""
    library = library.resolve()
    root = library.parent.parent
    if (root / "version.py").is_file():
        return _torch_in(root)
    headers = root / "include"
    files = [headers / "torch" / name for name in VERSION_HEADERS]
    text = "".join(path.read_text() for path in files if path.is_file())
    numbers = [
        int(n) for n in re.findall(r"define TORCH_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", text)
    ]
    if not numbers:
        raise BuildError(f"the headers of {library} are not in {headers}.")
    version = ".".join(map(str, numbers[:3]))
    if tuple(numbers[:2]) < OLDEST_TORCH:
        raise BuildError(f"Cliffless needs libtorch 2.9 or later, and {library} is {version}.")
    return Torch(version, f"libtorch-{version}-{library.stat().st_size:x}", headers, library.parent)


def _torch_in(package: Path) -> Torch:
    try:
        # conda links the libraries into the package, and keeps the headers in its prefix.
        library = (package / "lib" / _system.current.library("torch_cpu")).resolve(strict=True)
        facts = (package / "version.py").read_text()
    except OSError as error:
        raise BuildError(
            f"{package} is not a complete {_system.current.name} build of PyTorch: {error}"
        ) from error
    found = re.search(r"""__version__\b[^=\n]*= *['"]((\d+)\.(\d+)[^'"]*)""", facts)
    if not found or (int(found[2]), int(found[3])) < OLDEST_TORCH:
        have = found[1] if found else "an unknown version"
        raise BuildError(f"Cliffless needs torch 2.9 or later, and {package} holds {have}.")
    digest = hashlib.sha256(f"{facts}{library.stat().st_size}".encode()).hexdigest()[:8]
    headers = package / "include"
    if not (headers / "ATen").is_dir():
        headers = library.parent.parent / "include"
    return Torch(found[1], f"torch-{found[1]}-{digest}", headers, library.parent)


def find_compiler() -> list[str]:
    if named := shlex.split(os.environ.get("CXX", "")):
        if not shutil.which(named[0]):
            raise BuildError(f"CXX names {named[0]!r}, which is no program. {_install_compiler()}")
        return named
    for name in _system.current.compilers:
        if path := shutil.which(name):
            return [path]
    raise BuildError(
        f"a C++20 compiler is needed once, to build the adapter. {_install_compiler()}"
    )


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256(" ".join([_core.version, os.uname().machine, *FLAGS]).encode())
    for folder in ("adapter", "include"):
        for path in sorted((PACKAGE / folder).rglob("*.*")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _folder_name(torch: Torch) -> str:
    # An adapter that names the folders of its libraries suits only the environment that has them.
    places = os.fsencode("".join(_search_flags(torch)))
    place = f"-{hashlib.sha256(places).hexdigest()[:8]}" if places else ""
    return f"{torch.build}-{_source_digest()}{place}"


def _search_flags(torch: Torch) -> list[str]:
    return _system.current.search_flags([PACKAGE / "lib", torch.libraries])


def _adapter_in(folder: Path) -> Path | None:
    # A name holds its file's digest: loading a cut-off library would kill the process.
    for path in folder.glob("adapter-*.so"):
        with suppress(OSError):
            if path.name == _name_for(path):
                return path
    return None


def _name_for(library: Path) -> str:
    return f"adapter-{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def cached(torch: Torch) -> Path | None:
    try:
        return _adapter_in(_core.cache_folder().absolute() / "adapters" / _folder_name(torch))
    except OSError:
        return None


def build(torch: Torch, *, again: bool = False) -> Path:
    """Returns the adapter for `torch`. It is compiled if the cache has none, or with `again`."""
    if not again and (path := cached(torch)):
        return path
    try:
        return _build_in(_core.cache_folder().absolute() / "adapters", torch, again)
    except OSError as error:
        spare = Path(tempfile.gettempdir()) / f"cliffless-{os.getuid()}"
        say(f"warning: cannot use the cache ({error}), so the adapter goes to {spare}")
    try:
        spare.mkdir(mode=0o700, exist_ok=True)
        status = spare.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise PermissionError(f"others may write to {spare}")
        return _build_in(spare, torch, again)
    except OSError as error:
        raise BuildError(
            f"there is nowhere to put the adapter ({error}). "
            "Set CLIFFLESS_CACHE to a folder that you can write to."
        ) from error


def _build_in(root: Path, torch: Torch, again: bool) -> Path:
    folder = root / _folder_name(torch)
    folder.mkdir(parents=True, exist_ok=True)
    with _exclusive(folder / "lock") as locked:
        if not again and (path := _adapter_in(folder)):
            return path
        compiler = find_compiler()
        prefix = f"work-{hashlib.sha256(os.uname().nodename.encode()).hexdigest()[:8]}-"
        _remove_abandoned(folder, prefix if locked else None)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as work:
            built = compile_adapter(compiler, torch, Path(work))
            return built.replace(folder / _name_for(built))


def _remove_abandoned(folder: Path, own_prefix: str | None) -> None:
    """A lock shows that nobody on this host is building. On a cluster it may show nothing more."""
    for work in folder.glob("work-*"):
        with suppress(OSError):
            is_old = time.time() - work.stat().st_mtime > LONGEST_BUILD_SECONDS
            if is_old or (own_prefix and work.name.startswith(own_prefix)):
                shutil.rmtree(work)


@contextmanager
def _exclusive(path: Path) -> Iterator[bool]:
    """A lock that the system releases if its holder is killed. Yields whether it is held.

    Some file systems have no locks. Each process then builds, and publishes in one step.
    """
    with path.open("a") as file:
        held = False
        with suppress(OSError):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                with progress("waiting for another process to build the adapter"):
                    fcntl.flock(file, fcntl.LOCK_EX)
            held = True
        yield held


def _units(sources: list[Path], count: int) -> list[list[Path]]:
    """Shares out the sources evenly. Each unit pays for ATen's headers, so there are few."""
    units: list[list[Path]] = [[] for _ in range(min(count, len(sources)))]
    for source in sorted(sources, key=lambda path: -path.stat().st_size):
        min(units, key=lambda unit: sum(path.stat().st_size for path in unit)).append(source)
    return units


def compile_adapter(compiler: list[str], torch: Torch, work: Path) -> Path:
    if not (torch.headers / "ATen").is_dir():
        raise BuildError(f"torch's C++ headers are not in {torch.headers}. Reinstall torch.")
    system, adapter = _system.current, PACKAGE / "adapter"
    includes = [f"-I{adapter}", f"-I{PACKAGE / 'include'}", f"-isystem{torch.headers}"]

    def compile_unit(number: int, sources: list[Path]) -> str:
        # Whichever sources share a unit, each can count on this header and on its own.
        names = ["serve.h", *(path.relative_to(adapter) for path in sources)]
        lines = [f'#include "{name}"\n' for name in names]
        (work / f"unit{number}.cc").write_text("".join(lines))
        _run([*compiler, *FLAGS, *system.openmp, *includes, "-c", f"unit{number}.cc"], work)
        return f"unit{number}.o"

    jobs = max(1, min(system.cpu_count(), _core.memory_limit() // COMPILER_BYTES))
    units = _units(sorted(adapter.rglob("*.cc")), min(max(jobs, 2), MOST_UNITS))
    with (
        progress(f"building the adapter for torch {torch.version}; once, a minute or two") as show,
        ThreadPoolExecutor(jobs) as threads,
    ):
        parts = [threads.submit(compile_unit, *unit) for unit in enumerate(units)]
        objects = _results(parts, show)

    libraries = [f"-L{PACKAGE / 'lib'}", f"-L{torch.libraries}", *_search_flags(torch)]
    libraries += ["-lcliffless", "-ltorch_cpu", "-lc10"]
    libraries += system.openmp_runtime(adapter, "clang" in _run([*compiler, "--version"], work))
    _run([*compiler, "-shared", *objects, *libraries, "-o", "adapter.so"], work)
    return work / "adapter.so"


def _results(parts: list[Future[str]], show: Callable[[str], None]) -> list[str]:
    start, running = time.monotonic(), set(parts)
    while running:
        done, running = wait(running, SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED)
        for part in done:
            part.result()  # which raises if it failed
        finished, seconds = len(parts) - len(running), time.monotonic() - start
        show(f"building the adapter: {finished} of {len(parts)} parts after {seconds:.0f} s")
    return [part.result() for part in parts]


def _run(command: list[str], folder: Path) -> str:
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise BuildError(f"cannot start {command[0]}: {error}. {_install_compiler()}") from error
    if result.returncode != 0:
        lines = result.stdout.splitlines()
        errors = [line for line in lines if "error" in line] or lines
        raise BuildError(
            "\n".join(
                [
                    f"building the adapter failed with status {result.returncode}. It needs "
                    f"{_system.current.compiler_needed}; CXX names the compiler.",
                    shlex.join(command),
                    *errors[:10],
                ]
            )
        )
    return result.stdout
