"""Race PyTorch and Cliffless on programs from public performance reports."""

import argparse

from .. import _adapter
from .._terminal import progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def main(options: argparse.Namespace) -> int:
    _adapter.load()

    import torch
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from .._demo.programs import programs
    from .._demo.race import race

    numbers = [Column(name, justify="right") for name in ("PyTorch", "Cliffless", "ratio", "error")]
    table = Table("program", *numbers, "result", box=box.SIMPLE_HEAD, pad_edge=False)
    chosen = programs()
    wrong = False
    with progress(f"racing {len(chosen)} programs") as update:
        for number, program in enumerate(chosen, 1):
            update(f"{number}/{len(chosen)} {program.name}")
            result = race(program)
            same = result.error <= program.tolerance
            wrong |= not same
            table.add_row(
                program.name,
                f"{result.stock * 1e3:.4g} ms",
                f"{result.ours * 1e3:.4g} ms",
                f"{result.stock / result.ours:.1f}x",
                f"{result.error:.0e}",
                "same" if same else "[red]WRONG",
            )
    console = Console(highlight=False)
    console.print(table)
    console.print(
        f"torch {torch.__version__}, {torch.get_num_threads()} threads. Times are medians, taken "
        "in turns, and include what the memory pool saves. The error is relative L2 against "
        "PyTorch's result."
    )
    return int(wrong)
