"""A report as text, and the wording and tables that the page shares with it."""

import os
import shutil
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from .._terminal import printable

Data = dict[str, Any]

TABLES = ("op", "shape", "module")
MOST_FINDINGS = 8


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    value = seconds * scale
    return f"{value:.0f} {unit}" if value >= 100 or value < 0.01 else f"{value:.3g} {unit}"


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _printable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def op_name(row: Data) -> str:
    return f"{row['op']} (backward)" if row.get("backward") else str(row["op"])


def near(text: str) -> str:
    """With paths made relative to the current folder."""
    try:
        return text.replace(os.getcwd().rstrip("/") + "/", "") if os.getcwd() != "/" else text
    except OSError:
        return text


def by_op(data: Data, name_of: Callable[[Data], str] = op_name) -> list[Data]:
    """The outermost calls by name, the costliest first."""
    rows: dict[str, Data] = {}
    for call in data["calls"]:
        name = name_of(call)
        row = rows.setdefault(
            name, {"op": name, "calls": 0, "apparent_seconds": 0, "true_seconds": 0}
        )
        for column in ("calls", "apparent_seconds", "true_seconds"):
            row[column] += call[column]
    return sorted(rows.values(), key=lambda row: -max(row["true_seconds"], row["apparent_seconds"]))


def _gain(data: Data, whole: float) -> str:
    parts = data["summary"]
    if any(f["kind"] == "cpu-fallback" and "cliffless run" in f["fix"] for f in data["findings"]):
        return ""  # the figures know nothing of lowerings
    if tried := parts.get("replayed_seconds"):
        gain = parts["replayed_gain"] or 1
        verdict = f"gains {gain:.1f}x" if gain >= 1.05 else "gains little"
        return f"`cliffless run` {verdict}, by replays that cover {tried / whole:.0%} of the time. "
    if parts["best_gain"] >= 1.05:
        return f"Nothing was replayed; `cliffless run` can gain {parts['best_gain']:.1f}x at best. "
    return ""


def summary(data: Data) -> str:
    parts = data["summary"]
    covered, other, outside = (parts[f"{name}_seconds"] for name in ("covered", "other", "outside"))
    if not data["calls"]:
        return ""
    whole = covered + other + outside or 1
    text = (
        f"{_gain(data, whole)}Of {duration(whole)}, {covered / whole:.0%} is in CPU ops that "
        f"Cliffless covers, {other / whole:.0%} in other ops, and {outside / whole:.0%} outside "
        "any op."
    )
    if duration(whole) != duration(data["seconds"]):
        text += (
            f" The run took {duration(data['seconds'])}: ops overlap, on several threads or on host"
            " and device."
        )
    return text


def ending(data: Data) -> list[str]:
    """How the run ended and in which op, unless it ended well."""
    if not data["ending"]:
        return []
    verbs = {
        "running": "had been running for",
        "raised": "raised an error after",
        "finished": "was the last op, and took",
    }
    ops = [op for op in data["last_ops"] if op["state"] == "running" or not op["in_worker"]]
    return [data["ending"]] + [
        f"{op['op']} {verbs[op['state']]} {duration(op['seconds'])}"
        + (f", at {op['where']}" if op["where"] else "")
        + (f", on {op['shapes']}." if op["shapes"] else ".")
        for op in ops[:4]
    ]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], numbers: int) -> list[str]:
    """The first `numbers` columns are set to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if i < numbers else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    ]


def _ops_table(data: Data, by: str, top: int) -> list[str]:
    if by == "module":
        rows = [
            [duration(m["true_seconds"]), str(m["calls"]), m["name"] or "(no module)"]
            for m in data["modules"][:top]
        ]
        return table(["true", "calls", "module"], rows, 2)
    more = ["where", "shapes"] if by == "shape" else []
    rows = [
        [
            duration(row["true_seconds"]),
            duration(row["apparent_seconds"]),
            str(row["calls"]),
            op_name({**row, "op": row["op"][:72]}),
            *(near(row[name]) for name in more),
        ]
        for row in (data["calls"] if more else by_op(data))[:top]
    ]
    return table(["true", "apparent", "calls", "op", *more], rows, 3)


def render(data: Data, by: str = "op", top: int = 8) -> str:
    data = _printable(data)
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 50), 100)

    def wrap(text: str, indent: str = "") -> str:
        return textwrap.fill(
            near(text),
            width,
            initial_indent=indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    blocks = ["\n".join(map(wrap, ending(data)))]
    for number, f in enumerate(data["findings"][:MOST_FINDINGS], 1):
        place = f" at {near(f['where'])}" if f["where"] else ""
        details = [text for text in (f["shapes"], f["evidence"], f"Fix: {f['fix']}") if text]
        title = f"{number}. {f['kind']}, {duration(f['seconds'])}: {op_name(f)}{place}"
        blocks.append("\n".join([title, *(wrap(text, "   ") for text in details)]))
    if rest := data["findings"][MOST_FINDINGS:]:
        blocks.append(
            wrap("Smaller findings: " + ", ".join(f"{f['kind']} {f['op']}" for f in rest))
        )
    if not data["findings"]:
        blocks.append("nothing found")
    if data["calls"] and top:
        blocks.append("\n".join(_ops_table(data, by, top)))
    blocks.append("\n".join(wrap(text) for text in (summary(data), *data["notes"]) if text))
    return "\n\n".join(block for block in blocks if block)
