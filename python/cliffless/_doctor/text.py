"""A report as text, and the wording and tables that the page shares with it."""

import os
import shutil
import textwrap
from collections.abc import Sequence
from typing import Any

Data = dict[str, Any]

TABLES = ("op", "shape", "module")
MOST_FINDINGS = 8


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    value = seconds * scale
    return f"{value:.0f} {unit}" if value >= 100 or value < 0.01 else f"{value:.3g} {unit}"


def printable(text: str) -> str:
    """Names from a program or a trace must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def near(text: str) -> str:
    """With paths made relative to the current folder."""
    try:
        return text.replace(os.getcwd().rstrip("/") + "/", "") if os.getcwd() != "/" else text
    except OSError:
        return text


def by_op(data: Data) -> list[Data]:
    """The outermost calls by name, the costliest first."""
    rows: dict[str, Data] = {}
    for call in data["calls"]:
        row = rows.setdefault(
            call["op"], {"op": call["op"], "calls": 0, "apparent_seconds": 0, "true_seconds": 0}
        )
        for column in ("calls", "apparent_seconds", "true_seconds"):
            row[column] += call[column]
    return sorted(rows.values(), key=lambda row: -max(row["true_seconds"], row["apparent_seconds"]))


def summary(data: Data) -> str:
    parts = data["summary"]
    covered, other, outside = (parts[f"{name}_seconds"] for name in ("covered", "other", "outside"))
    if not data["calls"]:
        return ""
    whole = covered + other + outside or 1
    text = (
        f"Of {duration(whole)}, {covered / whole:.0%} is in CPU ops that Cliffless covers, "
        f"{other / whole:.0%} in other ops, and {outside / whole:.0%} outside any op."
    )
    if any(f["kind"] == "cpu-fallback" and "cliffless run" in f["fix"] for f in data["findings"]):
        return text  # the bound below knows nothing of lowerings
    text += f" `cliffless run` can gain {parts['best_gain']:.1f}x at best"
    replayed = parts["replayed_gain"]
    return text + (f"; the replayed calls alone give {replayed:.1f}x." if replayed else ".")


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
            row["op"][:60],
            *(near(row[name]) for name in more),
        ]
        for row in (data["calls"] if more else by_op(data))[:top]
    ]
    return table(["true", "apparent", "calls", "op", *more], rows, 3)


def render(data: Data, by: str = "op", top: int = 8) -> str:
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
        title = f"{number}. {f['kind']}, {duration(f['seconds'])}: {f['op']}{place}"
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
    return printable("\n\n".join(block for block in blocks if block))
