"""A process that does the jobs of one contender, and is paused between its turns."""

import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

import torch

# With these, glibc never returns memory, so a program pays no page faults.
WARM_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


class Failure(Exception):
    pass


def serve(pipe: Connection, make_jobs: Callable[[], object]) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # which is for the tables
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    jobs = make_jobs()
    while True:
        job, arguments = pipe.recv()
        try:
            pipe.send(getattr(jobs, job)(*arguments))
        except Exception:
            pipe.send(Failure(traceback.format_exc(limit=-3)))


class Worker:
    """Its jobs are the methods of what `make_jobs` returns. It starts with an empty plan store."""

    def __init__(self, make_jobs: Callable[[], object], environment: dict[str, str]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        defaults = {"CLIFFLESS": "0", "CLIFFLESS_PLANS": f"{self.folder.name}/plans.json"}
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, make_jobs))
        with mock.patch.dict(os.environ, defaults | environment):
            self.process.start()
        theirs.close()

    def ask(self, job: str, *arguments: object) -> Any:
        """Idle threads spin, so the process is stopped until its next turn."""
        assert self.process.pid is not None
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.pipe.send((job, arguments))
            answer = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise Failure(f"its process ended with status {self.process.exitcode}") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        if isinstance(answer, Failure):
            raise answer
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.folder.cleanup()
