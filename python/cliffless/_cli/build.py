"""Build the adapter for the installed torch now, rather than on first use."""

import argparse

from .. import _adapter, _build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="build even if the cache has it")


def main(options: argparse.Namespace) -> int:
    path = _build.build(_build.find_torch(), again=options.force)
    _adapter.load()  # to find out now whether it loads
    print(path)
    return 0
