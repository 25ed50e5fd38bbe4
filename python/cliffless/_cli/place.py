"""Time a saved model on the CPU and on each device, and say where it should run."""

import argparse
import dataclasses
import importlib
import importlib.util
import json
import math
from pathlib import Path

from .._place import place
from .._place.evidence import NEEDS_MATPLOTLIB, Placement
from .._terminal import progress, say
from .program import UsageError
from .reporting import check_outputs, show

JSON_VERSION = 1
PLOT_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a TorchScript or torch.export file")
    add(
        "--input",
        action="append",
        default=[],
        metavar="SHAPE",
        help="one for each argument: 1x3x640x640, 1x128:int64 (default: an export's own example)",
    )
    add("--device", action="append", help="try this device (default: all that are present)")
    add(
        "--import",
        action="append",
        default=[],
        dest="modules",
        metavar="MODULE",
        help="import this first, for its ops or its device: torch_xla",
    )
    add("--seconds", type=float, default=10, help="a rough limit on the timing (default: 10)")
    add("--plot", type=Path, metavar="FILE", help="save a plot as .png, .svg or .pdf")
    add("--json", type=Path, metavar="FILE", help="save the evidence as JSON")


def _check(options: argparse.Namespace) -> None:
    if not 0 < options.seconds < math.inf:
        raise UsageError("--seconds must be a positive number")
    check_outputs(options.plot, options.json, inputs=[options.model])
    if options.plot and options.plot.suffix.lower() not in PLOT_FORMATS:
        raise UsageError(f"--plot takes a name that ends in {', '.join(PLOT_FORMATS)}")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise UsageError(NEEDS_MATPLOTLIB)


def _import(names: list[str]) -> None:
    for name in names:
        try:
            importlib.import_module(name)
        except Exception as error:
            raise UsageError(f"cannot import {name}: {error}") from error


def _save(evidence: Placement, options: argparse.Namespace) -> None:
    if options.json:
        data = {"version": JSON_VERSION, **dataclasses.asdict(evidence)}
        options.json.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
    if options.plot:
        evidence.save_plot(options.plot)


def main(options: argparse.Namespace) -> int:
    _check(options)
    _import(options.modules)
    from .._place import contest, devices, saved

    try:
        devices.chosen(options.device)
        inputs = [saved.example(text) for text in options.input]
        model = saved.load(options.model)
    except ValueError as error:
        raise UsageError(str(error)) from error
    if not inputs:
        inputs, keywords = getattr(model, "example_inputs", None) or ([], {})
        if keywords:
            raise UsageError(f"{options.model} was exported with keyword arguments")
        if not inputs:
            raise UsageError("give each argument's shape, as in --input 1x3x640x640")
    try:
        with progress(f"timing {options.model}"):
            _, evidence = place(model, *inputs, devices=options.device, seconds=options.seconds)
    except Exception as error:
        say(f"error: the model fails on the CPU with these inputs: {contest.reason_of(error)}")
        return 1
    show(str(evidence))
    try:
        _save(evidence, options)
    except OSError as error:
        say(f"error: cannot write {error.filename or 'the evidence'}: {error.strerror}")
        return 1
    return 0
