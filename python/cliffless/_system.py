"""What differs between Linux and macOS."""

import os
import sys
from abc import ABC, abstractmethod
from pathlib import Path


class System(ABC):
    name: str
    library_suffix: str
    preload_variable: str
    peak_memory_unit: int  # of ru_maxrss, in bytes
    compilers: tuple[str, ...]
    compiler_needed: str
    install_compiler: str
    openmp: tuple[str, ...]  # for the compiler

    def library(self, name: str) -> str:
        return f"lib{name}{self.library_suffix}"

    @abstractmethod
    def cpu_count(self) -> int:
        """How many this process may use."""

    @abstractmethod
    def search_flags(self, folders: list[Path]) -> list[str]:
        """What the adapter must be linked with to find the libraries in these when it loads."""

    @abstractmethod
    def openmp_runtime(self, adapter_sources: Path, is_clang: bool) -> list[str]:
        """For the linker. A runtime beside torch's own would start a second set of threads."""

    @abstractmethod
    def preloading(self, library: Path) -> dict[str, str]:
        """What to put first in which variables, to load a library into every new process."""

    @abstractmethod
    def has_huge_pages(self) -> bool:
        """Whether the pool can ask for them."""


class Linux(System):
    name = "Linux"
    library_suffix = ".so"
    preload_variable = "LD_PRELOAD"
    peak_memory_unit = 1024
    compilers = ("g++", "c++", "clang++")
    compiler_needed = "GCC 12 or later, or Clang 16 or later with OpenMP"
    install_compiler = (
        "Debian, Ubuntu: `apt-get install g++`; Fedora: `dnf install gcc-c++`; "
        "conda: `conda install cxx-compiler`"
    )
    openmp = ("-fopenmp",)

    def cpu_count(self) -> int:
        return len(os.sched_getaffinity(0))

    def search_flags(self, folders: list[Path]) -> list[str]:
        return []  # they are loaded already, and are found by name

    def openmp_runtime(self, adapter_sources: Path, is_clang: bool) -> list[str]:
        # GCC's calls are left for torch's runtime to answer. Clang's need its own.
        return ["-fopenmp"] if is_clang else []

    def preloading(self, library: Path) -> dict[str, str]:
        if " " in str(library):  # which would end the name there
            return {self.preload_variable: library.name, "LD_LIBRARY_PATH": str(library.parent)}
        return {self.preload_variable: str(library)}

    def has_huge_pages(self) -> bool:
        try:
            return "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
        except OSError:
            return False


class MacOS(System):
    name = "macOS"
    library_suffix = ".dylib"
    preload_variable = "DYLD_INSERT_LIBRARIES"
    peak_memory_unit = 1
    compilers = ("clang++", "c++")  # Homebrew's g++ has another C++ library than torch
    compiler_needed = "the Clang of Xcode 16 or later"
    install_compiler = "`xcode-select --install`"
    openmp = ("-Xpreprocessor", "-fopenmp")

    def cpu_count(self) -> int:
        return os.cpu_count() or 1

    def search_flags(self, folders: list[Path]) -> list[str]:
        return [word for path in folders for word in ("-Xlinker", "-rpath", "-Xlinker", str(path))]

    def openmp_runtime(self, adapter_sources: Path, is_clang: bool) -> list[str]:
        return [str(adapter_sources / "libomp.tbd")]

    def preloading(self, library: Path) -> dict[str, str]:
        return {self.preload_variable: str(library)}

    def has_huge_pages(self) -> bool:
        return False


current: System = MacOS() if sys.platform == "darwin" else Linux()
