"""What `place` measured, as data, a table and a plot."""

import io
from dataclasses import dataclass
from pathlib import Path

NEEDS_MATPLOTLIB = "a plot needs matplotlib. Run `pip install matplotlib`."


@dataclass(frozen=True)
class DeviceTiming:
    """Times include the transfers of inputs and results."""

    device: str
    cold_seconds: float  # copying the model there, and its first call
    steady_seconds: float
    transfer_share: float  # of the steady time
    wins_from_batch: int | None  # against the CPU; None if it lost at the largest batch tried
    seconds_by_batch: dict[int, float]


@dataclass(frozen=True)
class Placement:
    """The evidence for a choice of device. `str` gives it as a table."""

    device: str
    batch: int | None  # of the example; None if no input has a first dimension
    enabled: bool  # whether Cliffless's kernels took part
    timings: list[DeviceTiming]  # the CPU's is the first
    skipped: dict[str, str]  # devices that failed, and why
    notes: list[str]

    def __str__(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table

        names = ("cold", "steady", "transfers", "beats the CPU")
        columns = [Column(name, justify="right") for name in names]
        table = Table("device", *columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for timing in self.timings:
            table.add_row(
                timing.device,
                _time(timing.cold_seconds),
                _time(timing.steady_seconds),
                f"{timing.transfer_share:.0%}",
                "" if timing is self.timings[0] else _crossing(timing),
            )
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(table)
        batch = f" at a batch of {self.batch}" if self.batch else ""
        return "\n".join(
            [
                f"Use {self.device}{batch}. Cliffless's kernels were "
                f"{'on' if self.enabled else 'off'}.\n",
                *(line.rstrip() for line in text.getvalue().splitlines()),
                *(f"Skipped {device}: {reason}" for device, reason in self.skipped.items()),
                *self.notes,
            ]
        )

    def save_plot(self, path: str | Path) -> None:
        """Time against batch size, in the format that the suffix names. Needs matplotlib."""
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise ImportError(NEEDS_MATPLOTLIB) from error

        figure = Figure(figsize=(6.4, 4), layout="constrained")
        axes = figure.subplots()
        for timing in self.timings:
            points = timing.seconds_by_batch or {1: timing.steady_seconds}
            label = timing.device
            if timing.wins_from_batch:
                label += f", faster {_crossing(timing)}"
            times = [seconds * 1e3 for seconds in points.values()]
            (line,) = axes.plot(list(points), times, marker="o", markersize=4, label=label)
            if timing.wins_from_batch:
                axes.axvline(timing.wins_from_batch, color=line.get_color(), linestyle=":")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(yscale="log", xlabel="batch size", ylabel="ms per call, with transfers")
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(path)


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def _crossing(timing: DeviceTiming) -> str:
    if timing.wins_from_batch:
        return f"from batch {timing.wins_from_batch}"
    return f"not up to batch {max(timing.seconds_by_batch)}" if timing.seconds_by_batch else ""
