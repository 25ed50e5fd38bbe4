"""The PROGRAM argument: whatever `python` takes, or `--` and any command."""

import argparse
import os
import sys

from .. import _native
from .._terminal import say

FORMS = "script.py ARGS | -m module ARGS | -- COMMAND ARGS"


class UsageError(Exception):
    """The command line is wrong."""


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [options] ({FORMS})"
    parser.set_defaults(takes_program=True)


def add_graph_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--graph", action="store_true", help="run models that are called repeatedly as graphs"
    )


def graph_variables(options: argparse.Namespace) -> dict[str, str]:
    return {"CLIFFLESS_GRAPH": "1"} if options.graph else {}


def split_program(parser: argparse.ArgumentParser, words: list[str]) -> tuple[list[str], list[str]]:
    """Our options come first. From the first other word on, nothing is ours, not even --help."""
    at = 0
    while at < len(words):
        name, equals, _ = words[at].partition("=")
        action = parser._option_string_actions.get(name)
        if action is None:
            break
        at += 1 if equals or action.nargs == 0 else 2
    return words[:at], words[at:]


def command_for(program: list[str]) -> list[str]:
    if program in ([], ["--"]):
        raise UsageError(f"name a program: {FORMS}")
    return program[1:] if program[0] == "--" else [sys.executable, *program]


def loading_environment(program: list[str], **variables: str) -> dict[str, str]:
    """An environment whose `variables` `import torch` acts on, in child processes too.

    After `--`, so does any process that starts with libtorch.
    """
    if os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        say("warning: TORCH_DEVICE_BACKEND_AUTOLOAD keeps torch from loading Cliffless; unset it")
    environment = {**os.environ, **variables}
    return _native.preloading(environment) if program[:1] == ["--"] else environment


def cannot_run(command: list[str], error: Exception) -> int:
    """Says why, and returns the status that a shell would."""
    say(f"error: cannot run {command[0]!r}: {getattr(error, 'strerror', error)}")
    return 127 if isinstance(error, FileNotFoundError) else 126
